//! Graphs.

use std::ffi::{c_int, c_uint};

use super::launches::Arguments;
use super::pointers::{Address, In, Out};
use crate::driver::{
    ContextId, Driver, End, ExecutableId, GraphId, KernelId, Node, NodeId, Result, Status, Step,
    StreamId, Task, Work,
};
use crate::error::stop;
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

const CONDITIONAL: c_int = 13;

/// The `CUgraphNodeParams` of a conditional node, whose handle here is its value.
#[derive(Clone, Copy)]
#[repr(C)]
struct ConditionalNode {
    kind: [c_int; 4],
    value: u64,
    kind_and_size: [c_int; 2],
    bodies: *const GraphId,
}

/// `CUDA_MEMCPY3D`, with each end as eleven words.
fn describe_copy(node: &Node) -> Result<[u64; 25]> {
    const HOST: u64 = 1;
    const UNIFIED: u64 = 4;
    let Task::Work(Work::Copy { to, from, bytes }) = &node.task else {
        return Err(Status::InvalidValue);
    };
    let mut words = [0; 25];
    for (first, end) in [(0, from), (11, to)] {
        (words[first + 4], words[first + 6]) =
            if let End::Allocated(at) = end { (UNIFIED, *at) } else { (HOST, 0) };
    }
    words[22..].copy_from_slice(&[*bytes as u64, 1, 1]);
    Ok(words)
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
    let work = kernel_work(driver, node)?;
    driver.add_work(graph, work)
}

fn kernel_work(driver: &mut Driver, node: LibraryNode<Arguments>) -> Result<Work> {
    let LibraryNode { first: KernelNode { function, shape, arguments }, kernel, context } = node;
    let kernel = if function == KernelId::default() { kernel } else { function };
    let context = if context == ContextId::default() { driver.current()? } else { context };
    arguments.prepare(driver, kernel, context, shape).map(Work::Kernel)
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
        Task::Conditional(..) => CONDITIONAL,
        Task::Work(Work::Sequence(_) | Work::Record(_)) => 5,
    }
}

fn instantiate(driver: &mut Driver, graph: GraphId) -> Result<ExecutableId> {
    let all = driver.work_of(graph)?.into_iter().zip(driver.graphs.at(graph)?.iter());
    let steps = all.map(|(work, &node)| Step { node, is_enabled: true, work }).collect();
    Ok(driver.executables.add(steps))
}

fn step(driver: &mut Driver, executable: ExecutableId, node: NodeId) -> Result<&mut Step> {
    driver
        .executables
        .at(executable)?
        .iter_mut()
        .find(|step| step.node == node)
        .ok_or(Status::InvalidValue)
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
    cuGraphConditionalHandleCreate 12030: (handle: Out<u64>, graph: GraphId, context: ContextId, value: c_uint, flags: c_uint) {
        handle.set(value.into())
    }
    cuGraphAddNode_v2 12030: (
        node: Out<NodeId>, graph: GraphId, after: In<NodeId>, edges: Address, count: usize, given: Out<ConditionalNode>
    ) {
        check_edges(driver, graph, after, count)?;
        let own @ ConditionalNode { kind: [CONDITIONAL, ..], kind_and_size: [0, 1], value, .. } = given.get()? else {
            stop("cuGraphAddNode takes only a conditional node of the kind IF, with one body")
        };
        let body = driver.graphs.add(Vec::new());
        given.set(ConditionalNode { bodies: Box::leak(Box::new(body)), ..own })?;
        node.set(driver.add_node(graph, Task::Conditional(body, value != 0))?)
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
    cuGraphMemcpyNodeGetParams 10000: (node: NodeId, found: Out<[u64; 25]>) {
        found.set(describe_copy(driver.nodes.at(node)?)?)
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
    cuGraphExecUpdate_v2 12000: (executable: ExecutableId, graph: GraphId, result: Address) {
        let (work, steps) = (driver.work_of(graph)?, driver.executables.at(executable)?);
        (work.len() == steps.len()).then_some(()).ok_or(Status::InvalidValue)?;
        steps.iter_mut().zip(work).for_each(|(step, work)| step.work = work);
        Ok(())
    }
    cuGraphExecKernelNodeSetParams_v2 12000: (executable: ExecutableId, node: NodeId, given: In<LibraryNode<Arguments>>) {
        let work = kernel_work(driver, given.get()?)?;
        step(driver, executable, node).map(|step| step.work = work)
    }
    cuGraphNodeSetEnabled 11060: (executable: ExecutableId, node: NodeId, is_enabled: c_uint) {
        step(driver, executable, node).map(|step| step.is_enabled = is_enabled != 0)
    }
    cuGraphExecDestroy 10000: (executable: ExecutableId) {
        driver.executables.take(executable).map(drop)
    }
    cuGraphLaunch 10000, cuGraphLaunch_ptsz 10000: (executable: ExecutableId, on: StreamId) {
        let (stream, steps) = (driver.stream(on, null)?, driver.executables.at(executable)?.iter());
        let work = steps.filter(|step| step.is_enabled).map(|step| step.work.clone()).collect();
        driver.submit(stream, Work::Sequence(work))
    }
}
