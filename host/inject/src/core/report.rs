//! What has no counts to keep step with, and is sent at the next tick.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bbprof_protocol::{ClosedRange, ModuleKey, Report, Request, Resources, TensorMap, Usage};

use super::process::{PerProcess, lock};
use super::{client, panics};

#[derive(Default)]
struct Pending {
    report: Mutex<Option<Report>>,
    to_device: AtomicU64,
    to_host: AtomicU64,
    spans: AtomicU64,
    ranges: AtomicU64,
}

static PENDING: PerProcess<Pending> = PerProcess::new();

/// Whether the next launch gets on the timeline.
pub fn timeline_has_room() -> bool {
    PENDING.get().spans.load(Ordering::Relaxed) < client::settings().timeline
}

/// Takes a place on the timeline, if there is one.
pub(super) fn take_timeline_room() -> bool {
    timeline_has_room().then(|| PENDING.get().spans.fetch_add(1, Ordering::Relaxed)).is_some()
}

/// Whether the next launch is to be counted apart from all others.
pub fn counts_next_alone() -> bool {
    client::settings().per_launch && timeline_has_room()
}

/// Records bytes that were copied from the host, and to it.
pub fn copied(to_device: u64, to_host: u64) {
    PENDING.get().to_device.fetch_add(to_device, Ordering::Relaxed);
    PENDING.get().to_host.fetch_add(to_host, Ordering::Relaxed);
}

fn amend(change: impl FnOnce(&mut Report)) {
    change(lock(&PENDING.get().report).get_or_insert_default());
}

fn add_new(list: &mut Vec<String>, text: &str) {
    if !list.iter().any(|listed| listed == text) {
        list.push(text.into());
    }
}

/// Names a device that kernels run on.
pub fn device(name: &str) {
    amend(|report| add_new(&mut report.devices, name));
}

/// Puts a range on the timeline, while that has room.
pub(super) fn range(closed: ClosedRange) {
    if PENDING.get().ranges.fetch_add(1, Ordering::Relaxed) < client::settings().timeline {
        amend(|report| report.ranges.push(closed));
    }
}

/// Records an autotuner's launch of the kernel `name`.
pub fn trial(name: &str) {
    amend(|report| match report.trials.iter_mut().find(|(known, _)| known == name) {
        Some((_, launches)) => *launches += 1,
        None => report.trials.push((name.into(), 1)),
    });
}

/// Has all that was recorded so far dropped, and gives the timeline its room back.
pub(super) fn start_afresh() {
    flush();
    let _ = client::ask(&Request::FirstWindow { number: client::settings().process_number });
    let Pending { spans, ranges, .. } = PENDING.get();
    [spans, ranges].into_iter().for_each(|taken| taken.store(0, Ordering::Relaxed));
}

/// Says how large a box a launch got in `map`, if that is known.
pub fn tensor_box(module: ModuleKey, map: &TensorMap, bytes: Option<u64>) {
    amend(|report| report.boxes.push((module, map.clone(), bytes)));
}

/// Says what the original of the kernel `name` takes.
pub fn resources(name: &str, configuration: &[String], usage: Usage) {
    let new = Resources { kernel: name.into(), configuration: configuration.into(), usage };
    amend(|report| report.resources.push(new));
}

/// Tells the reader of the profile something, in a sentence.
pub fn note(text: &str) {
    amend(|report| add_new(&mut report.notes, text));
}

/// Says why launches are missing from the profile.
pub fn partial(why: &str) {
    amend(|report| report.partial = Some(why.into()));
}

/// Sends all of it.
pub(crate) fn flush() {
    // What one thread has taken must arrive before another starts afresh.
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = lock(TURN.get());
    if let Some(fault) = panics::take_fault() {
        partial(&format!("bbprof failed inside the application: {fault}"));
    }
    let pending = PENDING.get();
    let [to_device, to_host] =
        [&pending.to_device, &pending.to_host].map(|bytes| bytes.swap(0, Ordering::Relaxed));
    let report = lock(&pending.report).take();
    if report.is_some() || to_device > 0 || to_host > 0 {
        client::report(Report { to_device, to_host, ..report.unwrap_or_default() });
    }
}
