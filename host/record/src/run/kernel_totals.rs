//! What the host saw of one kernel, summed over the reports of a process.

use std::collections::BTreeMap;

use bbprof_counters::{KernelTimes, Size, SizeTimes, Skipped, TimeSource, limits};
use bbprof_protocol::{self as protocol, Configuration, Outcome, Reason, Shape, Untimed};

use crate::host_check::Enqueued;
use crate::reasons;

/// What the launches that are summed have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KernelId {
    pub(super) outcome: Outcome,
    pub(super) name: String,
    pub(super) configuration: Configuration,
}

impl KernelId {
    pub(super) fn of(kernel: &protocol::KernelTotals) -> Self {
        Self {
            outcome: kernel.outcome.clone(),
            name: kernel.name.clone(),
            configuration: kernel.configuration.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct KernelTotals {
    pub(super) enqueued: Enqueued,
    shapes: BTreeMap<Shape, u64>,
    times: BTreeMap<Shape, SizeTimes>,
    /// Without its sizes.
    timed: KernelTimes,
}

impl KernelTotals {
    pub(super) fn add(&mut self, kernel: protocol::KernelTotals) {
        for (shape, launches) in kernel.shapes {
            self.enqueued.launches += launches;
            if shape == Shape::default() {
                self.enqueued.has_unknown_sizes = true;
                continue;
            }
            let work_items = &mut self.enqueued.work_items;
            *work_items = work_items.wrapping_add(shape.work_items().wrapping_mul(launches));
            if self.shapes.len() < limits::KERNEL_SIZES || self.shapes.contains_key(&shape) {
                *self.shapes.entry(shape).or_default() += launches;
            }
        }
        let mut by_shape = BTreeMap::<Shape, Vec<[u64; 2]>>::new();
        for alike in kernel.times {
            self.timed.sources.insert(source(alike.source));
            by_shape.entry(alike.shape).or_default().push([alike.launches, alike.total_ns]);
        }
        for (shape, bins) in by_shape {
            let is_listed =
                self.times.len() < limits::KERNEL_SIZES || self.times.contains_key(&shape);
            self.times
                .entry(if is_listed { shape } else { Shape::default() })
                .or_default()
                .add(bins);
        }
        self.timed.untimed =
            self.timed.untimed.take().or(kernel.untimed.map(|why| explain(why).into()));
    }

    pub(super) fn sizes(&self) -> Vec<Size> {
        let size = |(&Shape { global, local }, &launches)| Size { global, local, launches };
        self.shapes.iter().map(size).collect()
    }

    /// The time of so many launches. That of some must not pass for that of all.
    pub(super) fn time_ns(&self, launches: u64) -> Option<u64> {
        let sum =
            |of: fn(&SizeTimes) -> u64| self.times.values().map(of).fold(0, u64::saturating_add);
        (launches > 0 && sum(SizeTimes::launches) == launches).then(|| sum(SizeTimes::total_ns))
    }

    /// Unless only times have come, whose launches are lost or are none of a kernel.
    pub(super) fn skipped(&self, id: &KernelId, reason: &Reason) -> Option<Skipped> {
        let mut skipped = reasons::skipped(&id.name, self.enqueued.launches, reason);
        (skipped.time_ns, skipped.sizes) = (self.time_ns(skipped.launches), self.sizes());
        skipped.configuration.clone_from(&id.configuration);
        (skipped.launches > 0).then_some(skipped)
    }

    pub(super) fn times(&self, id: &KernelId) -> KernelTimes {
        let mut times = self.timed.clone();
        (times.kernel, times.configuration) = (id.name.clone(), id.configuration.clone());
        times.with_counters = matches!(id.outcome, Outcome::Counted(_));
        times.sizes.extend(self.times.iter().map(|(shape, size)| {
            let mut size = size.clone();
            (size.global, size.local) = (shape.global, shape.local);
            size
        }));
        times
    }
}

fn source(source: protocol::TimeSource) -> TimeSource {
    match source {
        protocol::TimeSource::Cupti => TimeSource::Cupti,
        protocol::TimeSource::CudaEvents => TimeSource::CudaEvents,
        protocol::TimeSource::OpenClEvents => TimeSource::OpenclEvents,
        protocol::TimeSource::VulkanTimestamps => TimeSource::VulkanTimestamps,
        protocol::TimeSource::Estimate => TimeSource::Estimate,
    }
}

fn explain(why: Untimed) -> &'static str {
    match why {
        Untimed::InGraph => {
            "only CUPTI times the kernels inside a graph, and it was not found or not free"
        }
        Untimed::InCommandBuffer => "a command buffer has one event for all of its commands",
        Untimed::InConditionalNode => "a graph's conditional node is not timed",
        Untimed::InDraw => "the stages of a draw run together, and are not timed",
        Untimed::Simultaneous => "a command buffer for simultaneous use can have no timestamps",
        Untimed::Compiling => "a CPU driver compiles a shader during its first dispatch",
        Untimed::SlowCall => "the device waited for the host between the events around the launch",
        Untimed::NoRecord => "the driver gave no time",
        Untimed::Failed => "a launch failed",
    }
}
