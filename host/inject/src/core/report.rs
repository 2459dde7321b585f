//! Adds up launches and copies, and reports them.
//!
//! Launches go into [`Totals`], which are submitted together with the counts of just those
//! launches. What has no counts to keep step with is sent at the next tick.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_protocol::{
    Caller, ClosedRange, Counters, KernelTotals, ModuleKey, Outcome, Reason, Report, Shape, Span,
    TensorMap, Timing,
};
use rustc_hash::FxHashMap;

use super::in_flight::{Activity, Mark, Slot};
use super::process::{PerProcess, lock};
use super::{client, panics};

/// A kernel, and whether its launches have counts. Make one for each, and keep it.
#[derive(Debug)]
pub struct Kernel {
    /// As the module spells it.
    pub name: String,
    /// The module that counts it, or the reason that none does.
    pub outcome: Outcome,
    slot: OnceLock<Slot>,
}

impl Kernel {
    /// A kernel that runs in `module`.
    pub fn counted(name: &str, module: ModuleKey) -> Arc<Self> {
        Self::new(name, Outcome::Counted(module))
    }

    /// A kernel that runs without counts.
    pub fn skipped(name: &str, reason: &Reason) -> Arc<Self> {
        Self::new(name, Outcome::Skipped(reason.clone()))
    }

    fn new(name: &str, outcome: Outcome) -> Arc<Self> {
        Arc::new(Self { name: name.into(), outcome, slot: OnceLock::new() })
    }

    /// Marks one launch as in flight.
    pub fn mark(&self) -> Mark {
        let slot = self.slot.get_or_init(|| {
            let module = if let Outcome::Counted(key) = self.outcome { Some(key) } else { None };
            Slot::of(Activity::Launch { kernel: self.name.clone(), module, is_trial: false })
        });
        slot.mark()
    }
}

/// A [`Caller`] of which there is only one copy, or none.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallerId(pub(super) Option<&'static Caller>);

impl CallerId {
    /// Whether it has a range or a stack.
    pub fn is_known(self) -> bool {
        self.0.is_some()
    }

    fn address(self) -> Option<*const Caller> {
        self.0.map(std::ptr::from_ref)
    }
}

impl PartialEq for CallerId {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for CallerId {}

impl Hash for CallerId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

/// Launches that have not been reported yet. Its size follows their kernels and shapes.
#[derive(Default)]
pub struct Totals {
    /// By the address of the kernel, which the entry keeps alive.
    places: FxHashMap<usize, u32>,
    entries: Vec<Entry>,
    timeline: Vec<Span>,
    dropped: u64,
    caller: Option<CallerId>,
    has_several_callers: bool,
}

struct Entry {
    kernel: Arc<Kernel>,
    launches: u64,
    time_ns: Option<u64>,
    shapes: FxHashMap<Shape, u64>,
}

#[derive(Default)]
struct Pending {
    report: Mutex<Option<Report>>,
    to_device: AtomicU64,
    to_host: AtomicU64,
    spans: AtomicU64,
    ranges: AtomicU64,
}

static PENDING: PerProcess<Pending> = PerProcess::new();

impl Totals {
    /// Records one launch. A kernel has a total time only if each launch has a `timing`.
    pub fn add(&mut self, kernel: &Arc<Kernel>, shape: Shape, timing: Option<Timing>) {
        let place = *self.places.entry(Arc::as_ptr(kernel) as usize).or_insert_with(|| {
            let (kernel, shapes) = (kernel.clone(), FxHashMap::default());
            self.entries.push(Entry { kernel, launches: 0, time_ns: Some(0), shapes });
            self.entries.len() as u32 - 1
        });
        let entry = &mut self.entries[place as usize];
        entry.launches += 1;
        *entry.shapes.entry(shape).or_default() += 1;
        entry.time_ns = entry.time_ns.zip(timing).map(|(sum, one)| sum + one.duration_ns);
        match timing.filter(|_| timeline_has_room()) {
            Some(timing) => {
                PENDING.get().spans.fetch_add(1, Ordering::Relaxed);
                self.timeline.push(Span { kernel: place, shape, timing });
            }
            None => self.dropped += 1,
        }
    }

    /// Notes who made a launch that is among these, or that adds to the same counters.
    pub fn launched_by(&mut self, caller: CallerId) {
        self.has_several_callers |= *self.caller.get_or_insert(caller) != caller;
    }

    /// Reports the launches as skipped, since their counts are lost, and starts again from none.
    pub fn submit_skipped(&mut self, reason: &Reason) {
        for entry in &mut self.entries {
            entry.kernel = Kernel::skipped(&entry.kernel.name, reason);
        }
        self.submit(None);
    }

    /// Reports the launches, and starts again from none. `counters` is what they added to their
    /// module's buffer. Under `--per-launch`, a lone launch gets those counts on the timeline.
    pub fn submit(&mut self, counters: Option<Counters>) {
        let Self { entries, timeline, dropped, caller, has_several_callers, .. } =
            std::mem::take(self);
        if entries.is_empty() && counters.is_none() {
            return;
        }
        let totals = |entry: Entry| KernelTotals {
            name: entry.kernel.name.clone(),
            outcome: entry.kernel.outcome.clone(),
            launches: entry.launches,
            time_ns: entry.time_ns,
            shapes: entry.shapes.into_iter().collect(),
        };
        let kernels = entries.into_iter().map(totals).collect();
        let timeline_dropped = dropped;
        if has_several_callers {
            note(
                "Some launches are under no range or stack: they shared counters with those of another.",
            );
        }
        let caller = caller.filter(|_| !has_several_callers).and_then(|caller| caller.0).cloned();
        client::report(Report {
            counters,
            kernels,
            caller,
            timeline,
            timeline_dropped,
            ..Report::default()
        });
    }
}

/// Whether the next launch gets on the timeline.
pub fn timeline_has_room() -> bool {
    PENDING.get().spans.load(Ordering::Relaxed) < client::settings().timeline
}

/// Whether the next launch is to be counted apart from all others.
pub fn counts_next_alone() -> bool {
    client::settings().per_launch && timeline_has_room()
}

/// Records a copy from the host.
pub fn copied_to_device(bytes: u64) {
    PENDING.get().to_device.fetch_add(bytes, Ordering::Relaxed);
}

/// Records a copy to the host.
pub fn copied_to_host(bytes: u64) {
    PENDING.get().to_host.fetch_add(bytes, Ordering::Relaxed);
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

/// Says how large a box a launch got in `map`, if that is known.
pub fn tensor_box(module: ModuleKey, map: &TensorMap, bytes: Option<u64>) {
    amend(|report| report.boxes.push((module, map.clone(), bytes)));
}

/// Tells the reader of the profile something, in a sentence.
pub fn note(text: &str) {
    amend(|report| add_new(&mut report.notes, text));
}

/// Says why launches are missing from the profile.
pub fn partial(why: &str) {
    amend(|report| report.partial = Some(why.into()));
}

/// Sends what belongs to no [`Totals`].
pub(crate) fn flush() {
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
