//! Joins the counts of one run with the times of another.

use std::collections::BTreeMap;

use bbprof_counters::{Attribution, Profile};

/// Gives `counted` the times of `timed`, which is a run of the same command without counters.
///
/// Each kernel keeps its own time with counters, and the timeline stays if it has counts.
pub fn take_times(counted: &mut Profile, timed: Profile) {
    let launches = |profile: &Profile| {
        let kernels =
            profile.kernels.iter().map(|one| (&one.name, &one.configuration, one.launches));
        let skipped =
            profile.skipped.iter().map(|one| (&one.name, &one.configuration, one.launches));
        let mut all = BTreeMap::new();
        for (name, configuration, launches) in kernels.chain(skipped).filter(|one| one.2 > 0) {
            *all.entry((name.clone(), configuration.clone())).or_insert(0) += launches;
        }
        all
    };
    if launches(counted) != launches(&timed) {
        counted.notes.push(
            "The run that was timed did not show the same launches as the one that was counted. \
             Each time is that of the launches which the timed run made."
                .into(),
        );
    }
    counted.notes.extend(timed.partial.map(|why| format!("Times are missing: {why}.")));
    let key = |one: &Attribution| {
        (one.kernel.clone(), one.configuration.clone(), one.range.clone(), one.stack.clone())
    };
    let by_caller = BTreeMap::from_iter(timed.attributions.iter().map(|one| (key(one), one)));
    for own in &mut counted.attributions {
        own.time_ns = by_caller
            .get(&key(own))
            .filter(|one| one.launches == own.launches)
            .and_then(|one| one.time_ns);
    }
    counted.times = timed.times;
    if counted.timeline.iter().all(|launch| launch.counts.is_none()) {
        (counted.timeline, counted.timeline_dropped) = (timed.timeline, timed.timeline_dropped);
        counted.range_spans = timed.range_spans;
    }
}
