//! Lets go of what we hold before the application does, if it has asked to hear of a context's end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::batches;
use super::driver::*;
use crate::core::guard;

static IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// Call this ahead of a release. It costs a read of counters, so only such applications pay.
pub(super) fn let_go() {
    if IS_WATCHED.load(Relaxed) {
        guard(|| batches::when_settled(Event::default(), drop));
    }
}

pub(super) unsafe extern "C" fn watch_context(context: Context, notify: Raw, data: Raw) -> Status {
    IS_WATCHED.store(true, Relaxed);
    // SAFETY: these are the application's arguments.
    unsafe { clSetContextDestructorCallback(context, notify, data) }
}

pub(super) unsafe extern "C" fn release_context(context: Context) -> Status {
    let_go();
    // SAFETY: this is the application's argument.
    unsafe { clReleaseContext(context) }
}
