//! Knows whether commands may be waiting for the application itself.

use std::sync::atomic::{AtomicI64, Ordering};

use super::driver::*;

/// User events that have been made and not set. Setting one can succeed only once.
static OPEN: AtomicI64 = AtomicI64::new(0);

pub(super) fn is_any_open() -> bool {
    OPEN.load(Ordering::Relaxed) != 0
}

pub(super) unsafe extern "C" fn create(context: Context, status: *mut Status) -> Event {
    // SAFETY: these are the application's arguments.
    let event = unsafe { clCreateUserEvent(context, status) };
    OPEN.fetch_add((event.0 != 0).into(), Ordering::Relaxed);
    event
}

pub(super) unsafe extern "C" fn set(event: Event, state: Status) -> Status {
    // SAFETY: these are the application's arguments.
    let status = unsafe { clSetUserEventStatus(event, state) };
    OPEN.fetch_sub((status == SUCCESS).into(), Ordering::Relaxed);
    status
}
