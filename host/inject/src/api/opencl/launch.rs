//! Enqueues the counted kernel in place of the application's, or else that one itself.

use std::sync::Arc;

use bbprof_driver::opencl::Form;
use bbprof_protocol::{Shape, SkipCode};

use super::batches::{self, Enqueued, Launch, Reservation};
use super::counted_program::LocalMemory;
use super::driver::*;
use super::kernels::{self, AppKernel};
use super::range::Range;
use super::verify;
use crate::core::{guard, lock, now_ns, report};

/// The application's call, with another kernel or event in it.
type Enqueue<'a> = &'a dyn Fn(Kernel, *mut Event) -> Status;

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
        let enqueue = |kernel, event| {
            clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, waits, list, event,
            )
        };
        let wait_list = array(list.cast(), waits as usize);
        match Range::new(dimensions, [offset.cast_const().cast(), global, local], wait_list) {
            Some(range) => launch(queue, kernel, &range, event, &enqueue),
            None => enqueue(kernel, event),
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
        launch(queue, kernel, &range, event, &|kernel, event| {
            clEnqueueTask(queue, kernel, waits, list, event)
        })
    }
}

/// One launch that the application asked for.
struct Call<'a> {
    queue: Queue,
    range: &'a Range<'a>,
    enqueue: Enqueue<'a>,
    /// Set as soon as the driver has taken a launch, so that not even a panic leads to a second.
    taken: Option<Event>,
    /// Whether the application wants the event too.
    shares_event: bool,
}

/// Why the original must run.
struct Fallback {
    entry: Arc<report::Kernel>,
    /// Whether other launches use a counted program's copy of the program's variables.
    splits_variables: bool,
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
    let mut call = Call { queue, range, enqueue, taken: None, shares_event: !event.is_null() };
    let refusal = guard(|| call.run(kernel)).flatten();
    match (call.taken, refusal) {
        (Some(taken), _) => {
            // SAFETY: by the caller.
            unsafe { event.as_mut() }.into_iter().for_each(|event| *event = taken);
            SUCCESS
        }
        (None, Some(status)) => status,
        (None, None) => enqueue(kernel, event),
    }
}

impl Call<'_> {
    /// Gives the original's status, if it came to that.
    fn run(&mut self, kernel: Kernel) -> Option<Status> {
        let device = self.queue.get(QUEUE_DEVICE)?;
        let known = kernels::find(kernel)?;
        batches::COLLECTOR.arm();
        batches::unmark_finished();
        let fallback = self.counted(&mut lock(&known), device).err()?;
        let reservation = batches::join(self.queue, None).ok()?;
        let status = self.submit(kernel, &fallback.entry, reservation);
        if status == SUCCESS && fallback.splits_variables {
            report::note(&format!(
                "{} ran without counters, and so with its own copy of its program's variables: \
                 the application's results may differ.",
                fallback.entry.name
            ));
        }
        Some(status)
    }

    fn counted(&mut self, known: &mut AppKernel, device: Device) -> Result<(), Fallback> {
        let mut local_memory = LocalMemory::Allowed;
        loop {
            if let Err(reason) =
                verify::if_due(known, (self.queue, device), local_memory, self.range)
            {
                known.reject(device, &reason);
            }
            let (counted_kernel, settings) = known
                .counted_kernel(device, local_memory)
                .map_err(|entry| Fallback { entry, splits_variables: false })?;
            let program = counted_kernel.program.clone();
            let Shape { global, local } = self.range.shape;
            let is_uneven =
                |local: [u64; 3]| (0..3).any(|at| !global[at].is_multiple_of(local[at]));
            let items = local.map_or(1, |local| local.into_iter().fold(1, u64::saturating_mul));
            // The counted kernel must not succeed where the original fails.
            let is_doubtful = program.facts.needs_even_groups && local.is_some_and(is_uneven)
                || program.form == Form::Spirv && items > counted_kernel.largest_group;
            let tried = match is_doubtful {
                true => Err(SkipCode::ResourceLimit
                    .because("its work-groups are uneven or too large for how it was built")),
                false => batches::join(self.queue, Some(&program)).and_then(|reservation| {
                    counted_kernel.set_up(settings, reservation.counters())?;
                    match self.submit(counted_kernel.kernel, &counted_kernel.entry, reservation) {
                        SUCCESS => Ok(()),
                        status => Err(SkipCode::DriverRefused.because(format!(
                            "with counters, the driver refused the launch (error {status}); \
                             try smaller work-groups, or --placement every-block"
                        ))),
                    }
                }),
            };
            let Err(reason) = tried else { return Ok(()) };
            let splits_variables = program.facts.has_variables;
            if is_doubtful
                || splits_variables
                || local_memory == LocalMemory::Avoided
                || program.form == Form::Ptx
            {
                let entry = report::Kernel::skipped(&known.name, &reason);
                return Err(Fallback { entry, splits_variables });
            }
            local_memory = LocalMemory::Avoided;
        }
    }

    fn submit(
        &mut self,
        kernel: Kernel,
        entry: &Arc<report::Kernel>,
        reservation: Reservation,
    ) -> Status {
        let (mut event, mark, queued_ns) = (Event::default(), entry.mark(), now_ns());
        let status = (self.enqueue)(kernel, &mut event);
        if status == SUCCESS {
            if self.shares_event {
                // SAFETY: the driver has just given us this event.
                unsafe { clRetainEvent(event) };
            }
            self.taken = Some(event);
            let (queue, shape) = (self.queue, self.range.shape);
            let enqueued = Enqueued::new(event, mark);
            reservation.add(Launch { enqueued, entry: entry.clone(), shape, queue, queued_ns });
        }
        status
    }
}
