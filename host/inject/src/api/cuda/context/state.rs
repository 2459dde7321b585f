//! One context, and what it notes around each launch.

use std::sync::{Mutex, Once};

use bbprof_driver::cuda::{Handle, Status, out};

use super::queue::{Events, Launch, Queue, Work};
use super::unreported::Unreported;
use crate::api::cuda::driver::{self, CUDA, Scope};
use crate::core::report::CallerId;
use crate::core::throttle::Throttle;
use crate::core::{client, collector, in_flight, lock, now_ns, report};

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
    stack: Once,
}

/// Where work for a context is put.
#[derive(Clone, Copy)]
pub(in crate::api::cuda) enum Place {
    /// On a stream of the context, or of a `green` one within it unless that is null.
    Stream { stream: Handle, green: Handle },
    /// On a stream of another context, as a part of a graph.
    Elsewhere,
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
        Ok(Self { handle, stream, origin, queue, unreported, throttle, stack: Once::new() })
    }

    pub(in crate::api::cuda) fn enlarge_stack(&self) {
        self.stack.call_once(|| {
            let _scope = Scope::enter(self.handle);
            // With no room for more, the application keeps the stack that it has.
            let _ = CUDA.enlarge_stack();
        });
    }

    /// Whether `work` may add to counters that hold unread counts of another than `caller`.
    pub(in crate::api::cuda) fn would_mix(&self, work: &Work, caller: CallerId) -> bool {
        let touches = |module: Handle| match work {
            Work::Kernel(function, _) => function
                .counted
                .as_ref()
                .is_some_and(|own| [own.handle, Handle::NULL].contains(&module)),
            Work::Graph(_) => true,
        };
        lock(&self.queue).callers.iter().any(|(&module, &last)| last != caller && touches(module))
    }

    /// Call this right before `work` is put in its `place`, and then [`end`](Self::end).
    pub(in crate::api::cuda) fn begin(&self, place: Place, work: Work, caller: CallerId) -> Launch {
        // A snapshot must be on the very stream of the work, which only then is within our reach.
        let (stream, stream_id, is_within_reach) = match place {
            Place::Stream { stream, green } => {
                (stream, id_of(stream).wrapping_add(green.0 as u64), green == Handle::NULL)
            }
            Place::Elsewhere => (self.stream, id_of(self.stream), false),
        };
        let _mark = match &work {
            Work::Kernel(function, _) => Some(function.kernel.mark()),
            Work::Graph(_) => None,
        };
        let mut queue = lock(&self.queue);
        if std::mem::take(&mut queue.snapshot_is_due)
            && is_within_reach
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
                    queue.callers.insert(counted.handle, caller);
                }
                report::timeline_has_room()
                    || client::settings().time_only
                    || !lock(&function.sampling).skips(shape)
            }
            Work::Graph(_) => {
                queue.graph_ran = true;
                queue.callers.insert(Handle::NULL, caller);
                false
            }
        };
        queue.underway += 1;
        queue.unreported.get_or_insert_with(in_flight::unreported);
        let mut events = queue.events(self.handle, is_timed);
        drop(queue);
        if let Ok(Events { start: Some(start), .. }) = events {
            // SAFETY: the event and the stream belong to this context.
            events = unsafe { CUDA.cuEventRecord(start, stream) }.check().and(events);
        }
        Launch { work, caller, stream, stream_id, events, _mark }
    }

    /// Returns the event that follows the launch. One that was put elsewhere ends `after` the event
    /// that follows it there.
    pub(in crate::api::cuda) fn end(
        &self,
        mut launch: Launch,
        was_accepted: bool,
        after: Option<Handle>,
    ) -> Option<Handle> {
        if let (Ok(Events { end, .. }), true) = (launch.events, was_accepted) {
            let _scope = after.map(|_| Scope::enter(self.handle));
            // SAFETY: as in `begin`. A stream can wait for an event of any context.
            launch.events = unsafe {
                after
                    .map_or(Ok(()), |event| CUDA.cuStreamWaitEvent(launch.stream, event, 0).check())
                    .and_then(|()| CUDA.cuEventRecord(end, launch.stream).check())
                    .and(launch.events)
            };
        }
        let (mut queue, events) = (lock(&self.queue), launch.events.ok());
        queue.underway -= 1;
        if !was_accepted {
            events.into_iter().for_each(|events| queue.free(events));
            return None;
        }
        queue.launches.push_back(launch);
        if queue.issued().is_multiple_of(BATCH) {
            collector::wake();
        }
        events.map(|events| events.end)
    }
}
