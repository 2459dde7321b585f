//! Keeps our panics from the application.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, Once};

use super::client;
use super::process::{PerProcess, lock};

static LATEST: PerProcess<Mutex<Option<String>>> = PerProcess::new();

/// Runs `work`, unless the environment asks for no profile. A panic gives `None`, prints nothing,
/// and makes the profile partial. Keep the application's own call to the driver outside.
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    static QUIET: Once = Once::new();
    if !client::is_asked() {
        return None;
    }
    // This library has its own copy of `std`, so a Rust application keeps its hook.
    QUIET.call_once(|| {
        panic::set_hook(Box::new(|fault| *lock(LATEST.get()) = Some(fault.to_string())));
    });
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The message of the latest panic, once.
pub(super) fn take_fault() -> Option<String> {
    lock(LATEST.get()).take()
}
