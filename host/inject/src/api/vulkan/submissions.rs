//! Follows command buffers from their submission to their end.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use bbprof_protocol::{Phase, SkipCode, TimeSource, Timing, Untimed};
use rustc_hash::FxHashMap;

use super::commands::{Launch, Recording};
use super::counts::Counts;
use super::device::Device;
use super::fences::Fences;
use super::labels::{Labels, OfQueue};
use crate::core::in_flight::Mark;
use crate::core::totals::CallerId;
use crate::core::{Moment, callers, capture, lock, now_ns, report};

/// Earlier work may itself be waiting for what the application is about to submit.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT_AT_END: Duration = Duration::from_secs(10);

/// Those of one device.
#[derive(Default)]
pub(super) struct Queues {
    labels: Mutex<FxHashMap<vk::Queue, OfQueue>>,
    submissions: Mutex<Submissions>,
}

pub(super) struct Submission {
    queue: vk::Queue,
    recordings: Vec<Arc<Recording>>,
    /// That of each launch of those.
    callers: Vec<CallerId>,
    queued_ns: u64,
    /// Whether another queue may have used the area for addresses meanwhile.
    shares_area: bool,
    _marks: Vec<Mark>,
}

#[derive(Default)]
struct Submissions {
    /// Each with our fence after it.
    running: Vec<(vk::Fence, Submission)>,
    fences: Fences,
    counts: Counts,
    /// Whether a wait has been in vain, after which none is made for the sake of counts.
    has_timed_out: bool,
    /// From the device's clock to the epoch: the least with which nothing starts before it was submitted.
    clock_offset_ns: Option<i128>,
}

impl Submission {
    fn launches(&self) -> impl Iterator<Item = (&Launch, CallerId)> {
        self.recordings.iter().flat_map(|own| &own.launches).zip(self.callers.iter().copied())
    }

    fn has_traces(&self) -> bool {
        self.launches().any(|(launch, _)| launch.trace.is_some())
    }

    /// Whether this writes the queries or the addresses that `earlier` does.
    fn overwrites(&self, earlier: &Self) -> bool {
        let first_pairs = |own: &Self| {
            let pairs =
                own.launches().filter_map(|(launch, _)| launch.time.as_ref().ok()?.pool_if_first());
            Vec::from_iter(pairs)
        };
        let theirs = first_pairs(earlier);
        first_pairs(self).iter().any(|pool| theirs.contains(pool))
    }
}

impl Queues {
    /// Opens a label, or without a `name` closes one.
    pub(super) fn label(&self, queue: vk::Queue, name: Option<String>) {
        lock(&self.labels).entry(queue).or_default().own.change(name);
    }

    /// The caller of each launch. This may wait for Python's lock, so it holds none of ours meanwhile.
    fn callers_of(&self, queue: vk::Queue, recordings: &[Arc<Recording>]) -> Vec<CallerId> {
        let (outer, before) = {
            let mut all = lock(&self.labels);
            let own = all.entry(queue).or_default();
            let before = recordings.iter().map(|recording| {
                let after = own.of_commands.then(&recording.labels);
                std::mem::replace(&mut own.of_commands, after)
            });
            let before = Vec::from_iter(before);
            (own.own.open.clone(), before)
        };
        let mut found = Vec::new();
        for (recording, before) in recordings.iter().zip(before) {
            let same_labels = recording.launches.chunk_by(|a, b| a.labels == b.labels);
            for launches in same_labels {
                let labels =
                    [&outer[..], &Labels::then(&before, &launches[0].labels).open].concat();
                let mut last: Option<(Phase, CallerId)> = None;
                found.extend(launches.iter().map(|_| {
                    let phase = capture::admit_under(&labels).phase();
                    let known = last.filter(|own| own.0 == phase);
                    last.insert(known.unwrap_or_else(|| (phase, callers::under(phase, &labels)))).1
                }));
            }
        }
        found
    }

    /// Call this ahead of the application's submission, and [`Self::after`] once that has returned.
    pub(super) fn before(
        &self,
        device: &Device,
        queue: vk::Queue,
        recordings: Vec<Arc<Recording>>,
    ) -> Option<Submission> {
        let callers = self.callers_of(queue, &recordings);
        if callers.is_empty() {
            return None;
        }
        report::device(&device.name());
        let mut new = Submission {
            queue,
            recordings,
            callers,
            queued_ns: 0,
            shares_area: false,
            _marks: Vec::new(),
        };
        let mut kernels = Vec::from_iter(new.launches().map(|(launch, _)| &launch.stage.kernel));
        kernels.sort_unstable_by_key(|own| Arc::as_ptr(own));
        kernels.dedup_by_key(|own| Arc::as_ptr(own));
        new._marks = kernels.into_iter().map(|own| own.mark()).collect();

        let mut all = lock(&self.submissions);
        // The application has seen those finish, so only our own barrier can be left.
        all.wait(device, LONGEST_WAIT, |earlier| new.overwrites(earlier));
        if new.launches().any(|(launch, caller)| all.counts.is_due(launch, caller)) {
            all.has_timed_out = all.has_timed_out || !all.wait(device, LONGEST_WAIT, |_| true);
            all.counts.report();
        }
        for (_, other) in all.running.iter_mut().filter(|(_, other)| other.queue != queue) {
            let is_shared = new.has_traces() && other.has_traces();
            (new.shares_area, other.shares_area) =
                (new.shares_area || is_shared, other.shares_area || is_shared);
        }
        new.launches().for_each(|(launch, caller)| all.counts.begin(launch, caller));
        Some(Submission { queued_ns: now_ns(), ..new })
    }

