//! The launches of a context that have not been collected, in the order that they were made.
//!
//! Counters may be read only with no launch in flight. While one stream has all the work, a copy
//! on that stream is such a read, and delays nothing: that is a snapshot.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bbprof_driver::cuda::{Handle, Status, out};
use rustc_hash::FxHashMap;

use super::areas::{Areas, Lent};
use super::handover::{Handover, Owners};
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{CUDA, Scope};
use crate::api::cuda::units;
use crate::api::cuda::work::Work;
use crate::core::in_flight::Mark;
use crate::core::totals::CallerId;

pub(super) struct Launch {
    /// Unless the driver refused it.
    pub(super) work: Option<Work>,
    /// What was copied right before it.
    pub(super) handover: Option<Handover>,
    /// Where it records its addresses.
    pub(super) area: Option<Lent>,
    /// Whether its time is to come from its events, or from those of launches like it.
    pub(super) needs_time: bool,
    /// How long the host may have kept the device waiting between its events.
    pub(super) delay: Duration,
    pub(super) caller: CallerId,
    pub(super) stream: Handle,
    pub(super) stream_id: u64,
    pub(super) events: Result<Events, Status>,
    pub(super) _mark: Option<Mark>,
}

/// What is recorded around a launch. Only one that is timed has a start.
#[derive(Clone, Copy)]
pub(super) struct Events {
    pub(super) start: Option<Handle>,
    pub(super) end: Handle,
}

/// Copies of counters that are on their way to pinned memory.
pub(super) struct Snapshot {
    /// How many launches come before it.
    pub(super) after: u64,
    pub(super) stream_id: u64,
    pub(super) event: Handle,
    pub(super) counted_modules: Vec<Arc<CountedModule>>,
    /// For each variable of each counted module, where its copy is.
    pub(super) copies: Vec<Option<usize>>,
    /// A launch on another stream may have overlapped it.
    pub(super) is_spoiled: bool,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) launches: VecDeque<Launch>,
    /// How many have been taken from the front of `launches`.
    pub(super) collected: u64,
    /// Launches that are being made, and are not in `launches` yet.
    pub(super) underway: usize,
    /// Events that are free: those that keep no time, and those that do.
    spare_events: [Vec<Handle>; 2],
    /// The counted modules whose counters may have changed since they were read.
    pub(super) changed: FxHashMap<Handle, Arc<CountedModule>>,
    pub(super) graph_ran: bool,
    pub(super) owners: Owners,
    pub(super) areas: Areas,
    /// The stream of the last launch with an area, and how many launches that makes.
    pub(super) last_traced: (u64, u64),
    pub(super) snapshot_is_due: bool,
    pub(super) snapshot: Option<Snapshot>,
    /// Held until all that was launched has been reported.
    pub(super) unreported: Option<Mark>,
    /// Where snapshots go, and its size.
    pinned: (usize, usize),
}

impl Queue {
    pub(super) fn issued(&self) -> u64 {
        self.collected + self.launches.len() as u64
    }

    pub(super) fn is_idle(&self) -> bool {
        self.launches.is_empty() && self.underway == 0 && self.snapshot.is_none()
    }

    /// Whether a launch on this stream could overlap one on another, of which either has an area.
    pub(super) fn would_share_area(&self, stream_id: u64, is_traced: bool) -> bool {
        match is_traced {
            true => self.underway > 0 || self.launches.iter().any(|one| one.stream_id != stream_id),
            false => self.last_traced.0 != stream_id && self.last_traced.1 > self.collected,
        }
    }

    pub(super) fn take_changed(&mut self, context: Handle) -> Vec<Arc<CountedModule>> {
        if std::mem::take(&mut self.graph_ran) {
            self.put_back(units::counted_modules(context));
        }
        self.changed.drain().map(|(_, counted)| counted).collect()
    }

    pub(super) fn put_back(&mut self, counted_modules: Vec<Arc<CountedModule>>) {
        self.changed.extend(counted_modules.into_iter().map(|counted| (counted.handle, counted)));
    }

    /// Keeps `counted` out of later snapshots. If it may have unread counts, says how many launches
    /// must be collected before they can be read.
    pub(super) fn withdraw(&mut self, counted: &CountedModule) -> Option<u64> {
        let has_changed = self.changed.remove(&counted.handle).is_some();
        (has_changed || self.graph_ran || self.snapshot.is_some()).then(|| self.issued())
    }

    fn event(&mut self, context: Handle, is_timed: bool) -> Result<Handle, Status> {
        const DISABLE_TIMING: u32 = 2;
        self.spare_events[usize::from(is_timed)].pop().map(Ok).unwrap_or_else(|| {
            let (_scope, flags) =
                (Scope::enter(context), if is_timed { 0 } else { DISABLE_TIMING });
            // SAFETY: it only writes its result.
            out(|event| unsafe { CUDA.cuEventCreate(event, flags) })
        })
    }

    pub(super) fn events(&mut self, context: Handle, is_timed: bool) -> Result<Events, Status> {
        let start = is_timed.then(|| self.event(context, true)).transpose()?;
        Ok(Events { start, end: self.event(context, is_timed)? })
    }

    pub(super) fn free(&mut self, Events { start, end }: Events) {
        self.spare_events[usize::from(start.is_some())].extend(start.into_iter().chain([end]));
    }

    /// Puts copies of the changed counters on `stream`, which has all the launches in flight.
    pub(super) fn take_snapshot(
        &mut self,
        context: Handle,
        stream: Handle,
        stream_id: u64,
    ) -> Result<(), Status> {
        let (_scope, event) = (Scope::enter(context), self.event(context, false)?);
        let (after, counted_modules) = (self.issued(), self.take_changed(context));
        let variables =
            || counted_modules.iter().flat_map(|s| s.variables.iter().map(move |v| (s, v)));
        let bytes: usize = variables().map(|(_, variable)| variable.bytes).sum();
        let mut copies = Vec::new();
        // SAFETY: the pinned memory has room for every copy, and is not used again until they end.
        let mut copy_all = || unsafe {
            if bytes > self.pinned.1 {
                // The smaller one is left, since freeing it would wait for the whole device.
                let size = bytes.next_power_of_two();
                self.pinned = (out(|address| CUDA.cuMemAllocHost_v2(address, size))?, size);
            }
            let mut place = self.pinned.0;
            for (counted, variable) in variables() {
                let address = counted.address(variable)?;
                if let Some(address) = address {
                    CUDA.cuMemcpyDtoHAsync_v2(place, address, variable.bytes, stream).check()?;
                }
                copies.push(address.map(|_| place));
                place += variable.bytes;
            }
            Ok(())
        };
        let is_spoiled = Result::<(), Status>::is_err(&copy_all());
        self.snapshot =
            Some(Snapshot { after, stream_id, event, counted_modules, copies, is_spoiled });
        // SAFETY: the event and the stream belong to this context.
        unsafe { CUDA.cuEventRecord(event, stream) }.check()
    }
}
