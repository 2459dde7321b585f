//! Adds up launches, which are then reported together with the counts of just those launches.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bbprof_protocol::{
    AlikeTimes, Caller, Configuration, Counters, KernelTotals, ModuleKey, Outcome, Phase, Reason,
    Report, Shape, Span, TimeSource, Timing, Untimed,
};
use rustc_hash::FxHashMap;

use super::in_flight::{Activity, Mark, Slot};
use super::{client, report};

/// A kernel, and whether its launches have counts. Make one for each, and keep it.
#[derive(Debug)]
pub struct Kernel {
    /// As the module spells it.
    pub name: String,
    /// What tells it from other kernels of its name.
    pub configuration: Configuration,
    /// The module that counts it, or the reason that none does.
    pub outcome: Outcome,
    slot: OnceLock<Slot>,
}

impl Kernel {
    /// A kernel that runs in `module`.
    pub fn counted(name: &str, module: ModuleKey) -> Arc<Self> {
        Self::new(name, Vec::new(), Outcome::Counted(module))
    }

    /// A kernel that runs without counts.
    pub fn skipped(name: &str, reason: &Reason) -> Arc<Self> {
        Self::new(name, Vec::new(), Outcome::Skipped(reason.clone()))
    }

    /// This kernel, for launches whose counts are lost.
    pub fn without_counts(&self, reason: &Reason) -> Arc<Self> {
        Self::new(&self.name, self.configuration.clone(), Outcome::Skipped(reason.clone()))
    }

    /// A kernel of either kind.
    pub fn new(name: &str, configuration: Configuration, outcome: Outcome) -> Arc<Self> {
        Arc::new(Self { name: name.into(), configuration, outcome, slot: OnceLock::new() })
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

/// Whose a launch is. Launches with different ones are counted apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallerId {
    /// There is only one copy of each.
    pub(super) caller: Option<&'static Caller>,
    pub(super) phase: Phase,
}

impl CallerId {
    /// Whether it has a range or a stack.
    pub fn is_known(self) -> bool {
        self.caller.is_some()
    }

    /// Whether its launches are to be in the profile.
    pub fn is_recorded(self) -> bool {
        self.phase != Phase::Outside
    }

    fn key(self) -> (Option<*const Caller>, Phase) {
        (self.caller.map(std::ptr::from_ref), self.phase)
    }
}

impl PartialEq for CallerId {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for CallerId {}

impl Hash for CallerId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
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
}

struct Entry {
    kernel: Arc<Kernel>,
    shapes: FxHashMap<Shape, u64>,
    /// Launches and their time, by the leading bits of each one's.
    times: FxHashMap<(Shape, TimeSource, u64), [u64; 2]>,
    untimed: Option<Untimed>,
}

impl Entry {
    fn add_times(&mut self, key: (Shape, TimeSource, u64), [launches, ns]: [u64; 2]) {
        let sums = self.times.entry(key).or_default();
        *sums = [sums[0] + launches, sums[1].saturating_add(ns)];
    }

    fn into_totals(self) -> KernelTotals {
        let alike = |((shape, source, _), [launches, total_ns]): (_, [u64; 2])| AlikeTimes {
            shape,
            source,
            launches,
            total_ns,
        };
        KernelTotals {
            name: self.kernel.name.clone(),
            configuration: self.kernel.configuration.clone(),
            outcome: self.kernel.outcome.clone(),
            shapes: self.shapes.into_iter().collect(),
            times: self.times.into_iter().map(alike).collect(),
            untimed: self.untimed,
        }
    }
}

impl Totals {
    fn entry(&mut self, kernel: &Arc<Kernel>) -> (u32, &mut Entry) {
        let place = *self.places.entry(Arc::as_ptr(kernel) as usize).or_insert_with(|| {
            let (shapes, times) = Default::default();
            self.entries.push(Entry { kernel: kernel.clone(), shapes, times, untimed: None });
            self.entries.len() as u32 - 1
        });
        (place, &mut self.entries[place as usize])
    }

    /// Records one launch.
    pub fn add_launch(&mut self, kernel: &Arc<Kernel>, shape: Shape) {
        *self.entry(kernel).1.shapes.entry(shape).or_default() += 1;
    }

    /// Records the time of a launch, which may itself be in other totals.
    pub fn add_time(
        &mut self,
        kernel: &Arc<Kernel>,
        shape: Shape,
        timing: Result<Timing, Untimed>,
    ) {
        if self.caller.is_some_and(|caller| !caller.is_recorded()) {
            return;
        }
        let (place, entry) = self.entry(kernel);
        match timing {
            Ok(Timing { source, duration_ns, .. }) => {
                let leading =
                    duration_ns & !(u64::MAX >> 8).unbounded_shr(duration_ns.leading_zeros());
                entry.add_times((shape, source, leading), [1, duration_ns]);
            }
            Err(why) => entry.untimed = Some(why),
        }
        match timing.ok().filter(|_| report::take_timeline_room()) {
            Some(timing) => self.timeline.push(Span { kernel: place, shape, timing }),
            None => self.dropped += 1,
        }
    }

    /// Notes who made a launch that is among these, or that adds to the same counters. Call it first.
    pub fn launched_by(&mut self, caller: CallerId) {
        let own = self.caller.get_or_insert(caller);
        if own.phase != caller.phase {
            report::note(
                "Some launches outside the capture window are in the profile: they shared counters with those inside.",
            );
        } else if *own != caller {
            report::note(
                "Some launches are under no range or stack: they shared counters with those of another.",
            );
        } else {
            return;
        }
        *own = CallerId { caller: None, phase: own.phase.max(caller.phase) };
    }

    /// Whose they all are.
    pub fn caller(&self) -> CallerId {
        self.caller.unwrap_or_default()
    }

    /// Takes over the launches of `other`.
    pub fn absorb(&mut self, other: Self) {
        other.caller.into_iter().for_each(|caller| self.launched_by(caller));
        let places = Vec::from_iter(other.entries.into_iter().map(|more| {
            let (place, own) = self.entry(&more.kernel);
            more.shapes
                .into_iter()
                .for_each(|(shape, n)| *own.shapes.entry(shape).or_default() += n);
            more.times.into_iter().for_each(|(key, sums)| own.add_times(key, sums));
            own.untimed = own.untimed.or(more.untimed);
            place
        }));
        let moved = |span: Span| Span { kernel: places[span.kernel as usize], ..span };
        self.timeline.extend(other.timeline.into_iter().map(moved));
        self.dropped += other.dropped;
    }

    /// Reports the launches as skipped, since their counts are lost, and starts again from none.
    pub fn submit_skipped(&mut self, reason: &Reason) {
        for entry in &mut self.entries {
            entry.kernel = entry.kernel.without_counts(reason);
        }
        self.submit(None);
    }

    /// Reports the launches, and starts again from none. `counters` is what they added to their
    /// module's buffer. Under `--per-launch`, a lone launch gets those counts on the timeline.
    pub fn submit(&mut self, counters: Option<Counters>) {
        let CallerId { caller, phase } = self.caller();
        let Self { entries, timeline, dropped, .. } = std::mem::take(self);
        if phase == Phase::Outside || entries.is_empty() && counters.is_none() {
            return;
        }
        client::report(Report {
            counters,
            kernels: entries.into_iter().map(Entry::into_totals).collect(),
            caller: caller.cloned(),
            phase,
            timeline,
            timeline_dropped: dropped,
            ..Report::default()
        });
    }
}
