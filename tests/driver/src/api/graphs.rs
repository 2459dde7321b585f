//! Graphs.

use std::ffi::{c_int, c_uint};

use super::launches::Arguments;
use super::pointers::{Address, In, Out};
use crate::driver::{
    ContextId, Driver, ExecutableId, GraphId, KernelId, Node, NodeId, Result, Status, StreamId,
    Task, Work,
};
use crate::machine::Shape;

/// `CUDA_KERNEL_NODE_PARAMS_v1`, with its arguments as they are read or written.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelNode<A> {
    function: KernelId,
    shape: Shape,
    arguments: A,
}

/// The second version, which can name a `CUkernel` and a context in place of the function.
#[derive(Clone, Copy)]
#[repr(C)]
struct LibraryNode<A> {
    first: KernelNode<A>,
    kernel: KernelId,
    context: ContextId,
}

type Pointers = [*const usize; 2];

fn check_edges(driver: &mut Driver, graph: GraphId, after: In<NodeId>, count: usize) -> Result<()> {
    let nodes = driver.graphs.at(graph)?;
    after
        .array(count)?
        .iter()
        .all(|node| nodes.contains(node))
        .then_some(())
        .ok_or(Status::InvalidValue)
}

fn add_kernel(driver: &mut Driver, graph: GraphId, node: LibraryNode<Arguments>) -> Result<NodeId> {
    let LibraryNode { first: KernelNode { function, shape, arguments }, kernel, context } = node;
    let kernel = if function == KernelId::default() { kernel } else { function };
    let context = if context == ContextId::default() { driver.current()? } else { context };
    let launch = arguments.prepare(driver, kernel, context, shape)?;
    driver.add_work(graph, Work::Kernel(launch))
}

fn describe(node: &Node) -> Result<LibraryNode<Pointers>> {
    let Task::Work(Work::Kernel(launch)) = &node.task else { return Err(Status::InvalidValue) };
    let arguments = [node.arguments.as_ptr(), std::ptr::null()];
    let first = KernelNode { function: launch.handle, shape: launch.shape, arguments };
    Ok(LibraryNode { first, kernel: KernelId::default(), context: launch.context })
}

/// `CUgraphNodeType`
fn kind(task: &Task) -> c_int {
    match task {
        Task::Work(Work::Kernel(_)) => 0,
        Task::Work(Work::Copy { .. }) => 1,
        Task::Work(Work::Fill { .. }) => 2,
        Task::Work(Work::Host(_)) => 3,
        Task::Child(_) => 4,
        Task::Work(Work::Sequence(_) | Work::Record(_)) => 5,
    }
}

fn instantiate(driver: &mut Driver, graph: GraphId) -> Result<ExecutableId> {
    driver.work_of(graph).map(|work| driver.executables.add(work))
}

entry_points! {
    driver, null;

    cuGraphCreate 10000: (graph: Out<GraphId>, flags: c_uint) {
        graph.set(driver.graphs.add(Vec::new()))
    }
    cuGraphDestroy 10000: (graph: GraphId) {
        driver.destroy_graph(graph)
    }
    cuGraphAddKernelNode 10000: (node: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, given: In<KernelNode<Arguments>>) {
        check_edges(driver, graph, after, count)?;
        let given = LibraryNode { first: given.get()?, kernel: KernelId::default(), context: ContextId::default() };
        node.set(add_kernel(driver, graph, given)?)
    }
    cuGraphAddKernelNode_v2 12000: (node: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, given: In<LibraryNode<Arguments>>) {
        check_edges(driver, graph, after, count)?;
        node.set(add_kernel(driver, graph, given.get()?)?)
    }
    cuGraphAddChildGraphNode 10000: (node: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, child: GraphId) {
        check_edges(driver, graph, after, count)?;
        node.set(driver.add_child(graph, child)?)
    }

    cuGraphGetNodes 10000: (graph: GraphId, nodes: Out<NodeId>, count: Out<usize>) {
        let all = driver.graphs.at(graph)?;
        if nodes.is_null() {
            return count.set(all.len());
        }
        nodes.fill(count.get()?, all.iter().copied().chain(std::iter::repeat(NodeId::default())))?;
        count.set(all.len().min(count.get()?))
    }
    cuGraphNodeGetType 10000: (node: NodeId, found: Out<c_int>) {
        found.set(kind(&driver.nodes.at(node)?.task))
    }
    cuGraphChildGraphNodeGetGraph 10000: (node: NodeId, graph: Out<GraphId>) {
        let Task::Child(child) = driver.nodes.at(node)?.task else { return Err(Status::InvalidValue) };
        graph.set(child)
    }
    cuGraphKernelNodeGetParams 10000: (node: NodeId, found: Out<KernelNode<Pointers>>) {
        found.set(describe(driver.nodes.at(node)?)?.first)
    }
    cuGraphKernelNodeGetParams_v2 12000: (node: NodeId, found: Out<LibraryNode<Pointers>>) {
        found.set(describe(driver.nodes.at(node)?)?)
    }

    cuGraphInstantiate 10000, cuGraphInstantiate_v2 11000: (
        executable: Out<ExecutableId>, graph: GraphId, failed: Address, log: Address, room: usize
    ) {
        executable.set(instantiate(driver, graph)?)
    }
    cuGraphInstantiateWithFlags 11040: (executable: Out<ExecutableId>, graph: GraphId, flags: u64) {
        executable.set(instantiate(driver, graph)?)
    }
    cuGraphExecDestroy 10000: (executable: ExecutableId) {
        driver.executables.take(executable).map(drop)
    }
    cuGraphLaunch 10000, cuGraphLaunch_ptsz 10000: (executable: ExecutableId, on: StreamId) {
        let (stream, work) = (driver.stream(on, null)?, driver.executables.at(executable)?.clone());
        driver.submit(stream, Work::Sequence(work))
    }
}
