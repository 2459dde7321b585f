//! Launches that have finished, and wait for their counters to be read.

use bbprof_driver::cuda::Handle;
use bbprof_protocol::{Counters, ModuleKey, Shape};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::sampling::{self, Sampling};
use crate::core::report::{self, CallerId, Totals};

/// The contents of one variable of a counted module.
pub(super) type Reading = (Handle, ModuleKey, Vec<u8>);

#[derive(Default)]
pub(super) struct Unreported {
    /// For each variable: the launches since it was last read, and what it held then.
    by_variable: FxHashMap<(Handle, ModuleKey), (Totals, Vec<u8>)>,
    skipped: FxHashMap<CallerId, Totals>,
    /// Who has launched graphs, which may have added to any variable.
    pub(super) graph_callers: FxHashSet<CallerId>,
    has_estimated: bool,
    /// The context has failed or is gone.
    pub(super) is_closed: bool,
}

impl Unreported {
    pub(super) fn enter(&mut self, readings: Vec<Reading>) {
        for (counted, module, now) in readings {
            let (totals, before) = self.by_variable.entry((counted, module)).or_default();
            let gained = Counters::between(module, before, &now);
            *before = now;
            self.graph_callers.iter().for_each(|&caller| totals.launched_by(caller));
            totals.submit(Some(gained).filter(|gained| !gained.words.is_empty()));
        }
        self.graph_callers.clear();
        self.submit_skipped();
    }

    pub(super) fn submit_skipped(&mut self) {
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

    /// The time of a launch: as `measured`, or else as the kernel's latest.
    pub(super) fn duration(
        &mut self,
        sampling: &mut Sampling,
        shape: &Shape,
        measured: Option<u64>,
    ) -> u64 {
        match measured {
            Some(duration_ns) => sampling.measured(shape, duration_ns),
            None if !std::mem::replace(&mut self.has_estimated, true) => {
                report::note(sampling::NOTE)
            }
            None => {}
        }
        measured.unwrap_or(sampling.latest_ns)
    }

    /// The driver may give the handle of `counted` to another, whose counters start from zero.
    pub(super) fn close(&mut self, counted: &CountedModule) {
        self.by_variable.retain(|&(handle, _), _| handle != counted.handle);
    }
}
