//! Who is launching: the ranges that are open on a thread, and its call stack.

mod python;
pub mod ranges;
mod stacks;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bbprof_protocol::Caller;
use rustc_hash::FxHashMap;

use super::report::{self, CallerId};
use super::{PerProcess, client, lock};
use stacks::Stack;

#[derive(Default)]
struct Known {
    callers: FxHashMap<Stack, FxHashMap<Vec<String>, CallerId>>,
    count: u64,
}

static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();
static IS_ANY_KNOWN: AtomicBool = AtomicBool::new(false);

/// Whether any launch so far has had a range or a stack.
pub fn is_any_known() -> bool {
    IS_ANY_KNOWN.load(Relaxed)
}

/// The caller of a launch on this thread. It may wait for Python's lock, so hold none of ours.
pub fn current() -> CallerId {
    let settings = client::settings();
    let stack = if settings.stacks { Stack::of_this_thread() } else { Stack::default() };
    ranges::with_open(|open| {
        if open.is_empty() && !settings.stacks {
            return CallerId::default();
        }
        let find = |known: &Known| known.callers.get(&stack)?.get(open).copied();
        let (found, count) = {
            let known = lock(KNOWN.get());
            (find(&known), known.count)
        };
        if found.is_none() && count >= settings.callers {
            report::note(&format!(
                "Past the first {count} ranges and stacks of a process, launches are under none."
            ));
            return CallerId::default();
        }
        found.unwrap_or_else(|| {
            // Naming calls takes the loader's lock, whose holder may be about to launch.
            let caller = Caller { ranges: open.into(), stack: stack.calls() };
            let Known { callers, count } = &mut *lock(KNOWN.get());
            IS_ANY_KNOWN.store(true, Relaxed);
            *count += 1;
            let same_stack = callers.entry(stack.clone()).or_default();
            *same_stack
                .entry(open.into())
                .or_insert_with(|| CallerId(Some(Box::leak(caller.into()))))
        })
    })
}
