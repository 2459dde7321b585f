//! Graphs that can be launched, as their updates have left them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::{Handle, Status};
use bbprof_protocol::{Outcome, Shape};
use rustc_hash::FxHashMap;

use super::nodes::{Node, Task, nodes_of};
use crate::api::cuda::context::{SkippedNodes, Work};
use crate::api::cuda::copies::Moved;
use crate::api::cuda::launches::{self, Needs};
use crate::core::report::{self, Kernel};
use crate::core::{PerProcess, guard, lock};

struct Executable {
    nodes: Vec<Node>,
    /// Worked out at the first launch after a change.
    effect: Option<Arc<Effect>>,
}

/// What one launch does.
#[derive(Default)]
struct Effect {
    skipped: SkippedNodes,
    needs: Needs,
    moved: Moved,
}

/// The same, while it is gathered.
#[derive(Default)]
struct Walk {
    skipped: Vec<(Arc<Kernel>, Shape)>,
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
            match &node.task {
                Task::Kernel { function, shape, context } => {
                    if let Some(counted) = &function.counted {
                        self.needs.more_stack |= counted.needs_more_stack;
                        if !self.needs.contexts.contains(context) {
                            self.needs.contexts.push(*context);
                        }
                    }
                    match function.kernel.outcome {
                        Outcome::Counted(_) => {}
                        _ if is_conditional => {
                            _ = self.unknown.insert(format!("launches of {}", function.kernel.name))
                        }
                        _ => self.skipped.push((function.kernel.clone(), *shape)),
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
        Arc::new(Effect {
            skipped: walk.skipped.into(),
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
    let effect = guard(|| effect_of(executable)).flatten().unwrap_or_default();
    let status = launches::launch(stream, Work::Graph(effect.skipped.clone()), &effect.needs, real);
    if status == Status::SUCCESS {
        guard(|| effect.moved.record(Some(stream)));
    }
    status
}
