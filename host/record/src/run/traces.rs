//! Reads the addresses that a process reports, beside the application.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use bbprof_counters::trace::Samples;
use bbprof_protocol::{ModuleKey, Trace};

use crate::modules::CountedModule;

/// With more being read, the process waits.
const MOST_PENDING: usize = 16;

#[derive(Default)]
pub(super) struct Traces {
    /// They are summed in the order that they came, so that rounding is the same in every run.
    pending: VecDeque<(ModuleKey, JoinHandle<Option<Samples>>)>,
    read: BTreeMap<ModuleKey, Samples>,
}

impl Traces {
    pub(super) fn add(&mut self, trace: Trace, module: Arc<CountedModule>) {
        let key = trace.module;
        let read = move || {
            let map = module.map()?;
            Some(Samples::read(&map.listing, map.trace()?, &trace.into_area()))
        };
        self.pending.extend(thread::Builder::new().spawn(read).map(|thread| (key, thread)));
        self.wait_until(MOST_PENDING);
    }

    pub(super) fn take(&mut self, module: ModuleKey) -> Samples {
        self.wait_until(0);
        self.read.remove(&module).unwrap_or_default()
    }

    fn wait_until(&mut self, pending: usize) {
        for (module, thread) in self.pending.drain(..self.pending.len().saturating_sub(pending)) {
            self.read
                .entry(module)
                .or_default()
                .add(&thread.join().ok().flatten().unwrap_or_default());
        }
    }
}
