//! Graphs that can be launched, as their updates have left them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::{Handle, Status};
use bbprof_protocol::{Outcome, Phase};
use rustc_hash::FxHashMap;

use super::nodes::{Node, Task, nodes_of};
use crate::api::cuda::copies::Moved;
use crate::api::cuda::driver;
use crate::api::cuda::launches::{self, Needs};
use crate::api::cuda::work::{Graph, Work};
use crate::core::capture::{self, Admission};
use crate::core::{PerProcess, guard, lock, report};

struct Executable {
    nodes: Vec<Node>,
    /// Worked out at the first launch after a change.
    effect: Option<Arc<Effect>>,
}

/// What one launch does.
#[derive(Default)]
struct Effect {
    graph: Arc<Graph>,
    needs: Needs,
    moved: Moved,
}

/// The same, while it is gathered.
#[derive(Default)]
struct Walk {
    graph: Graph,
    nodes: usize,
    needs: Needs,
    copies: Vec<Moved>,
    /// What runs an unknown number of times, and does not count itself.
    unknown: BTreeSet<String>,
}

static EXECUTABLES: PerProcess<Mutex<FxHashMap<Handle, Executable>>> = PerProcess::new();

pub(in crate::api::cuda) fn instantiated(executable: Handle, graph: Handle) {
    let nodes = nodes_of(graph);
    lock(EXECUTABLES.get()).insert(executable, Executable { nodes, effect: None });
}

pub(in crate::api::cuda) fn destroyed(executable: Handle) {
    lock(EXECUTABLES.get()).remove(&executable);
}

fn change(executable: Handle, how: impl FnOnce(&mut [Node])) {
    if let Some(known) = lock(EXECUTABLES.get()).get_mut(&executable) {
        how(&mut known.nodes);
        known.effect = None;
    }
}

/// Gives each node the task of its equal in `graph`. It keeps its handle, and stays on or off.
pub(in crate::api::cuda) fn updated(executable: Handle, graph: Handle) {
    fn take(nodes: &mut [Node], newer: Vec<Node>) {
        for (node, newer) in nodes.iter_mut().zip(newer) {
            match (&mut node.task, newer.task) {
                (Task::Child(inner), Task::Child(newer))
                | (Task::Conditional(inner), Task::Conditional(newer)) => take(inner, newer),
                (task, newer) => *task = newer,
            }
        }
    }
    let newer = nodes_of(graph);
    change(executable, |nodes| take(nodes, newer));
}

pub(in crate::api::cuda) fn change_node(
    executable: Handle,
    handle: Handle,
    how: impl FnOnce(&mut Node),
) {
    fn find(nodes: &mut [Node], handle: Handle) -> Option<&mut Node> {
        nodes.iter_mut().find_map(|node| match node.handle == handle {
            true => Some(node),
            false => match &mut node.task {
                Task::Child(inner) | Task::Conditional(inner) => find(inner, handle),
                _ => None,
            },
        })
    }
    change(executable, |nodes| _ = find(nodes, handle).map(how));
}

impl Walk {
    fn add(&mut self, nodes: &[Node], is_conditional: bool) {
        for node in nodes.iter().filter(|node| node.is_enabled) {
            self.nodes += usize::from(!matches!(node.task, Task::Child(_)));
            match &node.task {
                Task::Kernel { function, shape, context } => {
                    if let Some(counted) = &function.counted {
                        self.needs.more_stack |= counted.needs_more_stack;
                        if !self.needs.contexts.contains(context) {
                            self.needs.contexts.push(*context);
                        }
                    }
                    let node = (function.kernel.clone(), *shape);
                    match function.kernel.outcome {
                        _ if !is_conditional => self.graph.kernels.push(node),
                        Outcome::Counted(_) => self.graph.conditional.push(node),
                        _ => {
                            _ = self.unknown.insert(format!("launches of {}", function.kernel.name))
                        }
                    }
                }
                Task::Copy(moved) if is_conditional => {
                    self.unknown.extend((!moved.is_none()).then(|| "copies".into()))
                }
                Task::Copy(moved) => self.copies.push(*moved),
                Task::Child(inner) => self.add(inner, is_conditional),
                Task::Conditional(inner) => self.add(inner, true),
                Task::Other => {}
            }
        }
    }
}

fn effect_of(executable: Handle) -> Option<Arc<Effect>> {
    let mut all = lock(EXECUTABLES.get());
    let Executable { nodes, effect } = all.get_mut(&executable)?;
    let work_out = || {
        let mut walk = Walk::default();
        walk.add(nodes, false);
        for what in walk.unknown {
            report::note(&format!(
                "The {what} in a graph's conditional node are left out: only the device knows how many there were."
            ));
        }
        walk.graph.is_one_kernel = walk.nodes == 1 && walk.graph.kernels.len() == 1;
        Arc::new(Effect {
            graph: walk.graph.into(),
            needs: walk.needs,
            moved: walk.copies.into_iter().sum(),
        })
    };
    Some(effect.get_or_insert_with(work_out).clone())
}

pub(in crate::api::cuda) fn launch(
    executable: Handle,
    stream: Handle,
    real: &mut dyn FnMut() -> Status,
) -> Status {
    // What is captured runs when its graph is launched.
    let admitted =
        || (!driver::is_capturing(stream)).then(|| (capture::admit(), effect_of(executable)));
    let Some(Some((admission, known))) = guard(admitted) else { return real() };
    let has_counters = known.as_ref().is_none_or(|effect| !effect.needs.contexts.is_empty());
    let effect = known.unwrap_or_default();
    let work = Work::Graph(effect.graph.clone());
    let status = match admission.phase() {
        Phase::Outside if !has_counters => launches::unrecorded(real),
        phase => launches::launch((stream, Handle::NULL), work.clone(), phase, &effect.needs, real),
    };
    if status == Status::SUCCESS {
        guard(|| {
            if admission == Admission::Trial {
                work.kernels().for_each(|(kernel, _)| report::trial(&kernel.name));
            }
            effect.moved.record_if(admission.phase() != Phase::Outside);
        });
    }
    status
}
