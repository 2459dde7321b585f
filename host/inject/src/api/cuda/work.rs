//! What one launch puts on a stream.

use std::sync::{Arc, Mutex, OnceLock};

use bbprof_protocol::{Outcome, Shape, SkipCode, Timing, Untimed};

use rustc_hash::FxHashMap;

use super::functions::Function;
use super::sampling::Sampling;
use crate::core::totals::{Kernel, Totals};

/// What the times of graphs go by, where their kernels have none.
const WHOLE_GRAPHS: &str = "(whole graphs)";

#[derive(Clone)]
pub(super) enum Work {
    Kernel(Arc<Function>, Shape),
    /// A graph can run any module's kernels.
    Graph(Arc<Graph>),
}

/// The kernels of a graph.
#[derive(Default)]
pub(super) struct Graph {
    /// Those that run once, in the order that their nodes were made.
    pub(super) kernels: Vec<(Arc<Kernel>, Shape)>,
    /// The counted ones that run as often as the device decides.
    pub(super) conditional: Vec<(Arc<Kernel>, Shape)>,
    /// Whether it does nothing but run one kernel.
    pub(super) is_one_kernel: bool,
    sampling: Mutex<Sampling>,
    whole: OnceLock<Arc<Kernel>>,
    firsts: OnceLock<FxHashMap<Vec<u8>, FxHashMap<Shape, usize>>>,
}

impl Work {
    pub(super) fn sampling(&self) -> (&Mutex<Sampling>, Shape) {
        match self {
            Self::Kernel(function, shape) => (&function.sampling, *shape),
            Self::Graph(graph) => (&graph.sampling, Shape::default()),
        }
    }

    /// Each kernel that runs once.
    pub(super) fn kernels(&self) -> impl Iterator<Item = (&Arc<Kernel>, Shape)> {
        let (own, nodes) = match self {
            Self::Kernel(function, shape) => (Some((&function.kernel, *shape)), &[][..]),
            Self::Graph(graph) => (None, &graph.kernels[..]),
        };
        own.into_iter().chain(nodes.iter().map(|(kernel, shape)| (kernel, *shape)))
    }
}

impl Graph {
    fn counted(&self) -> Option<&Outcome> {
        let mut outcomes =
            self.kernels.iter().chain(&self.conditional).map(|(kernel, _)| &kernel.outcome);
        outcomes.find(|outcome| matches!(outcome, Outcome::Counted(_)))
    }

    /// The place of the first of its kernels that has this `name` and `shape`.
    pub(super) fn first_alike(&self, name: &[u8], shape: Shape) -> Option<usize> {
        let firsts = self.firsts.get_or_init(|| {
            let mut firsts = FxHashMap::<_, FxHashMap<_, _>>::default();
            for (at, (kernel, shape)) in self.kernels.iter().enumerate() {
                firsts
                    .entry(kernel.name.clone().into_bytes())
                    .or_default()
                    .entry(*shape)
                    .or_insert(at);
            }
            firsts
        });
        firsts.get(name)?.get(&shape).copied()
    }

    /// Records that its conditional kernels have no times.
    pub(super) fn add_conditional(&self, totals: &mut Totals) {
        for (kernel, shape) in &self.conditional {
            totals.add_time(kernel, *shape, Err(Untimed::InConditionalNode));
        }
    }

    /// Records the time of one launch of all of it.
    pub(super) fn add_time(&self, totals: &mut Totals, timing: Result<Timing, Untimed>) {
        for (kernel, shape) in &self.kernels {
            totals.add_time(
                kernel,
                *shape,
                if self.is_one_kernel { timing } else { Err(Untimed::InGraph) },
            );
        }
        self.add_conditional(totals);
        if !self.is_one_kernel && self.kernels.len() + self.conditional.len() > 0 {
            let skipped = || Outcome::Skipped(SkipCode::TimeOnly.because(""));
            let whole = self.whole.get_or_init(|| {
                Kernel::new(
                    WHOLE_GRAPHS,
                    Vec::new(),
                    self.counted().cloned().unwrap_or_else(skipped),
                )
            });
            totals.add_time(whole, Shape::default(), timing);
        }
    }
}
