//! Who is launching: the ranges that are open on a thread, and its call stack.

pub mod backward;
mod python;
pub mod ranges;
mod stacks;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bbprof_protocol::{Caller, Phase};
use rustc_hash::FxHashMap;

use super::totals::CallerId;
use super::{PerProcess, client, lock, report};
use stacks::Stack;

#[derive(Default)]
struct Known {
    callers: FxHashMap<Stack, FxHashMap<Vec<String>, &'static Caller>>,
    count: u64,
}

static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();
static ARE_SEVERAL: AtomicBool = AtomicBool::new(false);

/// Whether launches so far may have had different callers.
pub fn are_several() -> bool {
    ARE_SEVERAL.load(Relaxed)
}

/// The caller of a launch on this thread. It may wait for Python's lock, so hold none of ours.
pub fn current(phase: Phase) -> CallerId {
    under(phase, &[])
}

/// The same, with `labels` as its innermost ranges.
pub fn under(phase: Phase, labels: &[String]) -> CallerId {
    let id = CallerId {
        caller: (phase != Phase::Outside).then(|| of_this_thread(labels)).flatten(),
        phase,
    };
    if id != CallerId::default() {
        ARE_SEVERAL.store(true, Relaxed);
    }
    id
}

fn of_this_thread(labels: &[String]) -> Option<&'static Caller> {
    let stack = Stack::if_wanted();
    ranges::with_open(|open| match backward::waiter() {
        Some(waiter) => known(stack.below(&waiter.stack), &[&waiter.ranges, open, labels].concat()),
        None if labels.is_empty() => known(stack, open),
        None => known(stack, &[open, labels].concat()),
    })
}

fn known(stack: Stack, ranges: &[String]) -> Option<&'static Caller> {
    let settings = client::settings();
    if ranges.is_empty() && !settings.stacks {
        return None;
    }
    let (found, count) = {
        let known = lock(KNOWN.get());
        (known.callers.get(&stack).and_then(|same| same.get(ranges)).copied(), known.count)
    };
    if found.is_some() {
        return found;
    }
    if count >= settings.callers {
        report::note(&format!(
            "Past the first {count} ranges and stacks of a process, launches are under none."
        ));
        return None;
    }
    // Naming calls takes the loader's lock, whose holder may be about to launch.
    let caller = Caller { ranges: ranges.into(), stack: stack.calls() };
    let Known { callers, count } = &mut *lock(KNOWN.get());
    *count += 1;
    let same_stack = callers.entry(stack).or_default();
    Some(same_stack.entry(ranges.into()).or_insert_with(|| Box::leak(caller.into())))
}
