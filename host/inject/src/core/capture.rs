//! Which launches are recorded: those in the capture window that are not an autotuner's trials.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use bbprof_protocol::Phase;

use super::{PerProcess, client, lock, python, report};

/// What becomes of one launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// It is recorded, unless the phase says otherwise.
    In(Phase),
    /// Only its number is.
    Trial,
}

/// The calls with which an application opens and closes its window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    /// `cuProfilerStart` and `cuProfilerStop`, which do not nest.
    Cuda,
    /// Those of `bbprof.h`, which do.
    Own,
}

#[derive(Default)]
struct Window {
    /// Whether the application has opened one, or closed one that it had not opened.
    was_opened: bool,
    was_closed: bool,
    /// Ranges of the chosen name, or calls of ours, that hold it open.
    holders: u32,
    is_held_by_cuda: bool,
    /// Launches while it was open, whether or not their number kept them out.
    launches: u64,
}

static WINDOW: PerProcess<Mutex<Window>> = PerProcess::new();
static TRIALS_ON_NATIVE_THREADS: PerProcess<AtomicI32> = PerProcess::new();
thread_local!(static TRIALS: Cell<u32> = const { Cell::new(0) });

impl Window {
    fn phase(&self) -> Phase {
        if self.holders > 0 || self.is_held_by_cuda {
            Phase::Inside
        } else if self.was_opened || self.was_closed || client::settings().capture.is_some() {
            Phase::Outside
        } else {
            Phase::BeforeAnyWindow
        }
    }

    fn phase_of_next_launch(&self) -> Phase {
        let settings = client::settings();
        let recorded = self.launches.checked_sub(settings.skip_launches);
        let fits =
            recorded.is_some_and(|so_far| settings.max_launches.is_none_or(|most| so_far < most));
        if fits { self.phase() } else { Phase::Outside }
    }
}

/// Call this once for each launch. One of a graph or a command buffer counts as one.
pub fn admit() -> Admission {
    let mut window = lock(WINDOW.get());
    let (phase, is_trial) = (window.phase_of_next_launch(), is_in_trial());
    window.launches += u64::from(!is_trial && window.phase() != Phase::Outside);
    match phase {
        Phase::Outside => Admission::In(phase),
        _ if is_trial => Admission::Trial,
        _ => Admission::In(phase),
    }
}

/// The same for a launch that is also under `labels`, which are ranges that no thread has open.
pub fn admit_under(labels: &[String]) -> Admission {
    labels.iter().for_each(|label| range(label, true));
    let admission = admit();
    labels.iter().for_each(|label| range(label, false));
    admission
}

impl Admission {
    /// Where its counts belong.
    pub fn phase(self) -> Phase {
        if let Self::In(phase) = self { phase } else { Phase::Outside }
    }
}

/// Whether what happens now, other than a launch, is recorded.
pub fn is_recording() -> bool {
    lock(WINDOW.get()).phase_of_next_launch() != Phase::Outside && !is_in_trial()
}

/// Whether a range that ends now goes on the timeline.
pub(super) fn is_open() -> bool {
    lock(WINDOW.get()).phase() != Phase::Outside
}

/// Notes that a range has begun, or ended.
pub(super) fn range(name: &str, begins: bool) {
    if client::settings().capture.as_deref() == Some(name) {
        let holders = &mut lock(WINDOW.get()).holders;
        *holders = holders.saturating_add_signed(if begins { 1 } else { -1 });
    }
}

/// Opens or closes the window, as the application asks.
pub fn switch(how: Switch, opens: bool) {
    if !client::settings().follows_capture_calls {
        return;
    }
    let mut window = lock(WINDOW.get());
    if opens && !std::mem::replace(&mut window.was_opened, true) {
        report::start_afresh();
        window.launches = 0;
    }
    window.was_closed |= !opens;
    match how {
        Switch::Cuda => window.is_held_by_cuda = opens,
        Switch::Own => {
            window.holders = window.holders.saturating_add_signed(if opens { 1 } else { -1 })
        }
    }
    report::note(
        "Only the launches in the application's own capture window were recorded. --capture-all records the others too.",
    );
}

/// Notes that an autotuner on this thread begins to try kernels, or is done.
pub fn trial(begins: bool) {
    TRIALS.set(TRIALS.get().saturating_add_signed(if begins { 1 } else { -1 }));
}

/// Likewise, for one that tries them on threads of its own, which never run Python.
pub fn trial_on_native_threads(begins: bool) {
    TRIALS_ON_NATIVE_THREADS.get().fetch_add(if begins { 1 } else { -1 }, Relaxed);
}

/// Whether this thread is trying kernels for an autotuner.
pub fn is_in_trial() -> bool {
    // SAFETY: this needs no lock.
    let is_native = |api: &python::Api| unsafe { (api.PyGILState_GetThisThreadState)() }.is_null();
    TRIALS.get() > 0
        || TRIALS_ON_NATIVE_THREADS.get().load(Relaxed) > 0 && python::api().is_some_and(is_native)
}
