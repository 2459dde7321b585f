//! Says on a terminal what bbprof is busy with, once it has been for a second.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::escape::harmless;

/// How long work goes on before it is shown.
pub(crate) const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// The steps since the last pause, and the thread that shows them.
struct Spinner {
    doing: Arc<Mutex<String>>,
    alive: Sender<()>,
    thread: JoinHandle<()>,
}

static SPINNER: Mutex<Option<Spinner>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes that bbprof is now `doing` something, until the next step or a [`pause`].
pub(crate) fn step(doing: impl AsRef<str>) {
    let doing = harmless(doing.as_ref()).replace(['\n', '\t'], " ");
    match &mut *lock(&SPINNER) {
        Some(spinner) => *lock(&spinner.doing) = doing,
        none if io::stderr().is_terminal() => *none = Spinner::start(doing).ok(),
        _ => {}
    }
}

/// Takes the line away, so that something else can use the terminal.
pub(crate) fn pause() {
    if let Some(Spinner { alive, thread, .. }) = lock(&SPINNER).take() {
        drop(alive);
        let _ = thread.join();
    }
}

impl Spinner {
    fn start(doing: String) -> io::Result<Self> {
        let (doing, (alive, ended)) = (Arc::new(Mutex::new(doing)), mpsc::channel());
        let (shown, start) = (doing.clone(), Instant::now());
        let thread = thread::Builder::new().spawn(move || {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            let bar = ProgressBar::new_spinner()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            let mut wait = DELAY;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                bar.set_message(format!("{} ({} s)", lock(&shown), start.elapsed().as_secs()));
                bar.tick();
                wait = TICK;
            }
            bar.finish_and_clear();
        })?;
        Ok(Self { doing, alive, thread })
    }
}
