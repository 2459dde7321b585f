//! What the application's threads do with batches.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bbprof_protocol::{Reason, SkipCode};

use super::counter_buffer::{self, Buffer};
use super::lists::{Batch, LISTS, Launch, Lists};
use super::reader::BatchReader;
use crate::api::opencl::counted_program::CountedProgram;
use crate::api::opencl::driver::*;
use crate::api::opencl::user_events;
use crate::core::throttle::{self, Throttle};
use crate::core::totals::CallerId;
use crate::core::{Collector, Moment, PerProcess, collector, lock, report};

/// The most launches in a batch, which bounds the events that wait to be looked at.
const LARGEST: usize = 1024;
/// How long a launch waits for earlier ones that may themselves be waiting for a user event.
const USER_EVENT_TIMEOUT: Duration = Duration::from_millis(100);

pub(in crate::api::opencl) static COLLECTOR: Collector = Collector::new(collect);

static READER: PerProcess<Mutex<BatchReader>> = PerProcess::new();

/// A place in a batch, which is not read while this exists.
pub(in crate::api::opencl) struct Reservation(Arc<Batch>);

impl Reservation {
    pub(in crate::api::opencl) fn counters(&self) -> Memory {
        self.0.buffer.as_ref().map(|buffer| buffer.memory).unwrap_or_default()
    }

    pub(in crate::api::opencl) fn add(&self, launch: Launch) {
        let queue = launch.queue;
        lock(&self.0.running).push_back(launch);
        if self.0.buffer.as_ref().is_some_and(|buffer| buffer.is_limited) {
            // A later launch may wait for this one, which a driver need not start by itself.
            // SAFETY: the application has just launched on this queue.
            unsafe { clFlush(queue) };
        }
    }
}

/// A place for a launch on `queue`, of a kernel in `counted` or without counters.
pub(in crate::api::opencl) fn join(
    queue: Queue,
    counted: Option<&CountedProgram>,
    caller: CallerId,
) -> Result<Reservation, Reason> {
    let is_exclusive = counted.is_some_and(|counted| counted.facts.shares_pointer);
    let program = counted.map(|counted| counted.handle).unwrap_or_default();
    let key = if is_exclusive {
        (program, Queue::default(), CallerId::default())
    } else {
        (program, queue, caller)
    };
    let earlier = counted.map(|counted| counted.launches.fetch_add(1, Ordering::Relaxed));
    let is_alone = counted.is_some() && !is_exclusive && report::counts_next_alone();
    // Each launch may have a caller of its own.
    let is_limited = is_alone || counted.is_some() && key.2.is_known();
    if is_limited && (is_alone || !lock(LISTS.get()).open.contains_key(&key)) {
        wait_for_room();
    }
    let mut lists = lock(LISTS.get());
    // A new counted program may have the handle of one that is gone.
    let is_full = |(_, room): &(_, usize)| earlier == Some(0) || *room == 0 && !is_exclusive;
    if lists.open.get(&key).is_none_or(is_full) {
        let room = match counted {
            Some(_) if is_alone => 1,
            // A long queue that is cut short then keeps at least half of what ran, while a stream
            // of tiny launches needs few buffers.
            Some(counted) => counted.launches.load(Ordering::Relaxed).clamp(1, LARGEST),
            None => LARGEST,
        };
        let buffer = counted.map(|counted| Buffer::new(counted, is_limited, false)).transpose()?;
        if let Some((full, _)) = lists.open.insert(key, (Batch::new(buffer), room)) {
            lists.closed.push(full);
            if room == LARGEST || lists.closed.len().is_multiple_of(64) {
                collector::wake();
            }
        }
    }
    let (batch, room) =
        lists.open.get_mut(&key).ok_or_else(|| SkipCode::Internal.because("it has no batch"))?;
    *room = room.saturating_sub(1);
    Ok(Reservation(batch.clone()))
}

/// A batch that no later launch joins.
pub(in crate::api::opencl) fn join_apart(
    counted: Option<&CountedProgram>,
) -> Result<Reservation, Reason> {
    let batch = Batch::new(counted.map(|counted| Buffer::new(counted, false, false)).transpose()?);
    Ok(close(batch))
}

/// The same, with an area for the addresses of its launch, unless earlier ones hold too many.
pub(in crate::api::opencl) fn join_traced(counted: &CountedProgram) -> Option<Reservation> {
    wait_for_room();
    let buffer = (!counter_buffer::are_too_many()).then(|| Buffer::new(counted, true, true))?;
    Some(close(Batch::new(Some(buffer.ok()?))))
}

fn close(batch: Arc<Batch>) -> Reservation {
    let closed = &mut lock(LISTS.get()).closed;
    closed.push(batch.clone());
    if closed.len().is_multiple_of(64) {
        collector::wake();
    }
    Reservation(batch)
}

/// Collects on the application's thread, until few enough single launches are unread.
fn wait_for_room() {
    static THROTTLE: PerProcess<Throttle> = PerProcess::new();
    let timeout = if user_events::is_any_open() { USER_EVENT_TIMEOUT } else { throttle::TIMEOUT };
    THROTTLE.get().wait(timeout, || {
        counter_buffer::are_too_many().then(|| {
            collect(Moment::Tick);
            counter_buffer::released()
        })
    });
}

/// Lets go of a queue's events soon, since they may keep it and its context alive.
pub(in crate::api::opencl) fn close_queue(queue: Queue) {
    let Lists { open, closed } = &mut *lock(LISTS.get());
    closed.extend(open.extract_if(|key, _| key.1 == queue).map(|(_, (batch, _))| batch));
    collector::wake();
}

/// Reports all that has finished, and then asks `question` while no collection runs. That is told
/// how many references we hold to an event.
pub(in crate::api::opencl) fn when_settled<T>(event: Event, question: impl FnOnce(u32) -> T) -> T {
    let mut reader = lock(READER.get());
    // Besides our own references, a counter buffer may hold the event that last wrote to it.
    reader.run(Moment::Tick);
    let lists = lock(LISTS.get());
    let mut batches = lists.open.values().map(|(batch, _)| batch).chain(&lists.closed);
    let is_held =
        batches.any(|batch| lock(&batch.running).iter().any(|own| own.enqueued.event == event));
    drop(lists);
    question(is_held.into())
}

fn collect(moment: Moment) {
    lock(READER.get()).run(moment);
}
