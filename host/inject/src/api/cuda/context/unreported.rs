//! Launches that have finished, and wait for their counters to be read.

use bbprof_driver::cuda::Handle;
use bbprof_protocol::{Counters, ModuleKey, Shape};
use rustc_hash::FxHashMap;

use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::sampling::{self, Sampling};
use crate::core::report::{self, Totals};

/// The contents of one variable of a counted module.
pub(super) type Reading = (Handle, ModuleKey, Vec<u8>);

#[derive(Default)]
pub(super) struct Unreported {
    /// For each variable: the launches since it was last read, and what it held then.
    by_variable: FxHashMap<(Handle, ModuleKey), (Totals, Vec<u8>)>,
    pub(super) skipped: Totals,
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
            totals.submit(Some(gained).filter(|gained| !gained.words.is_empty()));
        }
        self.skipped.submit(None);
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
