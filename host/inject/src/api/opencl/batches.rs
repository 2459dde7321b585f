//! Collects counts and times without making the application wait, or adding to its queues.
//!
//! Successive launches of one counted program on one queue form a batch, with a counter buffer of
//! its own. A batch is closed when it is full or at the next tick, and later launches start
//! another. Once all its events are complete, nothing can touch its buffer, which a queue of ours
//! then reads.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bbprof_protocol::{Counters, ModuleKey, Reason, Shape, SkipCode, Timing};
use rustc_hash::FxHashMap;

use super::counted_program::CountedProgram;
use super::driver::*;
use crate::core::report::{self, Totals};
use crate::core::{Collector, Moment, PerProcess, client, collector, lock};

/// The most launches in a batch, which bounds the events that wait to be looked at.
const LARGEST: usize = 1024;
/// How long the exit waits for launches that the application itself did not wait for.
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long a tick waits for its reads, which on a CPU compete with running kernels.
const READ_TIMEOUT: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_micros(100);

pub(super) static COLLECTOR: Collector = Collector::new(collect);

pub(super) struct Launch {
    /// We hold one reference.
    pub(super) event: Event,
    pub(super) entry: Arc<report::Kernel>,
    pub(super) shape: Shape,
    pub(super) queue: Queue,
    pub(super) queued_ns: u64,
}

/// A zeroed counter buffer. It keeps its context alive.
struct Buffer {
    memory: Memory,
    context: Context,
    device: Device,
    module: ModuleKey,
    size: usize,
    /// Launches find it through one pointer, so no other may be in use at the same time.
    is_exclusive: bool,
}

struct Batch {
    buffer: Option<Buffer>,
    running: Mutex<VecDeque<Launch>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    finished: Totals,
    has_failed: bool,
    /// The read of the buffer, and the bytes that it fills.
    read: Option<(Event, Vec<u8>)>,
}

#[derive(Default)]
struct Lists {
    /// By the counted program and the queue, each with the launches that it has room for.
    open: FxHashMap<(Program, Queue), (Arc<Batch>, usize)>,
    closed: Vec<Arc<Batch>>,
}

/// What one collection at a time works with.
#[derive(Default)]
struct BatchReader {
    /// For each queue, what takes its device's clock to ours.
    offsets: FxHashMap<Queue, u64>,
    readers: FxHashMap<(Context, Device), Queue>,
}

static LISTS: PerProcess<Mutex<Lists>> = PerProcess::new();
static READER: PerProcess<Mutex<BatchReader>> = PerProcess::new();

/// A place in a batch, which is not read while this exists.
pub(super) struct Reservation(Arc<Batch>);

impl Reservation {
    pub(super) fn counters(&self) -> Memory {
        self.0.buffer.as_ref().map(|buffer| buffer.memory).unwrap_or_default()
    }

    pub(super) fn add(self, launch: Launch) {
        lock(&self.0.running).push_back(launch);
    }
}

