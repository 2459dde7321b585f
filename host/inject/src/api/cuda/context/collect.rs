//! Collects the launches that have finished, and reports them in step with their counters.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bbprof_driver::cuda::{Handle, Status, out};
use bbprof_protocol::{Outcome, SkipCode, TimeSource, Timing, Untimed};
use rustc_hash::FxHashMap;

use super::queue::{Events, Launch, Snapshot};
use super::state::Context;
use super::unreported::{Reading, Unreported};
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{CUDA, Scope};
use crate::api::cuda::work::Work;
use crate::core::{lock, report, throttle};

pub(super) const POLL: Duration = Duration::from_micros(50);
/// How long kernels get to finish when the application ends or lets go without waiting for them.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Whether `event` has happened.
fn has_happened(event: Handle) -> Result<bool, Status> {
    // SAFETY: the event is ours.
    match unsafe { CUDA.cuEventQuery(event) } {
        Status::NOT_READY => Ok(false),
        status => status.check().map(|()| true),
    }
}

fn nanoseconds(from: Handle, to: Handle) -> Result<u64, Status> {
    // SAFETY: both events are ours.
    let milliseconds = out(|time| unsafe { CUDA.cuEventElapsedTime(time, from, to) })?;
    Ok((f64::from(milliseconds) * 1e6) as u64)
}

/// The time of `launch`, whose events lie `measured` apart if it has two.
fn timing(
    launch: &Launch,
    work: &Work,
    measured: Option<u64>,
    start_ns: u64,
) -> Result<Timing, Untimed> {
    /// The host's delay may be this small a part of a time.
    const TOLERANCE: u32 = 20;
    let (sampling, shape) = work.sampling();
    let mut sampling = lock(sampling);
    let trusted = measured.filter(|&ns| launch.delay * TOLERANCE <= Duration::from_nanos(ns));
    let (source, duration_ns) = match trusted.inspect(|&ns| sampling.measured(&shape, ns)) {
        Some(ns) => (TimeSource::CudaEvents, ns),
        None => (TimeSource::Estimate, sampling.estimate(&shape).ok_or(Untimed::SlowCall)?),
    };
    // The host's delay comes before the kernel.
    let start_ns = start_ns + measured.unwrap_or(0).saturating_sub(duration_ns);
    Ok(Timing { source, queue: launch.stream_id, start_ns, duration_ns })
}

/// Adds up a launch that has finished.
fn take_in(unreported: &mut Unreported, launch: &Launch, measured: Option<u64>, start_ns: u64) {
    if let Some(handover) = &launch.handover {
        // SAFETY: the copies came before the launch, and only whoever holds `unreported` clears.
        unsafe { handover.readings() }.for_each(|reading| unreported.hand_over(reading));
    }
    let Some(work) = &launch.work else { return };
    let timing = launch.needs_time.then(|| timing(launch, work, measured, start_ns));
    match work {
        Work::Kernel(function, shape) => {
            let totals = match (&function.kernel.outcome, &function.counted) {
                (&Outcome::Counted(module), Some(counted)) => {
                    unreported.totals(counted.handle, module)
                }
                _ => unreported.skipped(launch.caller),
            };
            totals.launched_by(launch.caller);
            totals.add_launch(&function.kernel, *shape);
            timing.into_iter().for_each(|timing| totals.add_time(&function.kernel, *shape, timing));
        }
        Work::Graph(graph) => {
            unreported.graph_callers.insert(launch.caller);
            let totals = unreported.skipped(launch.caller);
            // The counted ones record their own launches.
            let skipped =
                work.kernels().filter(|(kernel, _)| matches!(kernel.outcome, Outcome::Skipped(_)));
            skipped.for_each(|(kernel, shape)| totals.add_launch(kernel, shape));
            timing.into_iter().for_each(|timing| graph.add_time(totals, timing));
        }
    }
}

impl Context {
    /// Takes in what has finished, and then does `more`.
    pub(super) fn collect(&self, more: impl FnOnce(&Self, &mut Unreported) -> Result<(), Status>) {
        let mut unreported = lock(&self.unreported);
        if unreported.is_closed {
            return;
        }
        let _scope = Scope::enter(self.handle);
        if let Err(status) =
            self.take_finished(&mut unreported).and_then(|()| more(self, &mut unreported))
        {
            self.fail(&mut unreported, status);
        }
    }

    /// How many launches are known to have finished. One question answers for a run on one stream,
    /// and each holds the driver's lock against the threads that launch.
    fn finished_so_far(&self) -> u64 {
        let queue = lock(&self.queue);
        let (collected, stream) =
            (queue.collected, queue.launches.front().map(|own| own.stream_id));
        let run = queue.launches.iter().take_while(|own| Some(own.stream_id) == stream);
        let ends = Vec::from_iter(run.map_while(|own| Some(own.events.ok()?.end)));
        drop(queue);
        collected + ends.partition_point(|&end| has_happened(end) == Ok(true)) as u64
    }

