//! Command buffers, whose launches are recorded once and run many times.
//!
//! Counted kernels are recorded with a counter buffer for each of their programs. After each run,
//! commands of ours move its counts into a batch and zero it, and the next run waits for those.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use bbprof_protocol::{KernelKey, Obstacle, Reason, Request, Shape, SkipCode};
use rustc_hash::FxHashMap;

use super::batches::{self, Enqueued, Launch};
use super::counted_program::CountedProgram;
use super::driver::*;
use super::kernels::{self, CountedKernel};
use super::owned::{Owned, check};
use super::range::Range;
use super::substitute::{accepted, try_counted};
use crate::core::capture;
use crate::core::totals;
use crate::core::{PerProcess, callers, client, guard, lock, report};

type Launches = Vec<(Arc<totals::Kernel>, Shape)>;

/// The launches of one counted program.
struct Counted {
    program: Arc<CountedProgram>,
    counters: Owned<Memory>,
    launches: Launches,
}

#[derive(Default)]
struct Recorded {
    counted: Vec<Counted>,
    skipped: Launches,
    /// The last command of ours.
    last: Option<Owned<Event>>,
}

#[derive(Clone)]
struct CommandBuffer {
    queue: Queue,
    /// Those of the application.
    references: u32,
    recorded: Arc<Mutex<Recorded>>,
}

#[derive(Default)]
struct Known {
    buffers: FxHashMap<usize, CommandBuffer>,
    /// Its driver gets the calls on handles that are not known, and refuses them.
    newest_device: Option<Device>,
}

static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();

fn find(buffer: Raw) -> Option<CommandBuffer> {
    lock(KNOWN.get()).buffers.get(&(buffer as usize)).cloned()
}

pub(super) fn device(buffer: Raw) -> Option<Device> {
    find(buffer)
        .and_then(|known| known.queue.get(QUEUE_DEVICE))
        .or_else(|| lock(KNOWN.get()).newest_device)
}

fn add(buffer: Raw, queues: &[Queue], recorded: Arc<Mutex<Recorded>>) -> Raw {
    if let Some(&queue) = queues.first().filter(|_| !buffer.is_null()) {
        let (device, mut known) = (queue.get(QUEUE_DEVICE), lock(KNOWN.get()));
        known.newest_device = device;
        known.buffers.insert(buffer as usize, CommandBuffer { queue, references: 1, recorded });
    }
    buffer
}

pub(super) fn created(buffer: Raw, queues: &[Queue]) -> Raw {
    add(buffer, queues, Arc::default())
}

/// `copy` has the commands of `original`, and so its counter buffers.
pub(super) fn remapped(copy: Raw, queues: &[Queue], original: Raw) -> Raw {
    add(copy, queues, find(original).map(|known| known.recorded).unwrap_or_default())
}

pub(super) fn retain(buffer: Raw, real: impl FnOnce() -> Status) -> Status {
    lock(KNOWN.get()).buffers.entry(buffer as usize).and_modify(|known| known.references += 1);
    real()
}

pub(super) fn release(buffer: Raw, real: impl FnOnce() -> Status) -> Status {
    let mut known = lock(KNOWN.get());
    known.buffers.entry(buffer as usize).and_modify(|known| known.references -= 1);
    let gone = Vec::from_iter(known.buffers.extract_if(|_, known| known.references == 0));
    drop(known);
    let status = real();
    drop(gone);
    status
}

/// Has `add` record the counted kernel in place of `kernel`, or else that one.
pub(super) fn record(
    buffer: Raw,
    queue: Queue,
    kernel: Kernel,
    range: Range,
    is_mutable: bool,
    add: &dyn Fn(Kernel, *const usize) -> Status,
) -> Status {
    let mut status = None;
    guard(|| {
        let (known, original) = (find(buffer)?, kernels::find(kernel)?);
        let queue = if queue.0 == 0 { known.queue } else { queue };
        let (device, mut recorded) = (queue.get(QUEUE_DEVICE)?, lock(&known.recorded));
        let (shape, grouped) = (range.shape, range.clone().in_groups_of(kernel, queue, device));
        let counted = try_counted(
            &mut lock(&original),
            device,
            shape,
            |_, _| {},
            |counted, settings| {
                let own = recorded.place_for(counted, is_mutable)?;
                counted.set_up(settings, own.counters.0)?;
                accepted(add(counted.kernel, grouped.local()))?;
                status = Some(SUCCESS);
                own.launches.push((counted.entry.clone(), shape));
                if client::settings().verify {
                    let kernel = KernelKey {
                        module: own.program.facts.module,
                        name: counted.entry.name.clone(),
                    };
                    let _ = client::ask(&Request::Unverified {
                        kernel,
                        obstacle: Obstacle::CommandBuffer,
                    });
                }
                Ok(())
            },
        );
        let fallback = counted.err()?;
        check(*status.insert(add(kernel, range.local()))).ok()?;
        fallback.note();
        recorded.skipped.push((fallback.entry, shape));
        Some(())
    });
    status.unwrap_or_else(|| add(kernel, range.local()))
}