/// A place for a launch on `queue`, of a kernel in `counted` or without counters.
pub(super) fn join(queue: Queue, counted: Option<&CountedProgram>) -> Result<Reservation, Reason> {
    let is_exclusive = counted.is_some_and(|counted| counted.facts.shares_pointer);
    let program = counted.map(|counted| counted.handle).unwrap_or_default();
    let key = (program, if is_exclusive { Queue::default() } else { queue });
    let earlier = counted.map(|counted| counted.launches.fetch_add(1, Ordering::Relaxed));
    let mut lists = lock(LISTS.get());
    // A new counted program may have the handle of one that is gone.
    let is_full = |(_, room): &(_, usize)| earlier == Some(0) || *room == 0 && !is_exclusive;
    if lists.open.get(&key).is_none_or(is_full) {
        let room = match counted {
            Some(_) if client::settings().per_launch && report::timeline_has_room() => 1,
            // A long queue that is cut short then keeps at least half of what ran, while a stream
            // of tiny launches needs few buffers.
            Some(counted) => counted.launches.load(Ordering::Relaxed).clamp(1, LARGEST),
            None => LARGEST,
        };
        let buffer = counted.map(Buffer::new).transpose()?;
        let batch = Batch { buffer, running: Mutex::default(), progress: Mutex::default() };
        if let Some((full, _)) = lists.open.insert(key, (Arc::new(batch), room)) {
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

/// Lets go of a queue's events soon, since they may keep it and its context alive.
pub(super) fn close_queue(queue: Queue) {
    let Lists { open, closed } = &mut *lock(LISTS.get());
    closed.extend(open.extract_if(|key, _| key.1 == queue).map(|(_, (batch, _))| batch));
    collector::wake();
}

/// Reports all that has finished, and then asks `question` while no collection runs. That is told
/// how many references we hold to an event.
pub(super) fn when_settled<T>(event: Event, question: impl FnOnce(u32) -> T) -> T {
    let mut reader = lock(READER.get());
    // Besides our own references, a counter buffer may hold the event that last wrote to it.
    reader.run(Moment::Tick);
    let lists = lock(LISTS.get());
    let mut batches = lists.open.values().map(|(batch, _)| batch).chain(&lists.closed);
    let is_held = batches.any(|batch| lock(&batch.running).iter().any(|own| own.event == event));
    drop(lists);
    question(is_held.into())
}

fn collect(moment: Moment) {
    lock(READER.get()).run(moment);
}

#[derive(PartialEq, Eq)]
enum BatchState {
    Running,
    Reading,
    Done,
}

impl BatchReader {
    fn run(&mut self, moment: Moment) {
        let started = Instant::now();
        loop {
            if moment != Moment::Woken {
                self.close_all();
            }
            let mut batches = std::mem::take(&mut lock(LISTS.get()).closed);
            let mut is_reading = false;
            batches.retain(|batch| {
                let state = self.advance(batch);
                is_reading |= state == BatchState::Reading;
                state != BatchState::Done
            });
            let mut lists = lock(LISTS.get());
            lists.closed.splice(..0, batches);
            let is_left = !lists.closed.is_empty() || !lists.open.is_empty();
            drop(lists);
            match moment {
                Moment::Exit if is_left && started.elapsed() > TIMEOUT => {
                    report::partial("the application ended with launches that had not finished");
                    break;
                }
                Moment::Exit if is_left => {}
                _ if is_reading && started.elapsed() < READ_TIMEOUT => {}
                _ => break,
            }
            std::thread::sleep(POLL);
        }
        for (_, reader) in self.readers.drain() {
            // SAFETY: this is our one reference.
            unsafe { clReleaseCommandQueue(reader) };
        }
    }

    fn close_all(&mut self) {
        let is_exclusive = |batch: &Batch| batch.buffer.as_ref().is_some_and(|b| b.is_exclusive);
        let open: Vec<_> = lock(LISTS.get()).open.values().map(|open| open.0.clone()).collect();
        open.into_iter().filter(|batch| is_exclusive(batch)).for_each(|batch| self.drain(&batch));
        let Lists { open, closed } = &mut *lock(LISTS.get());
        let can_close = |batch: &Arc<Batch>| !is_exclusive(batch) || is_idle(batch);
        closed.extend(open.extract_if(|_, open| can_close(&open.0)).map(|(_, (batch, _))| batch));
    }

    /// Moves the launches that have finished into the batch's totals.
    fn drain(&mut self, batch: &Batch) {
        let progress = &mut *lock(&batch.progress);
        loop {
            let Some(event) = lock(&batch.running).front().map(|launch| launch.event) else {
                return;
            };
            let status = status_of(event);
            let Some(launch) =
                (status <= SUCCESS).then(|| lock(&batch.running).pop_front()).flatten()
            else {
                return;
            };
            progress.has_failed |= status < SUCCESS;
            progress.finished.add(&launch.entry, launch.shape, self.timing(&launch));
            // SAFETY: this is our reference.
            unsafe { clReleaseEvent(event) };
        }
    }

    fn timing(&mut self, launch: &Launch) -> Option<Timing> {
        let time = |what| Times(launch.event).get::<u64>(what);
        let (start, end) = (time(PROFILING_START)?, time(PROFILING_END)?);
        let offset = launch.queued_ns.wrapping_sub(time(PROFILING_QUEUED)?);
        let kept = self.offsets.entry(launch.queue).or_insert(offset);
        // One offset keeps a queue's launches in order, unless the handle is now another device's.
        if kept.abs_diff(offset) > 1_000_000_000 {
            *kept = offset;
        }
        let (queue, start_ns) = (launch.queue.0 as u64, start.wrapping_add(*kept));
        Some(Timing { queue, start_ns, duration_ns: end.saturating_sub(start) })
    }

    fn advance(&mut self, batch: &Arc<Batch>) -> BatchState {
        self.drain(batch);
        if !is_idle(batch) {
            return BatchState::Running;
        }
        let progress = &mut *lock(&batch.progress);
        let Some(buffer) = &batch.buffer else {
            progress.finished.submit(None);
            return BatchState::Done;
        };
        if progress.read.is_none() && !progress.has_failed {
            progress.read = self.start_read(buffer);
        }
        let status = progress.read.as_ref().map_or(INVALID_OPERATION, |read| status_of(read.0));
        if status > SUCCESS {
            return BatchState::Reading;
        }
        let bytes = progress.read.take().map(|(event, bytes)| {
            // SAFETY: this is our one reference.
            unsafe { clReleaseEvent(event) };
            bytes
        });
        match bytes.filter(|_| status == SUCCESS) {
            Some(bytes) => progress.finished.submit(Some(Counters { module: buffer.module, bytes })),
            None => progress.finished.submit_skipped(
                &SkipCode::LaunchFailed.because("one of these launches failed on the device or was cancelled, and spoiled their counts"),
            ),
        }
        BatchState::Done
    }

    fn start_read(&mut self, buffer: &Buffer) -> Option<(Event, Vec<u8>)> {
        let Buffer { memory, context, device, size, .. } = *buffer;
        let (mut event, mut bytes) = (Event::default(), vec![0; size]);
        // SAFETY: the bytes have the buffer's size, and are kept until the event is complete.
        unsafe {
            let create = || clCreateCommandQueue(context, device, 0, null_mut());
            let queue = *self.readers.entry((context, device)).or_insert_with(create);
            let host = bytes.as_mut_ptr().cast();
            let status =
                clEnqueueReadBuffer(queue, memory, 0, 0, size, host, 0, null_mut(), &mut event);
            clFlush(queue);
            (status == SUCCESS).then_some((event, bytes))
        }
    }
}

/// Whether no reservation is out and no launch is running. Reservations come only from the list of
/// open ones.
fn is_idle(batch: &Arc<Batch>) -> bool {
    Arc::strong_count(batch) == 1 && lock(&batch.running).is_empty()
}

/// Positive until the command is complete, and negative if it failed.
fn status_of(event: Event) -> Status {
    event.get(EVENT_STATUS).unwrap_or(INVALID_OPERATION)
}

impl Buffer {
    fn new(counted: &CountedProgram) -> Result<Self, Reason> {
        let CountedProgram { context, device, ref facts, .. } = *counted;
        let (size, mut status) = (facts.counter_bytes as usize, SUCCESS);
        let mut zeros = vec![0u8; size];
        // SAFETY: the driver copies `size` bytes.
        let memory = unsafe {
            clCreateBuffer(context, COPY_HOST_PTR, size, zeros.as_mut_ptr().cast(), &mut status)
        };
        if memory.0 == 0 {
            return Err(SkipCode::ResourceLimit
                .because(format!("the device had no memory for its counters (error {status})")));
        }
        // SAFETY: the counted program shows that the context is alive.
        unsafe { clRetainContext(context) };
        Ok(Self {
            memory,
            context,
            device,
            module: facts.module,
            size,
            is_exclusive: facts.shares_pointer,
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: we hold one reference to each.
        unsafe {
            clReleaseMemObject(self.memory);
            clReleaseContext(self.context);
        }
    }
}