    fn take_finished(&self, unreported: &mut Unreported) -> Result<(), Status> {
        let finished = self.finished_so_far();
        loop {
            let queue = lock(&self.queue);
            if let Some(snapshot) = queue.snapshot.as_ref().filter(|s| s.after == queue.collected) {
                let event = snapshot.event;
                drop(queue);
                if !has_happened(event)? {
                    return Ok(());
                }
                self.take_snapshot_in(unreported);
                continue;
            }
            let Some(first) = queue.launches.front() else { return Ok(()) };
            let events @ Events { start, end } = first.events?;
            let is_known = queue.collected < finished;
            drop(queue);
            if !is_known && !has_happened(end)? {
                return Ok(());
            }
            let measured = start.map(|start| nanoseconds(start, end)).transpose()?;
            let start_ns = start
                .filter(|_| report::timeline_has_room())
                .map_or(0, |start| self.origin.1 + nanoseconds(self.origin.0, start).unwrap_or(0));
            let mut queue = lock(&self.queue);
            let Some(launch) = queue.launches.pop_front() else { return Ok(()) };
            queue.collected += 1;
            queue.free(events);
            drop(queue);
            take_in(unreported, &launch, measured, start_ns);
            if let Some(area) = &launch.area {
                // SAFETY: only whoever holds `unreported` reports.
                unsafe { area.report(self.stream, launch.caller) }?;
                lock(&self.queue).areas.take_back(area);
            }
        }
    }

    fn take_snapshot_in(&self, unreported: &mut Unreported) {
        let mut queue = lock(&self.queue);
        let Some(Snapshot { event, counted_modules, copies, is_spoiled, .. }) =
            queue.snapshot.take()
        else {
            return;
        };
        queue.free(Events { start: None, end: event });
        if is_spoiled {
            return queue.put_back(counted_modules);
        }
        let variables =
            counted_modules.iter().flat_map(|s| s.variables.iter().map(move |v| (s.handle, v)));
        let readings = variables.zip(copies).filter_map(|((counted, variable), copy)| {
            // SAFETY: the copy has ended, and no other starts while the queue is locked.
            let bytes = unsafe { std::slice::from_raw_parts(copy? as *const u8, variable.bytes) };
            Some((counted, variable.module, bytes.to_vec()))
        });
        let readings = readings.collect();
        drop(queue);
        unreported.enter(readings);
    }

    /// Copies the counters of `counted_modules` at once.
    pub(super) fn read(
        &self,
        counted_modules: &[Arc<CountedModule>],
    ) -> Result<Vec<Reading>, Status> {
        let mut readings = Vec::new();
        for counted in counted_modules {
            for variable in &counted.variables {
                let Some(address) = counted.address(variable)? else { continue };
                let mut bytes = vec![0; variable.bytes];
                // SAFETY: the vector is as large as the variable, and the copy ends here.
                unsafe {
                    let host = bytes.as_mut_ptr() as usize;
                    CUDA.cuMemcpyDtoHAsync_v2(host, address, bytes.len(), self.stream).check()?;
                    CUDA.cuStreamSynchronize(self.stream).check()?;
                }
                readings.push((counted.handle, variable.module, bytes));
            }
        }
        Ok(readings)
    }

    /// Reports all counts if no launch is in flight, and says whether it did. Otherwise the next
    /// launch is to take a snapshot.
    pub(super) fn read_if_idle(&self, unreported: &mut Unreported) -> Result<bool, Status> {
        let mut queue = lock(&self.queue);
        queue.snapshot_is_due = true;
        if !queue.is_idle() {
            return Ok(false);
        }
        queue.snapshot_is_due = false;
        let (issued, counted_modules) = (queue.issued(), queue.take_changed(self.handle));
        drop(queue);
        let readings = self.read(&counted_modules)?;
        let mut queue = lock(&self.queue);
        if !queue.is_idle() || queue.issued() != issued {
            queue.put_back(counted_modules);
            queue.snapshot_is_due = true;
            return Ok(false);
        }
        queue.owners.clear();
        let _until_entered = queue.unreported.take();
        drop(queue);
        unreported.enter(readings);
        Ok(true)
    }

    pub(super) fn has_collected(&self, launches: u64) -> bool {
        lock(&self.unreported).is_closed || lock(&self.queue).collected >= launches
    }

    /// Reads the counts if no launch is in flight, and says whether nothing is left to read.
    fn try_to_settle(&self) -> bool {
        let mut is_settled = true;
        self.collect(|context, unreported| {
            is_settled = context.read_if_idle(unreported)?;
            Ok(())
        });
        is_settled
    }

    /// Waits until no launch is in flight, and reads the counts. Says whether that was in time.
    pub(super) fn settle(&self) -> bool {
        let start = Instant::now();
        while !self.try_to_settle() {
            if start.elapsed() > TIMEOUT {
                return false;
            }
            std::thread::sleep(POLL);
        }
        true
    }

    /// Reads the counts of the last launch before the next adds to them.
    pub(in crate::api::cuda) fn wait_for_last_launch(&self) {
        let finished = || (!self.try_to_settle()).then(|| lock(&self.queue).collected);
        if !self.throttle.wait(throttle::TIMEOUT, finished) {
            report::note(
                "Some launches have no counts of their own: an earlier one did not finish, and may \
                 have been waiting for the application. The totals include them.",
            );
        }
    }

    /// After a trap or a bad address nothing more can be read from a context.
    fn fail(&self, unreported: &mut Unreported, status: Status) {
        let status = CUDA.explain(status);
        let reason = SkipCode::LaunchFailed
            .because(format!("a launch failed with {status}, and took the counts with it"));
        let mut kernels = FxHashMap::default();
        for launch in std::mem::take(&mut lock(&self.queue).launches) {
            if let Some(Work::Kernel(function, shape)) = launch.work {
                let name = &function.kernel.name;
                let kernel = kernels
                    .entry(name.clone())
                    .or_insert_with(|| function.kernel.without_counts(&reason));
                let totals = unreported.skipped(launch.caller);
                totals.add_launch(kernel, shape);
                totals.add_time(kernel, shape, Err(Untimed::Failed));
            }
        }
        unreported.submit_settled();
        unreported.is_closed = true;
        report::partial(&format!(
            "CUDA failed with {status}, so the last launches before that are missing"
        ));
    }
}
