//! Reports what has finished before a signal ends the process, as SIGTERM ends a pool's workers.
//!
//! Our handler stands wherever the default action would, and the application is shown the default.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SIG_DFL, sighandler_t};

use super::lookup::Symbol;

const STOPS: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

static IS_WATCHING: AtomicBool = AtomicBool::new(false);
static BEFORE_STOP: OnceLock<fn()> = OnceLock::new();
static SIGACTION: Symbol = Symbol::new("sigaction\0", &[]);

type Action = libc::sigaction;

/// # Safety
/// That of `sigaction`.
unsafe fn real_sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    type Real = unsafe extern "C" fn(c_int, *const Action, *mut Action) -> c_int;
    // SAFETY: by the caller.
    unsafe { SIGACTION.get::<Real>().map_or(-1, |real| real(signal, new, old)) }
}

fn default_action() -> Action {
    // SAFETY: zeros are the default action.
    unsafe { std::mem::zeroed() }
}

extern "C" fn on_stop(signal: c_int) {
    BEFORE_STOP.get().inspect(|report| report());
    // SAFETY: a handler may make both calls. The signal arrives once it has returned.
    unsafe {
        real_sigaction(signal, &default_action(), null_mut());
        libc::raise(signal);
    }
}

fn ours() -> sighandler_t {
    on_stop as *const () as sighandler_t
}

fn takes_place_of(signal: c_int, handler: sighandler_t) -> bool {
    handler == SIG_DFL && STOPS.contains(&signal) && IS_WATCHING.load(Relaxed)
}

/// Takes over each signal that would end the process now, to call `report` in its handler.
pub(super) fn watch(report: fn()) {
    BEFORE_STOP.get_or_init(|| report);
    // The default action does nothing to the first process of a container.
    IS_WATCHING.store(std::process::id() != 1, Relaxed);
    for signal in STOPS {
        let mut now = default_action();
        // SAFETY: both actions are whole.
        unsafe {
            if real_sigaction(signal, null(), &mut now) == 0
                && takes_place_of(signal, now.sa_sigaction)
            {
                real_sigaction(
                    signal,
                    &Action { sa_sigaction: ours(), ..default_action() },
                    null_mut(),
                );
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    let own = Action { sa_sigaction: ours(), ..default_action() };
    // SAFETY: these are the application's arguments, each null or a whole action.
    unsafe {
        let is_replaced = new.as_ref().is_some_and(|new| takes_place_of(signal, new.sa_sigaction));
        let status = real_sigaction(signal, if is_replaced { &own } else { new }, old);
        if let Some(old) = old.as_mut().filter(|old| status == 0 && old.sa_sigaction == ours()) {
            *old = default_action();
        }
        status
    }
}

macro_rules! setters {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: c_int, new: sighandler_t) -> sighandler_t {
            type Real = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
            static NEXT: Symbol = Symbol::new(concat!(stringify!($name), "\0"), &[]);
            /// Found as the library loads, since a signal handler must not call `dlsym`.
            #[used]
            #[unsafe(link_section = ".init_array")]
            static FIND_EARLY: extern "C" fn() -> Option<Real> = next;
            extern "C" fn next() -> Option<Real> {
                // SAFETY: that is its type.
                unsafe { NEXT.get() }
            }
            let new = if takes_place_of(signal, new) { ours() } else { new };
            // SAFETY: these are the application's arguments.
            let old = next().map_or(libc::SIG_ERR, |real| unsafe { real(signal, new) });
            if old == ours() { SIG_DFL } else { old }
        }
    )*};
}

setters!(signal __sysv_signal);
