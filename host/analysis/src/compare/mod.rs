//! Compares two profiles by kernel, class and line.

mod gate;
mod metric;
mod pairs;
mod renaming;

use std::cmp::Reverse;

use bbprof_counters::Profile;

pub use metric::{Metric, Percent, change, spell};
pub use pairs::{LinePair, Pair, Side};
pub use renaming::{Renaming, pair};

/// What to compare, and how much growth to accept.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// The metrics, of which the first is shown by kernel and line. None means instructions.
    pub metrics: Vec<Metric>,
    /// How much each may grow, in each kernel and overall. Without a limit nothing fails.
    pub fail_above: Option<Percent>,
}

/// The outcome of [`compare`].
#[non_exhaustive]
pub struct Differences<'a> {
    /// What was compared. There is at least one.
    pub metrics: Vec<Metric>,
    /// The kernels, by how much they differ in the first metric.
    pub pairs: Vec<Pair<'a>>,
    /// What may explain a difference, or hide one, but fails no gate.
    pub notes: Vec<String>,
    /// Why the profiles cannot be compared, and what grew past the limit, if there is one.
    pub faults: Vec<String>,
}

/// Compares `new` with `old`, which may come from another build of the kernels.
pub fn compare<'a>(old: &'a Profile, new: &'a Profile, gate: &Gate) -> Differences<'a> {
    let metrics =
        if gate.metrics.is_empty() { vec![Metric::default()] } else { gate.metrics.clone() };
    let mut pairs = pairs::kernels([old, new]);
    pairs.sort_by_key(|pair| {
        let [old, new] = pair.values(metrics[0]);
        Reverse((old.abs_diff(new), new))
    });
    let mut faults = gate::obstacles([old, new], &pairs, &metrics);
    if let Some(limit) = gate.fail_above {
        faults.extend(metrics.iter().flat_map(|&metric| gate::growth(&pairs, metric, limit)));
    }
    Differences { notes: gate::notes(&pairs), metrics, pairs, faults }
}