impl Recorded {
    fn place_for(
        &mut self,
        kernel: &CountedKernel,
        is_mutable: bool,
    ) -> Result<&mut Counted, Reason> {
        let program = kernel.program.clone();
        // A kernel with variables must use the counted program's, even if its counts then fail.
        if program.facts.shares_pointer || is_mutable && !program.facts.has_variables {
            return Err(SkipCode::UnsupportedCode.because(
                "in a command buffer, it can be changed later or enqueues other kernels",
            ));
        }
        let at = self.counted.iter().position(|known| Arc::ptr_eq(&known.program, &program));
        if at.is_none() {
            let mut zeros = vec![0u8; program.facts.counter_bytes as usize];
            let (size, host) = (zeros.len(), zeros.as_mut_ptr().cast());
            // SAFETY: the driver copies `size` bytes.
            let create = |status| unsafe {
                clCreateBuffer(program.context, COPY_HOST_PTR, size, host, status)
            };
            let counters = Owned::new(create, clReleaseMemObject).map_err(|_| {
                SkipCode::ResourceLimit.because("the device had no memory for its counters")
            })?;
            self.counted.push(Counted { program, counters, launches: Vec::new() });
        }
        let last = self.counted.len() - 1;
        Ok(&mut self.counted[at.unwrap_or(last)])
    }

    /// Hands the launches of one run, which ends with `run`, to batches.
    fn collect(&mut self, queue: Queue, caller: totals::CallerId, run: Owned<Event>) -> Option<()> {
        let hand_over = |batch: batches::Reservation, launches: &Launches, event: Event| {
            for (entry, shape) in launches.iter().cloned() {
                // SAFETY: the event is ours.
                unsafe { clRetainEvent(event) };
                let enqueued = Enqueued::new(event, entry.mark());
                batch.add(Launch { enqueued, entry, caller, shape, queue, queued_ns: None });
            }
        };
        hand_over(batches::join_apart(None).ok()?, &self.skipped, run.0);
        let last = self.last.insert(run);
        for Counted { program, counters, launches } in &self.counted {
            let batch = batches::join_apart(Some(program)).ok()?;
            let (from, size, mut zero) = (counters.0, program.facts.counter_bytes as usize, 0u64);
            let after = |event: &Owned<Event>| (&raw const event.0).cast_mut().cast();
            // SAFETY: both buffers have this size, and the driver copies the pattern at once.
            *last = unsafe {
                let copy = |event| {
                    clEnqueueCopyBuffer(
                        queue,
                        from,
                        batch.counters(),
                        0,
                        0,
                        size,
                        1,
                        after(last),
                        event,
                    )
                };
                let (copied, zero) = (Owned::event(copy).ok()?, (&raw mut zero).cast());
                Owned::event(|event| {
                    clEnqueueFillBuffer(queue, from, zero, 8, 0, size, 1, after(&copied), event)
                })
                .ok()?
            };
            hand_over(batch, launches, last.0);
        }
        // SAFETY: the application has just enqueued on it.
        check(unsafe { clFlush(queue) }).ok()
    }
}

/// Has `real` run `buffer`, on `queue` if the application names one.
///
/// # Safety
/// The wait list and `event` are the application's.
pub(super) unsafe fn enqueue(
    buffer: Raw,
    queue: Option<Queue>,
    (waits, list): (u32, *const Event),
    event: *mut Event,
    real: &dyn Fn(u32, *const Event, *mut Event) -> Status,
) -> Status {
    let Some(known) = find(buffer).filter(|_| (waits == 0) == list.is_null()) else {
        return real(waits, list, event);
    };
    guard(|| batches::COLLECTOR.arm());
    let caller = guard(|| callers::current(capture::admit().phase())).unwrap_or_default();
    let mut recorded = lock(&known.recorded);
    // SAFETY: by the caller.
    let mut all = unsafe { array(list, waits as usize) }.to_vec();
    all.extend(recorded.last.iter().map(|last| last.0).filter(|last| last.state() > SUCCESS));
    let list = if all.is_empty() { null_mut() } else { all.as_mut_ptr() };
    let run = match Owned::event(|event| real(all.len() as u32, list, event)) {
        Ok(run) => run,
        Err(status) => return status,
    };
    // SAFETY: by the caller, and the driver has just given us this event.
    unsafe {
        if let Some(event) = event.as_mut() {
            clRetainEvent(run.0);
            *event = run.0;
        }
    }
    if guard(|| recorded.collect(queue.unwrap_or(known.queue), caller, run)).flatten().is_none() {
        report::partial("the counts of a command buffer could not be read");
    }
    SUCCESS
}
