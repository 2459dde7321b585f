//! What is particular to the code that GCC makes of OpenMP target and OpenACC regions.

mod credit;
mod lanes;
mod names;

use bbprof_counters::{Profile, Region};

pub use credit::credit_regions;
pub(crate) use credit::is_runtime;
pub(crate) use lanes::{Lanes, Share};
pub(crate) use names::{Outlined, title};

use crate::analysis::Kernel;

/// A region, with the counts of its kernel.
pub(crate) struct Counted<'a> {
    pub region: &'a Region,
    pub title: String,
    /// Unless it was skipped, or ran only on the host.
    pub lanes: Option<Lanes>,
    pub time_ns: Option<u64>,
    /// Whether some of what it ran is in functions that other regions ran too, or that have no counts.
    pub is_incomplete: bool,
}

/// The regions of `profile`, hottest first.
pub(crate) fn regions<'a>(profile: &'a Profile, kernels: &[Kernel]) -> Vec<Counted<'a>> {
    let count = |region: &'a Region| {
        // Programs that were profiled together may each have a kernel of this name.
        let own = || kernels.iter().filter(|kernel| kernel.counts.name == region.name);
        let shared = kernels.iter().filter(|kernel| !is_runtime(kernel.counts));
        let mut sharers = shared.flat_map(|kernel| &kernel.counts.shared);
        let skipped = || profile.skipped.iter().filter(|skipped| skipped.name == region.name);
        let times = own().map(|kernel| kernel.counts.time_ns).chain(skipped().map(|s| s.time_ns));
        Counted {
            region,
            title: title(&region.name, region.source.as_ref()),
            lanes: own().filter_map(|kernel| kernel.lanes.clone()).reduce(Lanes::merge),
            time_ns: times.reduce(|sum, more| Some(sum?.saturating_add(more?))).flatten(),
            is_incomplete: own().any(|kernel| !kernel.counts.uncounted.is_empty())
                || skipped().next().is_some()
                || sharers.any(|sharing| sharing.kernels.contains(&region.name)),
        }
    };
    let mut all: Vec<_> = profile.regions.iter().map(count).collect();
    all.sort_by_key(|one| std::cmp::Reverse(one.lanes.as_ref().map(Lanes::instructions)));
    all
}
