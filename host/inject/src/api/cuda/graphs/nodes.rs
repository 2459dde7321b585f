//! What the nodes of a graph do.

use std::ffi::{c_int, c_uint};
use std::ptr;
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::copies::Copy3d;
use bbprof_driver::cuda::{Handle, KernelNode, out};
use bbprof_protocol::Shape;
use rustc_hash::FxHashMap;

use crate::api::cuda::copies::Moved;
use crate::api::cuda::counted_module::Kind;
use crate::api::cuda::driver::{self, CUDA};
use crate::api::cuda::functions::{self, Function};
use crate::api::cuda::units;
use crate::core::{PerProcess, lock};

/// `CUgraphNodeType`
const KERNEL: c_int = 0;
const COPY: c_int = 1;
const GRAPH: c_int = 4;
const CONDITIONAL: c_int = 13;

/// The graphs of each conditional node, which the driver tells only as it adds the node.
static BODIES: PerProcess<Mutex<FxHashMap<Handle, Vec<Handle>>>> = PerProcess::new();

pub(in crate::api::cuda) struct Node {
    pub(super) handle: Handle,
    pub(in crate::api::cuda) is_enabled: bool,
    pub(in crate::api::cuda) task: Task,
}

pub(in crate::api::cuda) enum Task {
    Kernel {
        function: Arc<Function>,
        shape: Shape,
        context: Handle,
    },
    Copy(Moved),
    Child(Vec<Node>),
    /// Nodes that run as often as kernels decide.
    Conditional(Vec<Node>),
    Other,
}

/// `CUgraphNodeParams`, with what its union holds.
#[repr(C)]
pub(in crate::api::cuda) struct NodeParameters<T = ()> {
    kind: c_int,
    reserved: [c_int; 3],
    own: T,
}

/// `CUDA_MEMCPY_NODE_PARAMS`
#[repr(C)]
struct CopyNode {
    flags_and_context: [usize; 2],
    copy: Copy3d,
}

/// `CUDA_CONDITIONAL_NODE_PARAMS`, as far as it is read.
#[repr(C)]
struct ConditionalNode {
    condition: u64,
    kind: c_int,
    count: c_uint,
    bodies: *const Handle,
}

/// # Safety
/// The union of `parameters` holds a `T`.
unsafe fn own<'a, T>(parameters: *const NodeParameters) -> &'a T {
    // SAFETY: by the caller.
    unsafe { &(*parameters.cast::<NodeParameters<T>>()).own }
}

/// # Safety
/// The driver has just made `node` from `parameters`.
pub(in crate::api::cuda) unsafe fn added(node: Handle, parameters: *const NodeParameters) {
    // SAFETY: by the caller.
    unsafe {
        if (*parameters).kind == CONDITIONAL {
            let ConditionalNode { count, bodies, .. } = *own(parameters);
            lock(BODIES.get())
                .insert(node, (0..count as usize).map(|at| *bodies.add(at)).collect());
        }
    }
}

/// The nodes of `graph`, which is alive during the application's call.
pub(super) fn nodes_of(graph: Handle) -> Vec<Node> {
    // SAFETY: there is room for as many nodes as the count says.
    let handles = unsafe {
        let mut count =
            out(|count| CUDA.cuGraphGetNodes(graph, ptr::null_mut(), count)).unwrap_or(0);
        let mut handles = vec![Handle::NULL; count];
        CUDA.cuGraphGetNodes(graph, handles.as_mut_ptr(), &mut count);
        handles
    };
    let node = |handle| Node {
        handle,
        is_enabled: true,
        task: Task::of_node(handle).unwrap_or(Task::Other),
    };
    handles.into_iter().map(node).collect()
}

impl Task {
    fn of_node(node: Handle) -> Option<Self> {
        // SAFETY: the node is alive, and each call is for its kind.
        unsafe {
            Some(match out(|kind| CUDA.cuGraphNodeGetType(node, kind)).ok()? {
                KERNEL => Self::kernel(
                    &out(|found| CUDA.cuGraphKernelNodeGetParams_v2(node, found))
                        .or_else(|_| out(|found| CUDA.cuGraphKernelNodeGetParams(node, found)))
                        .ok()?,
                ),
                COPY => {
                    Self::copy(&out(|found| CUDA.cuGraphMemcpyNodeGetParams(node, found)).ok()?)
                }
                GRAPH => {
                    Self::child(out(|child| CUDA.cuGraphChildGraphNodeGetGraph(node, child)).ok()?)
                }
                CONDITIONAL => {
                    let bodies = lock(BODIES.get()).get(&node)?.clone();
                    Self::Conditional(bodies.into_iter().flat_map(nodes_of).collect())
                }
                _ => Self::Other,
            })
        }
    }

    /// # Safety
    /// The driver has accepted `parameters`.
    pub(in crate::api::cuda) unsafe fn of(parameters: *const NodeParameters) -> Self {
        // SAFETY: by the caller, and the kind says what the union holds.
        unsafe {
            match (*parameters).kind {
                KERNEL => Self::kernel(own(parameters)),
                COPY => Self::copy(&own::<CopyNode>(parameters).copy),
                GRAPH => Self::child(*own(parameters)),
                _ => Self::Other,
            }
        }
    }

    /// # Safety
    /// The driver has accepted or written `node`.
    pub(in crate::api::cuda) unsafe fn kernel(node: &KernelNode) -> Self {
        let handle = if node.kernel == Handle::NULL { node.function } else { node.kernel };
        let function = functions::get(handle);
        function.note_resources(handle, node.shared_bytes);
        // SAFETY: by the caller.
        unsafe { function.tensor_maps.launched_with(node.arguments as *const _) };
        let context = match units::find(function.unit).map(|unit| unit.kind) {
            Some(Kind::Module(context)) => context,
            _ => driver::owner(node.context),
        };
        Self::Kernel { function, shape: Shape::of_blocks(node.sizes), context }
    }

    /// The same for a `CUDA_KERNEL_NODE_PARAMS_v1`.
    pub(in crate::api::cuda) unsafe fn short_kernel(start: *const u8) -> Self {
        let mut node = KernelNode::default();
        // SAFETY: by the caller, and the first version is the start of the second.
        unsafe {
            start.copy_to((&raw mut node).cast(), std::mem::offset_of!(KernelNode, kernel));
            Self::kernel(&node)
        }
    }

    pub(in crate::api::cuda) fn copy(copy: &Copy3d) -> Self {
        Self::Copy(Moved::by_region(copy))
    }

    pub(in crate::api::cuda) fn child(graph: Handle) -> Self {
        Self::Child(nodes_of(graph))
    }
}
