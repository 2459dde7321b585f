//! The launches of a context that have not been collected, in the order that they were made.
//!
//! Counters may be read only with no launch in flight. While one stream has all the work, a copy
//! on that stream is such a read, and delays nothing: that is a snapshot.

use std::collections::VecDeque;
use std::sync::Arc;

use bbprof_protocol::Shape;
use rustc_hash::FxHashMap;

use super::Context;
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{self, Handle, Scope, Status, out};
use crate::api::cuda::graphs::Skipped;
use crate::api::cuda::units::{self, Function};
use crate::core::{client, collector, lock, report};

/// The collector is woken after this many launches, so that events are used again soon.
const BATCH: u64 = 512;

pub(in crate::api::cuda) enum Work {
    Kernel(Arc<Function>, Shape),
    /// A graph can run any module's kernels.
    Graph(Skipped),
}

pub(in crate::api::cuda) struct Launch {
    pub(super) work: Work,
    stream: Handle,
    /// Unlike the handle, this differs between the default streams of two threads.
    pub(super) stream_id: u64,
    pub(super) events: Result<Events, Status>,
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
    stream_id: u64,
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
    underway: usize,
    /// Events that are free: those that keep no time, and those that do.
    spare_events: [Vec<Handle>; 2],
    /// The counted modules whose counters may have changed since they were read.
    changed: FxHashMap<Handle, Arc<CountedModule>>,
    graph_ran: bool,
    pub(super) snapshot_is_due: bool,
    pub(super) snapshot: Option<Snapshot>,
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
            out(|event| unsafe { driver::cuEventCreate(event, flags) })
        })
    }

    fn events(&mut self, context: Handle, is_timed: bool) -> Result<Events, Status> {
        let start = is_timed.then(|| self.event(context, true)).transpose()?;
        Ok(Events { start, end: self.event(context, is_timed)? })
    }

    pub(super) fn free(&mut self, Events { start, end }: Events) {
        self.spare_events[usize::from(start.is_some())].extend(start.into_iter().chain([end]));
    }

    /// Puts copies of the changed counters on `stream`, which has all the launches in flight.
    fn take_snapshot(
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
                self.pinned = (out(|address| driver::cuMemAllocHost_v2(address, size))?, size);
            }
            let mut place = self.pinned.0;
            for (counted, variable) in variables() {
                let address = counted.address(variable)?;
                if let Some(address) = address {
                    driver::cuMemcpyDtoHAsync_v2(place, address, variable.bytes, stream).check()?;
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
        unsafe { driver::cuEventRecord(event, stream) }.check()
    }
}

fn id_of(stream: Handle) -> u64 {
    // SAFETY: it takes no arguments.
    let thread = || unsafe { libc::pthread_self() } as u64;
    if stream == Handle::PER_THREAD_STREAM { thread() } else { stream.0 as u64 }
}

impl Context {
    /// Call this right before `work` is put on `stream`, and then [`end`](Self::end).
    pub(in crate::api::cuda) fn begin(&self, stream: Handle, work: Work) -> Launch {
        let (mut queue, stream_id) = (lock(&self.queue), id_of(stream));
        if std::mem::take(&mut queue.snapshot_is_due)
            && queue.underway == 0
            && queue.snapshot.is_none()
            && queue.launches.iter().all(|launch| launch.stream_id == stream_id)
        {
            // A context that has failed shows it again when its launches are collected.
            let _ = queue.take_snapshot(self.handle, stream, stream_id);
        }
        if let Some(snapshot) =
            queue.snapshot.as_mut().filter(|s| s.stream_id != stream_id && !s.is_spoiled)
        {
            let _scope = Scope::enter(self.handle);
            // SAFETY: the event is ours.
            snapshot.is_spoiled =
                unsafe { driver::cuEventQuery(snapshot.event) } != Status::SUCCESS;
        }
        let is_timed = match &work {
            Work::Kernel(function, shape) => {
                if let Some(counted) = &function.counted {
                    queue.changed.entry(counted.handle).or_insert_with(|| counted.clone());
                }
                report::timeline_has_room()
                    || client::settings().time_only
                    || !lock(&function.sampling).skips(shape)
            }
            Work::Graph(_) => {
                queue.graph_ran = true;
                false
            }
        };
        queue.underway += 1;
        let mut events = queue.events(self.handle, is_timed);
        drop(queue);
        if let Ok(Events { start: Some(start), .. }) = events {
            // SAFETY: the event and the stream belong to this context.
            events = unsafe { driver::cuEventRecord(start, stream) }.check().and(events);
        }
        Launch { work, stream, stream_id, events }
    }

    pub(in crate::api::cuda) fn end(&self, mut launch: Launch, was_accepted: bool) {
        if let (Ok(Events { end, .. }), true) = (launch.events, was_accepted) {
            // SAFETY: as in `begin`.
            launch.events =
                unsafe { driver::cuEventRecord(end, launch.stream) }.check().and(launch.events);
        }
        let mut queue = lock(&self.queue);
        queue.underway -= 1;
        if !was_accepted {
            return launch.events.into_iter().for_each(|events| queue.free(events));
        }
        queue.launches.push_back(launch);
        if queue.issued().is_multiple_of(BATCH) {
            collector::wake();
        }
    }
}