    pub(super) unsafe fn after(&self, device: &Device, new: Submission, status: vk::Result) {
        let mut all = lock(&self.submissions);
        if status != vk::Result::SUCCESS {
            return new.launches().for_each(|(launch, _)| all.counts.cancel(launch));
        }
        match unsafe { all.fences.submit(device, new.queue, new.recordings[0].pool.family) } {
            Ok(fence) => all.running.push((fence, new)),
            Err(status) => all.finish(device, &new, Err(status)),
        }
    }

    /// Reports what has finished. Says whether nothing is left for later.
    pub(super) fn collect(&self, device: &Device, moment: Moment) -> bool {
        let mut own = lock(&self.submissions);
        if moment == Moment::Exit {
            own.report_all(device);
            return true;
        }
        own.wait(device, Duration::ZERO, |_| false);
        own.counts.report() && own.running.is_empty()
    }

    pub(super) fn close(&self, device: &Device) {
        let mut own = lock(&self.submissions);
        own.report_all(device);
        own.fences.close(device);
        *own = Submissions::default();
    }
}

impl Submissions {
    /// Takes in all that have finished, after waiting for the `awaited`. Says whether those have.
    fn wait(
        &mut self,
        device: &Device,
        longest: Duration,
        awaited: impl Fn(&Submission) -> bool,
    ) -> bool {
        let (deadline, mut is_in_time) = (Instant::now() + longest, true);
        for (fence, own) in std::mem::take(&mut self.running) {
            let is_awaited = awaited(&own);
            let left = if is_awaited {
                deadline.saturating_duration_since(Instant::now())
            } else {
                Duration::ZERO
            };
            match unsafe { device.raw.wait_for_fences(&[fence], true, left.as_nanos() as u64) } {
                Err(vk::Result::TIMEOUT) => {
                    is_in_time &= !is_awaited;
                    self.running.push((fence, own));
                }
                status => {
                    self.finish(device, &own, status);
                    self.fences.give_back(device, fence);
                }
            }
        }
        is_in_time
    }

    fn finish(&mut self, device: &Device, own: &Submission, status: VkResult<()>) {
        let failure = status.err().map(|status| {
            SkipCode::LaunchFailed
                .because(format!("its submission failed (Vulkan error {})", status.as_raw()))
        });
        let family = device.families.get(own.recordings[0].pool.family as usize);
        let mask =
            u64::MAX.unbounded_shr(64 - family.map_or(64, |own| own.timestamp_valid_bits.min(64)));
        let nanoseconds = |ticks: u64| {
            ((ticks & mask) as f64 * f64::from(device.properties.limits.timestamp_period)) as u64
        };
        let is_cpu = device.properties.device_type == vk::PhysicalDeviceType::CPU;
        for (launch, caller) in own.launches() {
            let pair =
                status.map_err(|_| Untimed::Failed).and(launch.time.as_ref().map_err(|why| *why));
            let is_first = is_cpu && !launch.stage.has_run.swap(true, Relaxed);
            let pair =
                pair.and_then(|own| if is_first { Err(Untimed::Compiling) } else { Ok(own) });
            let timing =
                pair.and_then(|pair| pair.read().ok_or(Untimed::NoRecord)).map(|[start, end]| {
                    let least = i128::from(own.queued_ns) - i128::from(nanoseconds(start));
                    let offset = *self
                        .clock_offset_ns
                        .insert(self.clock_offset_ns.map_or(least, |known| known.max(least)));
                    Timing {
                        source: TimeSource::VulkanTimestamps,
                        queue: own.queue.as_raw(),
                        start_ns: (i128::from(nanoseconds(start)) + offset) as u64,
                        duration_ns: nanoseconds(end.wrapping_sub(start)),
                    }
                });
            launch
                .trace
                .iter()
                .filter(|_| status.is_ok() && !own.shares_area)
                .for_each(|trace| trace.submit(caller));
            self.counts.end(launch, caller, timing, failure.as_ref());
        }
    }

    fn report_all(&mut self, device: &Device) {
        if !self.wait(device, LONGEST_WAIT_AT_END, |_| true) {
            report::partial(
                "a Vulkan queue was still running at the end, so its last launches are missing",
            );
        }
        self.counts.report();
    }
}
