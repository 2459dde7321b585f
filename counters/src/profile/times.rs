//! How long launches took on the device.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::join::join;

/// The launches of one kernel that were timed, counted or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KernelTimes {
    /// The kernel's name, still mangled.
    pub kernel: String,
    /// As for [`KernelProfile`](super::KernelProfile::configuration).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// Whether they ran with counters, which slow a kernel.
    pub with_counters: bool,
    /// How they were timed.
    pub sources: BTreeSet<TimeSource>,
    /// Their times, by launch size.
    pub sizes: Vec<SizeTimes>,
    /// Why other launches of the kernel have no time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untimed: Option<String>,
}

/// Where a time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TimeSource {
    /// The device's own stamps of the kernel's start and end.
    Cupti,
    /// Events on its stream, before and after it.
    CudaEvents,
    /// The profiling times of its OpenCL event.
    OpenclEvents,
    /// An earlier launch of the same size.
    Estimate,
    /// Timestamps in its command buffer, before and after it.
    VulkanTimestamps,
}

/// The times of the launches of one size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SizeTimes {
    /// Work-items in each dimension, or zeros for all sizes that are not listed.
    pub global: [u64; 3],
    /// Work-items of a group in each dimension, unless the driver chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<[u64; 3]>,
    /// Launches whose times are within 1% of each other: how many, and the sum of their nanoseconds.
    /// The shortest come first.
    bins: Vec<[u64; 2]>,
}

/// An autotuner's launches of one kernel. They ran as without bbprof, and are in no other figure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Trials {
    /// The kernel's name, still mangled.
    pub kernel: String,
    /// How many there were.
    pub launches: u64,
}

fn mean([launches, ns]: [u64; 2]) -> u64 {
    ns / launches.max(1)
}

impl SizeTimes {
    /// Adds groups of launches that took nearly the same time: how many, and their sum.
    pub fn add(&mut self, more: impl IntoIterator<Item = [u64; 2]>) {
        let mut bins = BTreeMap::<u64, [u64; 2]>::new();
        for bin in self.bins.drain(..).chain(more) {
            let shift = 56u32.saturating_sub(mean(bin).leading_zeros());
            let own = bins.entry(mean(bin) >> shift << shift).or_default();
            *own = [0, 1].map(|at| own[at].saturating_add(bin[at]));
        }
        self.bins = bins.into_values().collect();
    }

    /// Adds the launches of `other`.
    pub fn include(&mut self, other: &Self) {
        self.add(other.bins.iter().copied());
    }

    /// How many launches there were.
    pub fn launches(&self) -> u64 {
        self.bins.iter().fold(0, |sum, bin| sum.saturating_add(bin[0]))
    }

    /// The sum of their times.
    pub fn total_ns(&self) -> u64 {
        self.bins.iter().fold(0, |sum, bin| sum.saturating_add(bin[1]))
    }

    /// The time that this `percent` of the launches did not exceed, within 1%.
    pub fn percentile_ns(&self, percent: u8) -> u64 {
        let mut left = (u128::from(self.launches()) * u128::from(percent)).div_ceil(100);
        let found = self.bins.iter().find(|bin| {
            left = left.saturating_sub(bin[0].into());
            left == 0
        });
        found.map_or(0, |&bin| mean(bin))
    }
}

impl KernelTimes {
    pub(super) fn key(&self) -> (String, Vec<String>, bool) {
        (self.kernel.clone(), self.configuration.clone(), self.with_counters)
    }

    /// Adds `more` launches of the same kernel.
    pub fn add(&mut self, more: Self) {
        self.sources.extend(more.sources);
        self.untimed = self.untimed.take().or(more.untimed);
        join(
            &mut self.sizes,
            more.sizes,
            |size| (size.global, size.local),
            |own, more| own.add(more.bins),
        );
    }

    /// How many launches were timed.
    pub fn launches(&self) -> u64 {
        self.sizes.iter().map(SizeTimes::launches).fold(0, u64::saturating_add)
    }

    /// The sum of their times.
    pub fn total_ns(&self) -> u64 {
        self.sizes.iter().map(SizeTimes::total_ns).fold(0, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_hundredth_and_the_sum_is_exact() {
        let mut times = SizeTimes::default();
        for half in [1, 2] {
            times.add((half..=100_000).step_by(2).map(|n| [1, n * 37]));
        }
        assert_eq!((times.launches(), times.total_ns()), (100_000, 37 * 100_000 * 100_001 / 2));
        for percent in [10, 50, 90, 100] {
            let exact = 37_000 * u64::from(percent);
            assert!(times.percentile_ns(percent).abs_diff(exact) < exact / 100);
        }
        assert!(times.bins.len() < 1500);
    }
}
