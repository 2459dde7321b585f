//! One context, and what it notes around each launch.

use std::sync::Mutex;

use bbprof_driver::cuda::{Handle, Status, out};

use super::queue::{Events, Launch, Queue, Work};
use super::unreported::Unreported;
use crate::api::cuda::driver::{self, CUDA, Scope};
use crate::core::throttle::Throttle;
use crate::core::{client, collector, lock, now_ns, report};

/// The collector is woken after this many launches, so that events are used again soon.
const BATCH: u64 = 512;

pub(in crate::api::cuda) struct Context {
    pub(super) handle: Handle,
    /// A stream of ours, which waits for no other.
    pub(super) stream: Handle,
    /// An event, and when it happened by the timeline's clock.
    pub(super) origin: (Handle, u64),
    /// What launching threads touch. It is never locked across a call that can wait.
    pub(super) queue: Mutex<Queue>,
    /// Locked by whoever collects, and before `queue`.
    pub(super) unreported: Mutex<Unreported>,
    pub(super) throttle: Throttle,
}

fn id_of(stream: Handle) -> u64 {
    // SAFETY: it takes no arguments.
    let thread = || unsafe { libc::pthread_self() } as u64;
    if stream == Handle::PER_THREAD_STREAM { thread() } else { stream.0 as u64 }
}

impl Context {
    pub(super) fn new(handle: Handle) -> Result<Self, Status> {
        const NON_BLOCKING: u32 = 1;
        let _scope = Scope::enter(handle);
        // SAFETY: each call only writes its result, or takes those results.
        let (stream, event) = unsafe {
            let stream = out(|stream| CUDA.cuStreamCreate(stream, NON_BLOCKING))?;
            let event = out(|event| CUDA.cuEventCreate(event, 0))?;
            CUDA.cuEventRecord(event, stream).check()?;
            (stream, event)
        };
        let (origin, (queue, unreported, throttle)) = ((event, now_ns()), Default::default());
        report::device(&format!("{} (CUDA)", CUDA.device_name(driver::current_device())));
        Ok(Self { handle, stream, origin, queue, unreported, throttle })
    }

    /// Call this right before `work` is put on `stream`, and then [`end`](Self::end).
    pub(in crate::api::cuda) fn begin(&self, stream: Handle, work: Work) -> Launch {
        let _mark = match &work {
            Work::Kernel(function, _) => Some(function.kernel.mark()),
            Work::Graph(_) => None,
        };
        let (mut queue, stream_id) = (lock(&self.queue), id_of(stream));
        if std::mem::take(&mut queue.snapshot_is_due)
            && queue.underway == 0
            && queue.snapshot.is_none()
            && queue.launches.iter().all(|launch| launch.stream_id == stream_id)
        {
            // A context that has failed shows it again when its launches are collected.
            let _ = queue.take_snapshot(self.handle, stream, stream_id);
        }
        if let Some(snapshot) =
            queue.snapshot.as_mut().filter(|s| s.stream_id != stream_id && !s.is_spoiled)
        {
            let _scope = Scope::enter(self.handle);
            // SAFETY: the event is ours.
            snapshot.is_spoiled = unsafe { CUDA.cuEventQuery(snapshot.event) } != Status::SUCCESS;
        }
        let is_timed = match &work {
            Work::Kernel(function, shape) => {
                if let Some(counted) = &function.counted {
                    queue.changed.entry(counted.handle).or_insert_with(|| counted.clone());
                }
                report::timeline_has_room()
                    || client::settings().time_only
                    || !lock(&function.sampling).skips(shape)
            }
            Work::Graph(_) => {
                queue.graph_ran = true;
                false
            }
        };
        queue.underway += 1;
        let mut events = queue.events(self.handle, is_timed);
        drop(queue);
        if let Ok(Events { start: Some(start), .. }) = events {
            // SAFETY: the event and the stream belong to this context.
            events = unsafe { CUDA.cuEventRecord(start, stream) }.check().and(events);
        }
        Launch { work, stream, stream_id, events, _mark }
    }

    pub(in crate::api::cuda) fn end(&self, mut launch: Launch, was_accepted: bool) {
        if let (Ok(Events { end, .. }), true) = (launch.events, was_accepted) {
            // SAFETY: as in `begin`.
            launch.events =
                unsafe { CUDA.cuEventRecord(end, launch.stream) }.check().and(launch.events);
        }
        let mut queue = lock(&self.queue);
        queue.underway -= 1;
        if !was_accepted {
            return launch.events.into_iter().for_each(|events| queue.free(events));
        }
        queue.launches.push_back(launch);
        if queue.issued().is_multiple_of(BATCH) {
            collector::wake();
        }
    }
}
