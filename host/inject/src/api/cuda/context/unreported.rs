//! Launches that have finished, and wait for their counters to be read.

use bbprof_driver::cuda::Handle;
use bbprof_protocol::{Counters, ModuleKey};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::cuda::counted_module::CountedModule;
use crate::core::totals::{CallerId, Totals};

/// The contents of one variable of a counted module.
pub(super) type Reading<Bytes = Vec<u8>> = (Handle, ModuleKey, Bytes);

/// A caller's launches, the words that they added to, and the size of the buffer.
type Share = (Totals, FxHashMap<u32, u64>, u64);

#[derive(Default)]
pub(super) struct Unreported {
    /// For each variable: the launches since it was last read, and what it held then.
    by_variable: FxHashMap<(Handle, ModuleKey), (Totals, Vec<u8>)>,
    /// What callers had added to a module when another took it over.
    handed_over: FxHashMap<(ModuleKey, CallerId), Share>,
    skipped: FxHashMap<CallerId, Totals>,
    /// Who has launched graphs, which may have added to any variable.
    pub(super) graph_callers: FxHashSet<CallerId>,
    /// The context has failed or is gone.
    pub(super) is_closed: bool,
}

impl Unreported {
    /// The launches that a reading ends, and what they added.
    fn close_off(&mut self, (counted, module, now): Reading<&[u8]>) -> (Totals, Counters) {
        let (totals, before) = self.by_variable.entry((counted, module)).or_default();
        let gained = Counters::between(module, before, now);
        now.clone_into(before);
        self.graph_callers.iter().for_each(|&caller| totals.launched_by(caller));
        (std::mem::take(totals), gained)
    }

    /// Reports the `readings` of all modules that have changed.
    pub(super) fn enter(&mut self, readings: Vec<Reading>) {
        self.enter_some(readings);
        self.graph_callers.clear();
    }

    /// The same for some of them, so that graphs may still have added to others.
    pub(super) fn enter_some(&mut self, readings: Vec<Reading>) {
        for (counted, module, now) in readings {
            let (mut totals, gained) = self.close_off((counted, module, &now));
            totals.submit(Some(gained).filter(|gained| !gained.words.is_empty()));
        }
        self.submit_settled();
    }

    /// Keeps what a module held before another caller launched in it, for the next report.
    pub(super) fn hand_over(&mut self, reading: Reading<&[u8]>) {
        let (launches, gained) = self.close_off(reading);
        let (totals, words, bytes) =
            self.handed_over.entry((gained.module, launches.caller())).or_default();
        totals.absorb(launches);
        *bytes = gained.bytes;
        for (place, gain) in gained.words {
            let word = words.entry(place).or_default();
            *word = word.wrapping_add(gain);
        }
    }

    /// Reports the launches that wait for no reading.
    pub(super) fn submit_settled(&mut self) {
        for ((module, _), (mut totals, words, bytes)) in self.handed_over.drain() {
            totals.submit((!words.is_empty()).then(|| Counters {
                module,
                bytes,
                words: words.into_iter().collect(),
            }));
        }
        self.skipped.drain().for_each(|(_, mut totals)| totals.submit(None));
    }

    /// The launches of `caller` that have no counts.
    pub(super) fn skipped(&mut self, caller: CallerId) -> &mut Totals {
        let totals = self.skipped.entry(caller).or_default();
        totals.launched_by(caller);
        totals
    }

    /// The launches that have added to one variable of `counted` since it was last read.
    pub(super) fn totals(&mut self, counted: Handle, module: ModuleKey) -> &mut Totals {
        &mut self.by_variable.entry((counted, module)).or_default().0
    }

    /// The driver may give the handle of `counted` to another, whose counters start from zero.
    pub(super) fn close(&mut self, counted: &CountedModule) {
        self.by_variable.retain(|&(handle, _), _| handle != counted.handle);
    }
}
