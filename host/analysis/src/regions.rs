//! The figures of OpenMP target and OpenACC regions.

use bbprof_counters::{Profile, Region};

use crate::credit::is_runtime;
use crate::kernel::KernelFigures;
use crate::lanes::Lanes;
use crate::names::title;

/// A region, with the counts of its kernels.
pub struct RegionFigures<'a> {
    /// What the host saw of it.
    pub region: &'a Region,
    /// What reports call it.
    pub title: String,
    /// Unless it was skipped, or ran only on the host.
    pub lanes: Option<Lanes>,
    /// The time of its kernels, if that was measured.
    pub time_ns: Option<u64>,
    /// Whether some of what it ran is in functions that other regions ran too, or that have no counts.
    pub is_incomplete: bool,
}

/// The regions of `profile`, hottest first.
pub fn regions<'a>(profile: &'a Profile, kernels: &[KernelFigures]) -> Vec<RegionFigures<'a>> {
    let count = |region: &'a Region| {
        // Programs that were profiled together may each have a kernel of this name.
        let own = || kernels.iter().filter(|kernel| region.has_kernel(&kernel.counts.name));
        let shared = kernels.iter().filter(|kernel| !is_runtime(kernel.counts));
        let mut sharers = shared.flat_map(|kernel| &kernel.counts.shared);
        let skipped = || profile.skipped.iter().filter(|skipped| region.has_kernel(&skipped.name));
        let times = own().map(|kernel| kernel.counts.time_ns).chain(skipped().map(|s| s.time_ns));
        RegionFigures {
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
