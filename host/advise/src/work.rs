//! What a counted run adds to a measurement.

use std::collections::BTreeMap;

use bbprof_analysis::{kernels, regions, total};
use bbprof_counters::{Profile, UsefulWork};

/// The useful work of each region of `profile` by its name, or why it has no counts.
pub fn useful_work(profile: &Profile) -> BTreeMap<&str, Result<UsefulWork, &str>> {
    let narrow = |count: u128| u64::try_from(count).unwrap_or(u64::MAX);
    let counted = regions(profile, &kernels(profile)).into_iter().filter_map(|one| {
        let lanes = one.lanes?;
        let both = [&lanes.useful, &lanes.unsplit];
        let work = UsefulWork {
            instructions: narrow(total(both.map(|share| share.instructions))),
            flops: narrow(total(both.map(|share| share.all_flops()))),
            redundant_instructions: narrow(lanes.redundant.instructions),
        };
        Some((one.region.name.as_str(), Ok(work)))
    });
    let skipped = profile.skipped.iter().map(|one| (one.name.as_str(), Err(one.reason.as_str())));
    let skipped = skipped.map(|(name, why)| {
        let region = profile.regions.iter().find(|region| region.has_kernel(name));
        (region.map_or(name, |region| &region.name), why)
    });
    counted.chain(skipped).collect()
}
