//! Sums launches by their counters, which are read and reported while no submission adds to them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bbprof_protocol::{Counters, Reason, Timing, Untimed};
use rustc_hash::FxHashMap;

use super::commands::Launch;
use super::memory::Slot;
use crate::core::report;
use crate::core::totals::{CallerId, Totals};

/// An application that keeps its device busy waits for it this often, so that little can be lost.
const LONGEST_UNREPORTED: Duration = Duration::from_secs(1);

struct Unreported {
    slot: Arc<Slot>,
    totals: Totals,
    since: Instant,
    finished: u64,
    running: u64,
    /// Why its counters cannot be trusted.
    failure: Option<Reason>,
}

#[derive(Default)]
pub(super) struct Counts {
    /// By the address of the counters.
    unreported: FxHashMap<u64, Unreported>,
    /// The counters as they were last read.
    read: FxHashMap<u64, Vec<u8>>,
    skipped: FxHashMap<CallerId, Totals>,
}

impl Counts {
    /// Whether the counters of `launch` should be reported before it adds to them.
    pub(super) fn is_due(&self, launch: &Launch, caller: CallerId) -> bool {
        let own = launch.stage.slot.as_ref().and_then(|slot| self.unreported.get(&slot.address));
        own.is_some_and(|own| {
            own.totals.caller() != caller
                || own.since.elapsed() > LONGEST_UNREPORTED
                || report::counts_next_alone()
        })
    }

    pub(super) fn begin(&mut self, launch: &Launch, caller: CallerId) {
        let Some(slot) = &launch.stage.slot else { return };
        let own = self.unreported.entry(slot.address).or_insert_with(|| Unreported {
            slot: slot.clone(),
            totals: Totals::default(),
            since: Instant::now(),
            finished: 0,
            running: 0,
            failure: None,
        });
        own.totals.launched_by(caller);
        own.running += 1;
    }

    /// For a launch that was never submitted.
    pub(super) fn cancel(&mut self, launch: &Launch) {
        let own =
            launch.stage.slot.as_ref().and_then(|slot| self.unreported.get_mut(&slot.address));
        own.into_iter().for_each(|own| own.running -= 1);
    }

    pub(super) fn end(
        &mut self,
        launch: &Launch,
        caller: CallerId,
        timing: Result<Timing, Untimed>,
        failure: Option<&Reason>,
    ) {
        let totals = match launch
            .stage
            .slot
            .as_ref()
            .and_then(|slot| self.unreported.get_mut(&slot.address))
        {
            Some(own) => {
                (own.running, own.finished) = (own.running - 1, own.finished + 1);
                own.failure = own.failure.take().or(failure.cloned());
                &mut own.totals
            }
            None => {
                let totals = self.skipped.entry(caller).or_default();
                totals.launched_by(caller);
                totals
            }
        };
        totals.add_launch(&launch.stage.kernel, launch.shape);
        totals.add_time(&launch.stage.kernel, launch.shape, timing);
    }

    /// Says whether that was all.
    pub(super) fn report(&mut self) -> bool {
        self.skipped.drain().for_each(|(_, mut totals)| totals.submit(None));
        for (address, mut own) in self.unreported.extract_if(|_, own| own.running == 0) {
            let Slot { prepared, chunk, offset, .. } = &*own.slot;
            let (now, before) = (
                chunk.read(*offset, prepared.counter_bytes),
                self.read.entry(address).or_default(),
            );
            let mut counters = Counters::between(prepared.module, before, &now);
            *before = now;
            // No invocation of a draw could count its launch.
            let words = prepared.shader.unwrap_or_default();
            let signatures = own.finished.wrapping_mul(words.signature.into());
            counters
                .words
                .extend([(words.launches, own.finished), (words.launches + 1, signatures)]);
            match own.failure {
                Some(reason) => own.totals.submit_skipped(&reason),
                None => own.totals.submit(Some(counters)),
            }
        }
        self.unreported.is_empty()
    }
}
