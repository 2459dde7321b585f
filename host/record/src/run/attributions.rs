//! Sums the reports of one process by caller.

use std::collections::BTreeMap;

use bbprof_counters::{Attribution, Profile, StackFrame};
use bbprof_protocol::{Caller, Configuration, Counters, ModuleKey, Outcome, Report};

use super::kernel_totals::KernelId;
use super::stacks::StackNames;
use crate::modules::CountedModule;

#[derive(Default)]
pub(super) struct Attributions(BTreeMap<Caller, CallerTotals>);

#[derive(Default)]
struct CallerTotals {
    stack: Vec<StackFrame>,
    /// Only the words that are not zero, by their place.
    counters: BTreeMap<ModuleKey, BTreeMap<u32, u64>>,
    kernels: BTreeMap<KernelId, Seen>,
}

#[derive(Default)]
struct Seen {
    launches: u64,
    timed: u64,
    time_ns: u64,
}

impl Seen {
    fn time_of(&self, launches: u64) -> Option<u64> {
        (self.timed == launches).then_some(self.time_ns)
    }
}

fn attribution(caller: &Caller, stack: &[StackFrame], kernel: KernelId) -> Attribution {
    let mut new = Attribution::default();
    (new.kernel, new.configuration) = (kernel.name, kernel.configuration);
    (new.range, new.stack) = (caller.ranges.clone(), stack.into());
    new
}

impl Attributions {
    pub(super) fn add(&mut self, report: &mut Report) {
        let Some(caller) = report.caller.take() else { return };
        let totals = self.0.entry(caller).or_default();
        for counters in report.counters.iter() {
            let words = totals.counters.entry(counters.module).or_default();
            for &(place, gain) in &counters.words {
                let word = words.entry(place).or_default();
                *word = word.wrapping_add(gain);
            }
        }
        for kernel in &report.kernels {
            let seen = totals.kernels.entry(KernelId::of(kernel)).or_default();
            seen.launches += kernel.launches();
            for alike in &kernel.times {
                seen.timed += alike.launches;
                seen.time_ns = seen.time_ns.saturating_add(alike.total_ns);
            }
        }
    }

    /// Call this once, when all reports are in.
    pub(super) fn name_stacks(&mut self) {
        let names = StackNames::new(self.0.keys().flat_map(|caller| &caller.stack));
        let stacks = Vec::from_iter(self.0.keys().map(|caller| names.frames(&caller.stack)));
        self.0.values_mut().zip(stacks).for_each(|(totals, stack)| totals.stack = stack);
    }

    /// Moves the launches that the `profile` of one module has counted into it, with their counts.
    pub(super) fn split(
        &mut self,
        key: ModuleKey,
        module: &CountedModule,
        configuration: &Configuration,
        profile: &mut Profile,
    ) {
        // Such functions may be credited to a kernel in a part, and to none in the whole.
        if profile.kernels.iter().any(|kernel| kernel.shared.is_some()) {
            return;
        }
        for (caller, totals) in &mut self.0 {
            let Some(words) = totals.counters.remove(&key) else { continue };
            let (mut buffer, bytes) = (Vec::new(), module.prepared.counter_bytes);
            Counters { module: key, bytes, words: words.into_iter().collect() }.add_to(&mut buffer);
            for counts in module.counts(&buffer) {
                if !profile.kernels.iter().any(|whole| whole.name == counts.name) {
                    continue;
                }
                let id = KernelId {
                    outcome: Outcome::Counted(key),
                    name: counts.name.clone(),
                    configuration: configuration.clone(),
                };
                let seen = totals.kernels.remove(&id);
                let mut part = attribution(caller, &totals.stack, id);
                part.time_ns = seen.and_then(|seen| seen.time_of(counts.launches));
                (part.launches, part.counts) = (counts.launches, Some(counts));
                profile.attributions.push(part);
            }
        }
    }

    /// The launches that are left, which have no counts of their own.
    pub(super) fn into_rest(self) -> Vec<Attribution> {
        let mut rest = Vec::new();
        for (caller, totals) in self.0 {
            for (id, seen) in totals.kernels.into_iter().filter(|(_, seen)| seen.launches > 0) {
                let mut part = attribution(&caller, &totals.stack, id);
                (part.launches, part.time_ns) = (seen.launches, seen.time_of(seen.launches));
                rest.push(part);
            }
        }
        rest
    }
}
