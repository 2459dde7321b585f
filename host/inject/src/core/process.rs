//! State that lives in someone else's process, which may fork.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

/// Locks `mutex`, even after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nanoseconds since the Unix epoch: the clock of the timeline.
pub fn now_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// How many forks lie between this process and the one that loaded the library.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// A static that starts afresh in a forked child, where the parent's locks may be held for good
/// and its launches must not be reported again. It is never dropped.
pub struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Default + Sync> PerProcess<T> {
    /// A value that is made when first used.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// This process's value.
    pub fn get(&'static self) -> &'static T {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        loop {
            let (seen, forks) = (self.0.load(Ordering::Acquire), FORKS.load(Ordering::Relaxed));
            // SAFETY: the pointer is null, or from a box that is never freed once it is stored.
            if let Some((_, value)) = unsafe { seen.as_ref() }.filter(|made| made.0 == forks) {
                return value;
            }
            if !WATCHING.swap(true, Ordering::Relaxed) {
                // SAFETY: the handler makes only calls that are safe after a fork.
                unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            }
            let fresh = Box::into_raw(Box::new((forks, T::default())));
            if self.0.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread won, so nobody else has seen this box.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}
