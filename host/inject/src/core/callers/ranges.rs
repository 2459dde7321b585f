//! The named ranges that are open on each thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bbprof_protocol::ClosedRange;
use rustc_hash::FxHashMap;

use crate::core::{PerProcess, capture, lock, now_ns, report};

/// How a range is ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closer {
    /// By the next pop of this domain on its thread. Domains nest apart from each other.
    Pop(usize),
    /// By its id, from any thread.
    Id(u64),
}

#[derive(Default)]
struct Open {
    thread: u32,
    names: Vec<String>,
    /// For each name, what ends it, and when it began.
    details: Vec<(Closer, u64)>,
}

thread_local! {
    static OPEN: Arc<Mutex<Open>> = {
        // SAFETY: it takes no arguments.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        Arc::new(Open { thread, ..Open::default() }.into())
    };
}

static BY_ID: PerProcess<Mutex<FxHashMap<u64, Arc<Mutex<Open>>>>> = PerProcess::new();

pub(super) fn with_open<T: Default>(read: impl FnOnce(&[String]) -> T) -> T {
    OPEN.try_with(|open| read(&lock(open).names)).unwrap_or_default()
}

fn open(open: &Mutex<Open>, name: String, closer: Closer) {
    capture::range(&name, true);
    let mut open = lock(open);
    open.names.push(name);
    open.details.push((closer, now_ns()));
}

fn close(open: &Mutex<Open>, closer: Closer) {
    let mut open = lock(open);
    let Some(at) = open.details.iter().rposition(|&(own, _)| own == closer) else { return };
    let (name, (_, start_ns), thread) =
        (open.names.remove(at), open.details.remove(at), open.thread);
    drop(open);
    let was_recorded = capture::is_open();
    capture::range(&name, false);
    if was_recorded {
        let duration_ns = now_ns().saturating_sub(start_ns);
        report::range(ClosedRange { name, thread, start_ns, duration_ns });
    }
}

/// Opens a range that [`pop`] ends.
pub fn push(domain: usize, name: String) {
    let _ = OPEN.try_with(|own| open(own, name, Closer::Pop(domain)));
}

/// Ends the innermost range of `domain` on this thread, if there is one.
pub fn pop(domain: usize) {
    let _ = OPEN.try_with(|own| close(own, Closer::Pop(domain)));
}

/// Opens a range on this thread, and gives the id that [`end`] takes.
pub fn start(name: String) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = NEXT.fetch_add(1, Relaxed);
    let _ = OPEN.try_with(|own| {
        open(own, name, Closer::Id(id));
        lock(BY_ID.get()).insert(id, own.clone());
    });
    id
}

/// Ends the range `id`, whichever thread has it.
pub fn end(id: u64) {
    let owner = lock(BY_ID.get()).remove(&id);
    owner.inspect(|open| close(open, Closer::Id(id)));
}
