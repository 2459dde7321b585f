//! One context, and what it notes around each launch.

use std::sync::{LazyLock, Mutex, Once};
use std::time::{Duration, Instant};

use bbprof_driver::cuda::{Handle, Status, out};

use super::queue::{Events, Launch, Queue};
use super::unreported::Unreported;
use crate::api::cuda::driver::{self, CUDA, Scope};
use crate::api::cuda::hold::Hold;
use crate::api::cuda::work::Work;
use crate::core::throttle::Throttle;
use crate::core::totals::CallerId;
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

/// Whether a launch is to be timed here.
#[derive(Clone, Copy)]
pub(in crate::api::cuda) enum Timer {
    /// It is of this function, or else null.
    Events {
        function: Handle,
    },
    None,
}

/// A launch that is being made.
pub(in crate::api::cuda) struct Begun {
    launch: Launch,
    /// When its first event was recorded.
    since: Option<Instant>,
    _hold: Option<Hold>,
}

/// Then a launch returns only when its kernel has ended.
static IS_BLOCKING: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"));
/// A delay of the host below this is part of any launch.
const USUAL_DELAY: Duration = Duration::from_micros(50);

impl Context {
    /// The stream for work in `place`, its id, and whether a copy of ours can go ahead of the work.
    fn stream_of(&self, place: Place) -> (Handle, u64, bool) {
        match place {
            Place::Stream { stream, green } => {
                (stream, driver::id_of(stream).wrapping_add(green.0 as u64), green == Handle::NULL)
            }
            Place::Elsewhere => (self.stream, driver::id_of(self.stream), false),
        }
    }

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

    /// Whether `work` may add to counters that hold unread counts of another than `caller`, or write
    /// to an area that is not its own, or find none though it `is_traced`.
    pub(in crate::api::cuda) fn would_mix(
        &self,
        place: Place,
        work: &Work,
        (caller, is_traced): (CallerId, bool),
    ) -> bool {
        let ((_, stream_id, is_within_reach), queue) = (self.stream_of(place), lock(&self.queue));
        queue.would_share_area(stream_id, is_traced)
            || is_traced && queue.areas.are_used_up()
            || queue.owners.must_wait(
                work,
                caller,
                (is_within_reach && queue.underway == 0).then_some(stream_id),
            )
    }

    /// Call this right before `work` is put in its `place`, and then [`end`](Self::end).
    pub(in crate::api::cuda) fn begin(
        &self,
        place: Place,
        work: Work,
        (caller, is_traced): (CallerId, bool),
        timer: Timer,
    ) -> Begun {
        let (stream, stream_id, is_within_reach) = self.stream_of(place);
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
        match &work {
            Work::Kernel(function, _) => {
                if let Some(counted) = &function.counted {
                    queue.changed.entry(counted.handle).or_insert_with(|| counted.clone());
                }
            }
            Work::Graph(_) => queue.graph_ran = true,
        }
        let may_copy = queue.underway == 0;
        let on = (stream, is_within_reach.then_some(stream_id));
        let handover = queue.owners.launch(self.handle, &work, caller, on, may_copy);
        let area = match &work {
            Work::Kernel(function, _)
                if is_traced && is_within_reach && !queue.would_share_area(stream_id, true) =>
            {
                queue.areas.lend(self.handle, function, stream)
            }
            _ => None,
        };
        let (sampling, shape) = work.sampling();
        let needs_time = matches!(timer, Timer::Events { .. });
        let is_timed = needs_time
            && (report::timeline_has_room()
                || client::settings().time_only
                || !lock(sampling).skips(&shape));
        queue.underway += 1;
        queue.unreported.get_or_insert_with(in_flight::unreported);
        let mut events = queue.events(self.handle, is_timed);
        drop(queue);
        let (mut since, mut _hold) = (None, None);
        if let (Ok(Events { start: Some(start), .. }), Timer::Events { function }) = (events, timer)
        {
            let is_first = lock(sampling).is_first(shape);
            _hold = (is_first && !*IS_BLOCKING).then(|| Hold::new(stream, function));
            since = (!*IS_BLOCKING).then(Instant::now);
            // SAFETY: the event and the stream belong to this context.
            events = unsafe { CUDA.cuEventRecord(start, stream) }.check().and(events);
        }
        let (work, delay) = (Some(work), Duration::ZERO);
        let launch = Launch {
            work,
            handover,
            area,
            needs_time,
            delay,
            caller,
            stream,
            stream_id,
            events,
            _mark,
        };
        Begun { launch, since, _hold }
    }

    /// Returns the event that follows the launch. One that was put elsewhere ends `after` the event
    /// that follows it there.
    pub(in crate::api::cuda) fn end(
        &self,
        Begun { mut launch, since, _hold }: Begun,
        was_accepted: bool,
        after: Option<Handle>,
    ) -> Option<Handle> {
        launch.work = launch.work.filter(|_| was_accepted);
        launch.area.iter().for_each(|area| area.withdraw(launch.stream));
        let is_kept = was_accepted || launch.handover.is_some() || launch.area.is_some();
        if let (Ok(Events { end, .. }), true) = (launch.events, is_kept) {
            let _scope = after.map(|_| Scope::enter(self.handle));
            // SAFETY: as in `begin`. A stream can wait for an event of any context.
            launch.events = unsafe {
                after
                    .map_or(Ok(()), |event| CUDA.cuStreamWaitEvent(launch.stream, event, 0).check())
                    .and_then(|()| CUDA.cuEventRecord(end, launch.stream).check())
                    .and(launch.events)
            };
        }
        if let (Ok(Events { start: Some(start), .. }), Some(delay)) =
            (launch.events, since.map(|since| since.elapsed()))
            && delay > USUAL_DELAY
        {
            let _scope = Scope::enter(self.handle);
            // SAFETY: the event is ours.
            if unsafe { CUDA.cuEventQuery(start) } == Status::SUCCESS {
                launch.delay = delay;
            }
        }
        let (mut queue, events) = (lock(&self.queue), launch.events.ok());
        queue.underway -= 1;
        if !is_kept {
            events.into_iter().for_each(|events| queue.free(events));
            return None;
        }
        let is_traced = launch.area.is_some();
        if is_traced {
            queue.last_traced = (launch.stream_id, queue.issued() + 1);
        }
        queue.launches.push_back(launch);
        if is_traced || queue.issued().is_multiple_of(BATCH) {
            collector::wake();
        }
        events.map(|events| events.end)
    }
}
