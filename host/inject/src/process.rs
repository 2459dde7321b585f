//! Living in someone else's process: panics, forks, threads and the exit.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::{client, ledger};

/// Launches are closed off at one tick and reported at the next, so within a second.
const TICK: Duration = Duration::from_millis(500);

/// Runs `work`, unless the environment asks for no profile. A panic gives `None`, prints nothing,
/// and makes the profile partial. Keep the application's own call to the driver outside.
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    static QUIET: Once = Once::new();
    if !client::is_asked() {
        return None;
    }
    // This library has its own copy of `std`, so a Rust application keeps its hook.
    QUIET.call_once(|| {
        panic::set_hook(Box::new(|fault| *lock(&STATE.get().fault) = Some(fault.to_string())));
    });
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The message of the latest panic, once.
pub(crate) fn take_fault() -> Option<String> {
    lock(&STATE.get().fault).take()
}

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
            client::close_inherited();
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

/// Why a [`Collector`] is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Twice a second, on a thread of ours.
    Tick,
    /// On that thread, after [`wake`].
    Woken,
    /// On the thread that exits, while drivers still work. No tick follows.
    Exit,
}

/// Reports the launches of one API that have finished.
pub struct Collector {
    collect: fn(Moment),
    is_armed: PerProcess<AtomicBool>,
}

#[derive(Default)]
struct State {
    collectors: Mutex<Vec<&'static Collector>>,
    thread: Mutex<Option<Thread>>,
    /// Locked while collectors run. It says whether the exit has begun.
    turn: Mutex<bool>,
    fault: Mutex<Option<String>>,
}

static STATE: PerProcess<State> = PerProcess::new();

impl Collector {
    /// A collector that is not called until it is armed.
    pub const fn new(collect: fn(Moment)) -> Self {
        Self { collect, is_armed: PerProcess::new() }
    }

    /// Call this at each launch or copy: it is cheap. Exit handlers run last to first, so one that
    /// is added after the driver has started runs before the driver's own.
    pub fn arm(&'static self) {
        let is_armed = self.is_armed.get();
        if is_armed.load(Ordering::Relaxed) || is_armed.swap(true, Ordering::Relaxed) {
            return;
        }
        client::greet();
        let state = STATE.get();
        lock(&state.collectors).push(self);
        // SAFETY: the library is preloaded, so it is never unloaded.
        unsafe { libc::atexit(at_exit) };
        let mut thread = lock(&state.thread);
        if thread.is_none() {
            *thread = spawn_deaf(keep_collecting);
            COLLECTING_IN.store(std::process::id(), Ordering::Release);
        }
    }
}

/// Has the collectors called soon, with [`Moment::Woken`].
pub fn wake() {
    lock(&STATE.get().thread).iter().for_each(Thread::unpark);
}

/// Starts a thread that takes none of the application's signals.
fn spawn_deaf(work: fn()) -> Option<Thread> {
    // SAFETY: both sets are plain data, and the caller's mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let spawned = thread::Builder::new().name("bbprof".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned.ok().map(|handle| handle.thread().clone())
    }
}

fn keep_collecting() {
    let state = STATE.get();
    let mut next = Instant::now() + TICK;
    loop {
        if TICKS_OWED.load(Ordering::Acquire) == 0 {
            thread::park_timeout(next.saturating_duration_since(Instant::now()));
        }
        let is_exiting = lock(&state.turn);
        if *is_exiting {
            return;
        }
        let (now, is_owed) = (Instant::now(), TICKS_OWED.load(Ordering::Acquire) > 0);
        let moment = if now < next && !is_owed { Moment::Woken } else { Moment::Tick };
        let collectors = lock(&state.collectors).clone();
        for collector in collectors {
            guard(|| (collector.collect)(moment));
        }
        if moment == Moment::Tick {
            guard(ledger::flush);
            next = now + TICK;
        }
        TICKS_OWED.fetch_sub(is_owed.into(), Ordering::Release);
    }
}

/// The process in which our thread runs. Only its id tells a child of `vfork` from its parent.
static COLLECTING_IN: AtomicU32 = AtomicU32::new(0);
/// Ticks that are to come at once.
static TICKS_OWED: AtomicU32 = AtomicU32::new(0);

/// Gives our thread a second at most to report what has finished. A signal handler may call this.
pub(crate) fn last_snapshot() {
    if COLLECTING_IN.load(Ordering::Acquire) != std::process::id() {
        return;
    }
    TICKS_OWED.store(2, Ordering::Release);
    if let Ok(thread) = STATE.get().thread.try_lock() {
        thread.iter().for_each(Thread::unpark);
    }
    let started = Instant::now();
    while TICKS_OWED.load(Ordering::Acquire) > 0 && started.elapsed() < 2 * TICK {
        thread::sleep(Duration::from_millis(1));
    }
}

/// A launch from a later exit handler arms its collector again, and so brings this back.
pub(crate) extern "C" fn at_exit() {
    guard(|| {
        let state = STATE.get();
        let collectors = std::mem::take(&mut *lock(&state.collectors));
        if collectors.is_empty() {
            return;
        }
        let mut is_exiting = lock(&state.turn);
        *is_exiting = true;
        COLLECTING_IN.store(0, Ordering::Release);
        for collector in collectors {
            guard(|| (collector.collect)(Moment::Exit));
            collector.is_armed.get().store(false, Ordering::Relaxed);
        }
        ledger::flush();
        client::say_goodbye();
    });
}
