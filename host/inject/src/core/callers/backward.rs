//! PyTorch runs a backward pass on threads of its own, for a thread that waits. Their launches
//! belong to that one's ranges and calls.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use super::ranges;
use super::stacks::Stack;
use crate::core::{PerProcess, lock};

/// A thread that waits for a backward pass.
pub(super) struct Waiter {
    thread: ThreadId,
    pub(super) ranges: Vec<String>,
    pub(super) stack: Stack,
}

static WAITERS: PerProcess<Mutex<Vec<Arc<Waiter>>>> = PerProcess::new();

thread_local! {
    static IS_WORKER: bool = {
        let mut name = [0u8; 16];
        // SAFETY: a thread's name has at most 16 bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
        name.starts_with(b"pt_autograd_")
    };
}

/// Notes that this thread begins to wait for a backward pass, or is done.
pub fn wait(begins: bool) {
    if IS_WORKER.with(|&is| is) {
        return;
    }
    let thread = thread::current().id();
    let waiter = begins.then(|| Waiter {
        thread,
        ranges: ranges::with_open(<[_]>::to_vec),
        stack: Stack::if_wanted(),
    });
    let mut waiters = lock(WAITERS.get());
    waiters.retain(|other| other.thread != thread);
    waiters.extend(waiter.map(Arc::new));
}

/// Whom this thread works for, unless that could be several.
pub(super) fn waiter() -> Option<Arc<Waiter>> {
    IS_WORKER.with(|&is| is).then(|| match &lock(WAITERS.get())[..] {
        [only] => Some(only.clone()),
        _ => None,
    })?
}
