//! Turns profiling on in every queue, and hides that and our references from the application.

use std::ptr::null_mut;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::driver::*;
use super::{batches, counted_program, destructors};
use crate::core::{PerProcess, guard, lock};

const PROFILING: u64 = 1 << 1;
const ON_DEVICE: u64 = 1 << 2;

struct AppQueue {
    /// Those of the application.
    references: u32,
    /// If we turned profiling on: the properties that the application gave, with their end.
    asked: Option<Vec<u64>>,
}

/// An entry lasts until its handle is used again, since events outlive their queue.
static QUEUES: PerProcess<Mutex<FxHashMap<Queue, AppQueue>>> = PerProcess::new();

fn add(queue: Queue, asked: Option<Vec<u64>>) -> Queue {
    guard(|| lock(QUEUES.get()).insert(queue, AppQueue { references: 1, asked }));
    queue
}

fn asked_of(queue: Queue) -> Option<Vec<u64>> {
    guard(|| lock(QUEUES.get()).get(&queue)?.asked.clone()).flatten()
}

pub(super) unsafe extern "C" fn create(
    context: Context,
    on: Device,
    flags: u64,
    status: *mut Status,
) -> Queue {
    // SAFETY: these are the application's arguments.
    let create = |flags| unsafe { clCreateCommandQueue(context, on, flags, status) };
    let timed = guard(|| (flags & PROFILING == 0).then(|| create(flags | PROFILING))).flatten();
    match timed.filter(|queue| queue.0 != 0) {
        Some(queue) => add(queue, Some(Vec::new())),
        None => add(create(flags), None),
    }
}

pub(super) unsafe extern "C" fn create_with_properties(
    context: Context,
    on: Device,
    list: *const u64,
    status: *mut Status,
) -> Queue {
    // SAFETY: these are the application's arguments.
    unsafe {
        with_profiling(list, |list| clCreateCommandQueueWithProperties(context, on, list, status))
    }
}

/// The queue that `create` makes of the application's `list` of properties.
///
/// # Safety
/// The list is null, or pairs and then a zero.
pub(super) unsafe fn with_profiling(
    list: *const u64,
    create: impl Fn(*const u64) -> Queue,
) -> Queue {
    // SAFETY: by the caller.
    unsafe {
        let timed = guard(|| {
            let end = (0..).step_by(2).find(|&at| list.is_null() || *list.add(at) == 0)?;
            let asked = array(list, end + 1);
            let (own, mut pairs): (Vec<_>, Vec<_>) = asked
                .as_chunks::<2>()
                .0
                .iter()
                .copied()
                .partition(|pair| pair[0] == QUEUE_PROPERTIES.into());
            let flags = own.first().map_or(0, |pair| pair[1]);
            pairs.extend([[QUEUE_PROPERTIES.into(), flags | PROFILING], [0, 0]]);
            let is_ours_to_change = flags & (PROFILING | ON_DEVICE) == 0 && own.len() < 2;
            is_ours_to_change.then(|| (create(pairs.as_ptr().cast()), asked.to_vec()))
        });
        match timed.flatten().filter(|(queue, _)| queue.0 != 0) {
            Some((queue, asked)) => add(queue, Some(asked)),
            None => add(create(list), None),
        }
    }
}

pub(super) unsafe extern "C" fn retain(queue: Queue) -> Status {
    guard(|| lock(QUEUES.get()).get_mut(&queue).map(|known| known.references += 1));
    // SAFETY: this is the application's argument.
    unsafe { clRetainCommandQueue(queue) }
}

pub(super) unsafe extern "C" fn release(queue: Queue) -> Status {
    guard(|| {
        let left = lock(QUEUES.get()).get_mut(&queue).map(|known| {
            known.references = known.references.saturating_sub(1);
            known.references
        });
        if left.unwrap_or(0) == 0 {
            batches::close_queue(queue);
            destructors::let_go();
        }
    });
    // SAFETY: this is the application's argument.
    unsafe { clReleaseCommandQueue(queue) }
}

/// Answers with the reference count of `object`, less what `ours` says is ours.
///
/// # Safety
/// The rest are the application's arguments of a query for that count.
unsafe fn count(
    object: impl Ask,
    event: Event,
    ours: impl FnOnce(u32) -> u32,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    // SAFETY: by the caller. On success the driver has written a count to `out`.
    unsafe {
        let corrected = |held| {
            let (status, out) = (object.ask(what, size, out, used), out.cast::<u32>());
            if status == SUCCESS && !out.is_null() {
                out.write_unaligned(out.read_unaligned().saturating_sub(ours(held)));
            }
            status
        };
        guard(|| batches::when_settled(event, corrected))
            .unwrap_or_else(|| object.ask(what, size, out, used))
    }
}

pub(super) unsafe extern "C" fn info(
    queue: Queue,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    let asked = matches!(what, QUEUE_PROPERTIES | QUEUE_PROPERTIES_ARRAY).then(|| asked_of(queue));
    // SAFETY: these are the application's arguments.
    unsafe {
        match (what, asked.flatten()) {
            (QUEUE_REFERENCE_COUNT, _) => {
                count(queue, Event::default(), |_| 0, what, size, out, used)
            }
            (QUEUE_PROPERTIES, Some(_)) => match queue.get::<u64>(what) {
                Some(flags) => answer(&[flags & !PROFILING], size, out, used),
                None => queue.ask(what, size, out, used),
            },
            (QUEUE_PROPERTIES_ARRAY, Some(asked))
                if queue.ask(what, 0, null_mut(), &mut 0) == SUCCESS =>
            {
                answer(&asked, size, out, used)
            }
            _ => queue.ask(what, size, out, used),
        }
    }
}

pub(super) unsafe extern "C" fn context_info(
    context: Context,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    let ours = |_| counted_program::references_to(context);
    // SAFETY: these are the application's arguments.
    unsafe {
        match what {
            CONTEXT_REFERENCE_COUNT => {
                count(context, Event::default(), ours, what, size, out, used)
            }
            _ => context.ask(what, size, out, used),
        }
    }
}

pub(super) unsafe extern "C" fn event_info(
    event: Event,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    // SAFETY: these are the application's arguments.
    unsafe {
        match what {
            EVENT_REFERENCE_COUNT => count(event, event, |held| held, what, size, out, used),
            _ => event.ask(what, size, out, used),
        }
    }
}

pub(super) unsafe extern "C" fn event_times(
    event: Event,
    what: u32,
    size: usize,
    out: Raw,
    used: *mut usize,
) -> Status {
    match event.get(EVENT_COMMAND_QUEUE).and_then(asked_of) {
        Some(_) => PROFILING_INFO_NOT_AVAILABLE,
        // SAFETY: these are the application's arguments.
        None => unsafe { clGetEventProfilingInfo(event, what, size, out, used) },
    }
}
