//! Enqueues the counted kernel in place of the application's, or else that one itself.

use std::sync::Arc;

use bbprof_protocol::WhichPlacement;

use super::batches::{self, Enqueued, Launch, Reservation};
use super::counted_program::LocalMemory;
use super::driver::*;
use super::kernels::{self, AppKernel};
use super::range::Range;
use super::substitute::{accepted, try_counted};
use super::verify;
use crate::api::offload;
use crate::core::totals;
use crate::core::{callers, capture, guard, lock, now_ns, traces};

/// The application's call, with another kernel, size of group or event in it.
type Enqueue<'a> = &'a dyn Fn(Kernel, *const usize, *mut Event) -> Status;

pub(super) unsafe extern "C" fn range(
    queue: Queue,
    kernel: Kernel,
    dimensions: u32,
    offset: Raw,
    global: *const usize,
    local: *const usize,
    waits: u32,
    list: Raw,
    event: *mut Event,
) -> Status {
    // SAFETY: these are the application's arguments, and a counted kernel takes the same ones.
    unsafe {
        let enqueue = |kernel, local, event| {
            clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, waits, list, event,
            )
        };
        let wait_list = array(list.cast(), waits as usize);
        match Range::new(dimensions, [offset.cast_const().cast(), global, local], wait_list) {
            Some(range) => launch(queue, kernel, &range, event, &enqueue),
            None => enqueue(kernel, local, event),
        }
    }
}

pub(super) unsafe extern "C" fn task(
    queue: Queue,
    kernel: Kernel,
    waits: u32,
    list: Raw,
    event: *mut Event,
) -> Status {
    // SAFETY: these are the application's arguments, and a counted kernel takes the same ones.
    unsafe {
        let range = Range::task(array(list.cast(), waits as usize));
        launch(queue, kernel, &range, event, &|kernel, _, event| {
            clEnqueueTask(queue, kernel, waits, list, event)
        })
    }
}

/// One launch that the application asked for.
struct Call<'a> {
    queue: Queue,
    caller: totals::CallerId,
    range: &'a Range<'a>,
    enqueue: Enqueue<'a>,
    /// Set as soon as the driver has taken a launch, so that not even a panic leads to a second.
    taken: Option<Event>,
    /// Whether the application wants the event too.
    shares_event: bool,
}

/// # Safety
/// `event` is null or writable.
unsafe fn launch(
    queue: Queue,
    kernel: Kernel,
    range: &Range,
    event: *mut Event,
    enqueue: Enqueue,
) -> Status {
    // The runtime of the directives times its own launches.
    if offload::is_timing() {
        return enqueue(kernel, range.local(), event);
    }
    let caller = guard(|| callers::current(capture::admit().phase())).unwrap_or_default();
    let mut call =
        Call { queue, caller, range, enqueue, taken: None, shares_event: !event.is_null() };
    let refusal = guard(|| call.run(kernel)).flatten();
    match (call.taken, refusal) {
        (Some(taken), _) => {
            // SAFETY: by the caller.
            unsafe { event.as_mut() }.into_iter().for_each(|event| *event = taken);
            SUCCESS
        }
        (None, Some(status)) => status,
        (None, None) => enqueue(kernel, range.local(), event),
    }
}

impl Call<'_> {
    /// Gives the original's status, if it came to that.
    fn run(&mut self, kernel: Kernel) -> Option<Status> {
        let device = self.queue.get(QUEUE_DEVICE)?;
        let known = kernels::find(kernel)?;
        batches::COLLECTOR.arm();
        // Outside the window, only a kernel with variables runs with counters: the original has its own.
        let has_variables = || {
            let mut known = lock(&known);
            let counted =
                known.counted_kernel(device, LocalMemory::Allowed, WhichPlacement::Chosen);
            counted.is_ok_and(|(counted, _)| counted.program.facts.has_variables)
        };
        if !self.caller.is_recorded() && !has_variables() {
            return None;
        }
        batches::unmark_finished();
        lock(&known).note_resources(device);
        let (queue, shape) = (self.queue, self.range.shape);
        let range = self.range.clone().in_groups_of(kernel, queue, device);
        let verify = |known: &mut AppKernel, local_memory| {
            if let Err(reason) = verify::if_due(known, (queue, device), local_memory, &range) {
                known.reject(device, &reason);
            }
        };
        let counted = try_counted(&mut lock(&known), device, shape, verify, |counted, settings| {
            let facts = &counted.program.facts;
            let is_traced = facts.trace.is_some()
                && !facts.shares_pointer
                && traces::selects(&counted.entry, shape, self.caller);
            let traced = is_traced.then(|| batches::join_traced(&counted.program)).flatten();
            let reservation = traced
                .map_or_else(|| batches::join(queue, Some(&counted.program), self.caller), Ok)?;
            counted.set_up(settings, reservation.counters())?;
            accepted(self.submit((counted.kernel, range.local()), &counted.entry, reservation))
        });
        let fallback = counted.err()?;
        let reservation = batches::join(queue, None, self.caller).ok()?;
        let status = self.submit((kernel, self.range.local()), &fallback.entry, reservation);
        if status == SUCCESS {
            fallback.note();
        }
        Some(status)
    }

    fn submit(
        &mut self,
        (kernel, local): (Kernel, *const usize),
        entry: &Arc<totals::Kernel>,
        reservation: Reservation,
    ) -> Status {
        let (mut event, mark, queued_ns) = (Event::default(), entry.mark(), now_ns());
        let status = (self.enqueue)(kernel, local, &mut event);
        if status == SUCCESS {
            if self.shares_event {
                // SAFETY: the driver has just given us this event.
                unsafe { clRetainEvent(event) };
            }
            self.taken = Some(event);
            let (queue, shape) = (self.queue, self.range.shape);
            let enqueued = Enqueued::new(event, mark);
            reservation.add(Launch {
                enqueued,
                entry: entry.clone(),
                caller: self.caller,
                shape,
                queue,
                queued_ns: Some(queued_ns),
            });
        }
        status
    }
}
