//! Our background thread, which has each API report what has finished, and the exit.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::in_flight::{self, Mark};
use super::panics::guard;
use super::process::{PerProcess, lock};
use super::{client, report, signals};

/// Launches are closed off at one tick and reported at the next, so within a second.
const TICK: Duration = Duration::from_millis(500);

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
    /// For all that has happened since the last tick began.
    unreported: Mutex<Option<Mark>>,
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
        lock(&STATE.get().unreported).get_or_insert_with(in_flight::unreported);
        let is_armed = self.is_armed.get();
        if is_armed.load(Ordering::Relaxed) || is_armed.swap(true, Ordering::Relaxed) {
            return;
        }
        client::say_hello();
        let state = STATE.get();
        lock(&state.collectors).push(self);
        precede_at_exit();
        let mut thread = lock(&state.thread);
        if thread.is_none() {
            *thread = spawn_without_signals(keep_collecting);
            COLLECTING_IN.store(std::process::id(), Ordering::Release);
            signals::watch(last_snapshot);
        }
    }
}

/// Has the collectors run at the exit ahead of the handlers of a library that has just been started.
pub fn precede_at_exit() {
    // SAFETY: the library is preloaded, so it is never unloaded.
    unsafe { libc::atexit(at_exit) };
}

/// Has the collectors called soon, with [`Moment::Woken`].
pub fn wake() {
    lock(&STATE.get().thread).iter().for_each(Thread::unpark);
}

/// Starts a thread that takes none of the application's signals.
fn spawn_without_signals(work: fn()) -> Option<Thread> {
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
        if TICKS_DUE.load(Ordering::Acquire) == 0 {
            thread::park_timeout(next.saturating_duration_since(Instant::now()));
        }
        let is_exiting = lock(&state.turn);
        if *is_exiting {
            return;
        }
        let (now, is_due) = (Instant::now(), TICKS_DUE.load(Ordering::Acquire) > 0);
        let moment = if now < next && !is_due { Moment::Woken } else { Moment::Tick };
        let unreported = lock(&state.unreported).take_if(|_| moment == Moment::Tick);
        let collectors = lock(&state.collectors).clone();
        for collector in collectors {
            guard(|| (collector.collect)(moment));
        }
        if moment == Moment::Tick {
            guard(report::flush);
            next = now + TICK;
        }
        drop(unreported);
        TICKS_DUE.fetch_sub(is_due.into(), Ordering::Release);
    }
}

/// The process in which our thread runs. Only its id tells a child of `vfork` from its parent.
static COLLECTING_IN: AtomicU32 = AtomicU32::new(0);
/// Ticks that are to come at once.
static TICKS_DUE: AtomicU32 = AtomicU32::new(0);

/// Gives our thread a second at most to report what has finished. A signal handler may call this.
pub(crate) fn last_snapshot() {
    if COLLECTING_IN.load(Ordering::Acquire) != std::process::id() {
        return;
    }
    TICKS_DUE.store(2, Ordering::Release);
    if let Ok(thread) = STATE.get().thread.try_lock() {
        thread.iter().for_each(Thread::unpark);
    }
    let started = Instant::now();
    while TICKS_DUE.load(Ordering::Acquire) > 0 && started.elapsed() < 2 * TICK {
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
        report::flush();
        client::say_goodbye();
    });
}
