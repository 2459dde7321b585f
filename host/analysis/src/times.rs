//! Where the device's time went: all kernels in one list, counted or not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bbprof_counters::{KernelTimes, Profile, Skipped, TimeSource};

use crate::kernel::KernelFigures;
use crate::names::{KernelNames, Variant};
use crate::work::total;

/// All launches of one symbol and configuration.
#[derive(Default)]
pub struct TimeRow<'a, 'k> {
    /// Which those are.
    pub variant: Variant<'a>,
    /// What reports call it.
    pub name: String,
    /// Its counts, of each module that has it.
    pub counted: Vec<&'k KernelFigures<'a>>,
    /// Its launches without counts.
    pub skipped: Vec<&'a Skipped>,
    /// How often it was launched.
    pub launches: u128,
    /// How many of those have a time.
    pub timed_launches: u128,
    /// The sum of those times.
    pub time_ns: u128,
    /// How they were taken, and each size's. Profiles of format 1 and of `launch` have no sizes.
    pub times: KernelTimes,
    /// Why some launches have no time.
    pub missing: Option<String>,
}

impl TimeRow<'_, '_> {
    /// The time of all its launches, if each has one. Shared functions have none of their own.
    pub fn whole_ns(&self) -> Option<u128> {
        self.missing.is_none().then_some(self.time_ns)
    }

    /// Whether some of its time is estimated.
    pub fn is_estimate(&self) -> bool {
        self.times.sources.contains(&TimeSource::Estimate)
    }

    /// Its instructions, if it has counts.
    pub fn instructions(&self) -> Option<u128> {
        (!self.counted.is_empty())
            .then(|| total(self.counted.iter().map(|one| one.work.instructions)))
    }

    fn add_up(&mut self, profile: &Profile) {
        let counts =
            || self.counted.iter().map(|kernel| kernel.counts).filter(|one| one.shared.is_none());
        let own = || {
            let skipped = self.skipped.iter().map(|one| (one.launches, one.time_ns));
            counts().map(|one| (one.launches, one.time_ns)).chain(skipped)
        };
        (self.timed_launches, self.time_ns) =
            (self.times.launches().into(), self.times.total_ns().into());
        self.launches = if own().next().is_some() {
            total(own().map(|one| one.0))
        } else {
            self.timed_launches
        };
        let is_of_second_run =
            counts().next().is_some() && !self.times.with_counters && self.timed_launches > 0;
        let whole = || own().filter_map(|(launches, ns)| Some((launches, ns?)));
        if !is_of_second_run && total(whole().map(|one| one.0)) > self.timed_launches {
            (self.timed_launches, self.time_ns) =
                (total(whole().map(|one| one.0)), total(whole().map(|one| one.1)));
            self.times.with_counters |= counts().next().is_some();
        }
        self.missing = (self.timed_launches < self.launches).then(|| {
            self.times.untimed.clone().unwrap_or_else(|| {
                match () {
                    _ if profile.times.is_empty() => "the profile has no time for it",
                    _ if profile.partial.is_some() => "the profile is partial",
                    _ if is_of_second_run => "the timed run made fewer, or kernels launched them",
                    _ => "other kernels launched it, and their time includes its own",
                }
                .into()
            })
        });
    }
}

/// The costliest first: by time, and where that is not known by instructions.
pub fn by_time<'a, 'k>(
    profile: &'a Profile,
    kernels: &'k [KernelFigures<'a>],
) -> Vec<TimeRow<'a, 'k>> {
    let mut rows = BTreeMap::<Variant, TimeRow>::new();
    for kernel in kernels {
        rows.entry(kernel.variant()).or_default().counted.push(kernel);
    }
    for skipped in &profile.skipped {
        rows.entry((&skipped.name, &skipped.configuration)).or_default().skipped.push(skipped);
    }
    for times in &profile.times {
        let own = &mut rows.entry((&times.kernel, &times.configuration)).or_default().times;
        own.with_counters |= times.with_counters;
        own.add(times.clone());
    }
    let names = KernelNames::new(profile);
    let mut rows = Vec::from_iter(rows.into_iter().map(|(variant, mut row)| {
        row.name =
            row.counted.first().map_or_else(|| names.of(variant), |kernel| kernel.name.clone());
        row.variant = variant;
        row.times.sizes.sort_by_key(|size| Reverse(size.total_ns()));
        row.add_up(profile);
        row
    }));
    rows.sort_by_key(|row| Reverse((row.time_ns, row.instructions(), row.launches)));
    rows
}

/// The part of all time that counted kernels took, if any time is known.
pub fn counted_share(rows: &[TimeRow]) -> Option<f64> {
    let counted = |row: &TimeRow| {
        let skipped = total(row.skipped.iter().map(|one| one.launches));
        match total(row.skipped.iter().filter_map(|one| one.time_ns)) {
            _ if row.counted.is_empty() => 0,
            ns if row.times.with_counters => row.time_ns.saturating_sub(ns),
            // A run without counters cannot tell which launches would have had them.
            _ => {
                row.time_ns.saturating_mul(row.launches.saturating_sub(skipped))
                    / row.launches.max(1)
            }
        }
    };
    let all = total(rows.iter().map(|row| row.time_ns));
    (all > 0).then(|| total(rows.iter().map(counted)) as f64 / all as f64)
}
