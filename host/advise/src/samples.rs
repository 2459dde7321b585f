//! Boils the runs of a region down to one point for each size.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::{Measurement, RegionId, Sample, Side, Standard, Transfers, UsefulWork};

/// The times of one side at one size, in nanoseconds, without what happens only once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timed {
    /// Of each run.
    pub totals: Vec<f64>,
    /// Of the fastest run. A disturbance only ever adds time, and threads that wait for each other
    /// are often disturbed.
    pub total: f64,
    pub kernel: f64,
    pub once: f64,
}

/// All that is known of a region at one size.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub launches: u64,
    pub transfers: Transfers,
    pub work: UsefulWork,
    pub times: BTreeMap<Side, Timed>,
}

/// The ways in which a region can run on the host. Advice is first for the first.
pub(crate) fn hosts(standard: Standard) -> &'static [Side] {
    match standard {
        Standard::OpenMp => &[Side::Threads, Side::Fallback],
        Standard::OpenAcc => &[Side::Fallback],
    }
}

/// The lower of two middles.
pub(crate) fn middle<T>(mut all: Vec<T>, key: impl Fn(&T) -> f64) -> Option<T> {
    all.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let at = all.len().checked_sub(1)? / 2;
    Some(all.swap_remove(at))
}

/// The samples of one region, by side and size.
pub(crate) struct Samples<'a>(BTreeMap<(Side, u64), Vec<&'a Sample>>);

/// Those of each region of `measurement`.
pub(crate) fn by_region(measurement: &Measurement) -> BTreeMap<RegionId, Samples<'_>> {
    let mut all: BTreeMap<_, _> =
        measurement.regions.ids().map(|id| (id, Samples(BTreeMap::new()))).collect();
    for run in &measurement.runs {
        // No clock gives a run that is all warm-up, and it would pass for the fastest.
        let is_sound =
            |s: &&Sample| run.side == Side::Counted || s.time.total_ns > s.warm_up.total_ns;
        for sample in run.samples.iter().filter(is_sound) {
            if let Some(Samples(own)) = all.get_mut(&sample.region) {
                own.entry((run.side, run.size)).or_default().push(sample);
            }
        }
    }
    all
}

impl Samples<'_> {
    /// The first size at which the region stayed on the host in a run that was to offload it.
    pub(crate) fn stayed_on_host(&self) -> Option<u64> {
        let mut offloaded = self.0.iter().filter(|((side, _), _)| *side == Side::Device);
        offloaded.find(|(_, all)| all.iter().any(|s| s.host_runs > 0)).map(|(key, _)| key.1)
    }

    /// The sizes at which it was counted, and timed on the device and on all of `hosts`.
    pub(crate) fn points(&self, hosts: &[Side]) -> BTreeMap<u64, Point> {
        let sizes: BTreeSet<u64> = self.0.keys().map(|key| key.1).collect();
        let point = |size| {
            let work = self.0.get(&(Side::Counted, size))?.last()?.work?;
            let Sample { launches, transfers, .. } =
                **self.0.get(&(Side::Device, size))?.first()?;
            let sides = [Side::Device].into_iter().chain(hosts.iter().copied());
            let times = sides.map(|side| Some((side, self.timed(side, size)?)));
            Some((size, Point { launches, transfers, work, times: times.collect::<Option<_>>()? }))
        };
        sizes.into_iter().filter_map(point).collect()
    }

    /// A first call loads code, starts threads and reserves stacks, whatever the size. It may also
    /// just have more to do than the second. So no more of its excess is set apart than twice what
    /// it has at the smallest size.
    fn timed(&self, side: Side, size: u64) -> Option<Timed> {
        let smallest = self.0.range((side, 0)..).next()?.1;
        let usual = middle(smallest.iter().map(|s| s.warm_up.total_ns as f64).collect(), |&ns| ns)?;
        let run = |sample: &&Sample| {
            let once = (sample.warm_up.total_ns as f64).min(2.0 * usual);
            let total = (sample.time.total_ns as f64 - once).max(1.0);
            let kernel = sample.time.kernel_ns as f64 - (sample.warm_up.kernel_ns as f64).min(once);
            Timed { totals: Vec::new(), total, kernel: kernel.clamp(0.0, total), once }
        };
        let runs: Vec<Timed> = self.0.get(&(side, size))?.iter().map(run).collect();
        let totals = runs.iter().map(|run| run.total).collect();
        Some(Timed { totals, ..runs.into_iter().min_by(|a, b| a.total.total_cmp(&b.total))? })
    }
}
