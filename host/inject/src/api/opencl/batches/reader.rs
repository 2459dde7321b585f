//! Reads the batches whose launches have finished, and reports them.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bbprof_protocol::{Counters, SkipCode, TimeSource, Timing, Untimed};
use rustc_hash::FxHashMap;

use super::counter_buffer::Buffer;
use super::lists::{Batch, LISTS, Launch, Lists};
use crate::api::opencl::driver::*;
use crate::core::{Moment, lock, report, traces};

/// How long the exit waits for launches that the application itself did not wait for.
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long the exit waits for the next read of counters, when only such reads are left.
const LAST_READ_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a tick waits for its reads, which on a CPU compete with running kernels.
const READ_TIMEOUT: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_micros(100);

/// What one collection at a time works with.
#[derive(Default)]
pub(super) struct BatchReader {
    /// For each queue, what takes its device's clock to ours.
    offsets: FxHashMap<Queue, u64>,
    readers: FxHashMap<(Context, Device), Queue>,
}

#[derive(PartialEq, Eq)]
enum BatchState {
    Running,
    Reading,
    Done,
}

/// How many batches have not been reported, by what they wait for.
struct Left {
    running: usize,
    reading: usize,
}

impl BatchReader {
    pub(super) fn run(&mut self, moment: Moment) {
        let started = Instant::now();
        match moment {
            Moment::Exit => self.run_at_exit(),
            _ => loop {
                if moment == Moment::Tick {
                    self.close_all();
                }
                if self.advance_all(true).reading == 0 || started.elapsed() > READ_TIMEOUT {
                    break;
                }
                std::thread::sleep(POLL);
            },
        }
        for (_, reader) in self.readers.drain() {
            // SAFETY: this is our one reference.
            unsafe { clReleaseCommandQueue(reader) };
        }
    }

    /// Launches get little time to finish, but those that have are all read.
    fn run_at_exit(&mut self) {
        let (started, mut is_late) = (Instant::now(), false);
        let (mut last, mut since) = (0, started);
        loop {
            self.close_all();
            let Left { running, reading } = self.advance_all(!is_late);
            if reading != last {
                (last, since) = (reading, Instant::now());
            }
            match (running, reading) {
                (0, 0) => return,
                (_, 0) if is_late => {
                    return report::partial(
                        "the application ended with launches that had not finished",
                    );
                }
                _ if is_late && since.elapsed() > LAST_READ_TIMEOUT => {
                    return report::partial(
                        "the device did not hand back the counts of the last launches",
                    );
                }
                _ => std::thread::sleep(POLL),
            }
            is_late = started.elapsed() > TIMEOUT;
        }
    }

    /// Takes each closed batch as far as it goes. Without `drains`, no more launches are looked at.
    fn advance_all(&mut self, drains: bool) -> Left {
        let mut batches = std::mem::take(&mut lock(LISTS.get()).closed);
        let mut reading = 0;
        batches.retain(|batch| {
            if drains {
                self.drain(batch);
            }
            let state = self.advance(batch);
            reading += usize::from(state == BatchState::Reading);
            state != BatchState::Done
        });
        let mut lists = lock(LISTS.get());
        lists.closed.splice(..0, batches);
        Left { running: lists.closed.len() + lists.open.len() - reading, reading }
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
            let Some(event) = lock(&batch.running).front().map(|launch| launch.enqueued.event)
            else {
                return;
            };
            let status = event.state();
            let Some(launch) =
                (status <= SUCCESS).then(|| lock(&batch.running).pop_front()).flatten()
            else {
                return;
            };
            progress.has_failed |= status < SUCCESS;
            progress.finished.launched_by(launch.caller);
            progress.finished.add_launch(&launch.entry, launch.shape);
            let timing = launch.queued_ns.ok_or(Untimed::InCommandBuffer);
            let timing = timing
                .and_then(|queued_ns| self.timing(&launch, queued_ns).ok_or(Untimed::NoRecord));
            progress.finished.add_time(&launch.entry, launch.shape, timing);
        }
    }

    fn timing(&mut self, launch: &Launch, queued_ns: u64) -> Option<Timing> {
        let time = |what| Times(launch.enqueued.event).get::<u64>(what);
        let (start, end) = (time(PROFILING_START)?, time(PROFILING_END)?);
        let offset = queued_ns.wrapping_sub(time(PROFILING_QUEUED)?);
        let kept = self.offsets.entry(launch.queue).or_insert(offset);
        // One offset keeps a queue's launches in order, unless the handle is now another device's.
        if kept.abs_diff(offset) > 1_000_000_000 {
            *kept = offset;
        }
        let (queue, start_ns) = (launch.queue.0 as u64, start.wrapping_add(*kept));
        Some(Timing {
            source: TimeSource::OpenClEvents,
            queue,
            start_ns,
            duration_ns: end.saturating_sub(start),
        })
    }

    fn advance(&mut self, batch: &Arc<Batch>) -> BatchState {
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
        let status = progress.read.as_ref().map_or(INVALID_OPERATION, |read| read.0.state());
        if status > SUCCESS {
            return BatchState::Reading;
        }
        let bytes = progress.read.take().map(|(event, bytes)| {
            // SAFETY: this is our one reference.
            unsafe { clReleaseEvent(event) };
            bytes
        });
        match bytes.filter(|_| status == SUCCESS) {
            Some(bytes) => {
                let (counters, area) = bytes.split_at(buffer.counter_bytes);
                if !area.is_empty() {
                    traces::submit(buffer.module, progress.finished.caller(), area);
                }
                progress.finished.submit(Some(Counters::between(buffer.module, &[], counters)));
            }
            None => progress.finished.submit_skipped(&SkipCode::LaunchFailed.because(
                "one of these launches failed on the device or was cancelled, and spoiled their \
                 counts",
            )),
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
