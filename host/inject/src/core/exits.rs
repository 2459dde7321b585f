//! Stands in for `_exit`, which runs no exit handlers. Python's forked workers all end so.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::collector;
use super::lookup::{self, Address};

type Exit = unsafe extern "C" fn(c_int) -> !;

static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Found as the library loads, since a signal handler must not call `dlsym`.
#[used]
#[unsafe(link_section = ".init_array")]
static FIND_EARLY: extern "C" fn() = {
    extern "C" fn find() {
        // SAFETY: `RTLD_NEXT` is always valid.
        NEXT.store(unsafe { lookup::symbol(libc::RTLD_NEXT, c"_exit") }, Ordering::Relaxed);
    }
    find
};

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    collector::last_snapshot();
    // SAFETY: the address is null or that of an `_exit`, which comes down to this system call.
    unsafe {
        match std::mem::transmute::<Address, Option<Exit>>(NEXT.load(Ordering::Relaxed)) {
            Some(next) => next(status),
            None => loop {
                libc::syscall(libc::SYS_exit_group, status);
            },
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}
