//! Graphs. Their counted kernels record themselves on the device; the others are listed here.

use std::ffi::c_int;
use std::ptr;
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::{Handle, KernelNode, Status, out};
use bbprof_protocol::{Outcome, Shape};
use rustc_hash::FxHashMap;

use super::context::{SkippedNodes, Work};
use super::driver::CUDA;
use super::{launches, units};
use crate::core::report::Kernel;
use crate::core::{PerProcess, lock};

/// `CUgraphNodeType`
const KERNEL: c_int = 0;
const GRAPH: c_int = 4;

static EXECUTABLES: PerProcess<Mutex<FxHashMap<Handle, SkippedNodes>>> = PerProcess::new();

/// Notes the kernels without counters in `graph`, from which `executable` was just made.
pub(super) fn instantiated(executable: Handle, graph: Handle) {
    let (mut graphs, mut skipped) = (vec![graph], Vec::new());
    while let Some(graph) = graphs.pop() {
        // SAFETY: the graph and its nodes are alive during the application's call.
        unsafe {
            let mut count =
                out(|count| CUDA.cuGraphGetNodes(graph, ptr::null_mut(), count)).unwrap_or(0);
            let mut nodes = vec![Handle::NULL; count];
            CUDA.cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count);
            for node in nodes {
                match out(|kind| CUDA.cuGraphNodeGetType(node, kind)) {
                    Ok(GRAPH) => {
                        graphs.extend(out(|child| CUDA.cuGraphChildGraphNodeGetGraph(node, child)))
                    }
                    Ok(KERNEL) => skipped.extend(
                        out(|found| CUDA.cuGraphKernelNodeGetParams_v2(node, found))
                            .or_else(|_| out(|found| CUDA.cuGraphKernelNodeGetParams(node, found)))
                            .ok()
                            .and_then(if_skipped),
                    ),
                    _ => {}
                }
            }
        }
    }
    lock(EXECUTABLES.get()).insert(executable, skipped.into());
}

fn if_skipped(node: KernelNode) -> Option<(Arc<Kernel>, Shape)> {
    let handle = if node.kernel == Handle::NULL { node.function } else { node.kernel };
    let kernel = units::function(handle).kernel.clone();
    matches!(kernel.outcome, Outcome::Skipped(_)).then(|| (kernel, launches::shape(node.sizes)))
}

pub(super) fn destroyed(executable: Handle) {
    lock(EXECUTABLES.get()).remove(&executable);
}

pub(super) fn launch(
    executable: Handle,
    stream: Handle,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    let skipped = || lock(EXECUTABLES.get()).get(&executable).cloned().unwrap_or_default();
    launches::launch(stream, || Work::Graph(skipped()), real)
}
