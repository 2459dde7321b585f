//! Collects the launches that have finished, and reports them in step with their counters.

use std::sync::Arc;

use bbprof_protocol::{Counters, ModuleKey, Outcome, Shape, SkipCode, Timing};
use rustc_hash::FxHashMap;

use super::Context;
use super::queue::{Events, Snapshot, Work};
use crate::api::cuda::counted_module::CountedModule;
use crate::api::cuda::driver::{self, Handle, Scope, Status, out};
use crate::api::cuda::sampling::{self, Sampling};
use crate::core::lock;
use crate::core::report::{self, Kernel, Totals};

/// The contents of one variable of a counted module.
pub(super) type Reading = (Handle, ModuleKey, Vec<u8>);

#[derive(Default)]
pub(super) struct Unreported {
    /// For each variable: the launches since it was last read, and what it held then.
    by_variable: FxHashMap<(Handle, ModuleKey), (Totals, Vec<u8>)>,
    skipped: Totals,
    has_estimated: bool,
    /// The context has failed or is gone.
    pub(super) is_closed: bool,
}

impl Unreported {
    pub(super) fn enter(&mut self, readings: Vec<Reading>) {
        for (counted, module, now) in readings {
            let (totals, before) = self.by_variable.entry((counted, module)).or_default();
            let bytes = report::gain(before, now);
            totals
                .submit(bytes.iter().any(|&byte| byte != 0).then_some(Counters { module, bytes }));
        }
        self.skipped.submit(None);
    }

    /// The time of a launch: as `measured`, or else as the kernel's latest.
    fn duration(&mut self, sampling: &mut Sampling, shape: &Shape, measured: Option<u64>) -> u64 {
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

/// Whether `event` has happened.
fn has_happened(event: Handle) -> Result<bool, Status> {
    // SAFETY: the event is ours.
    match unsafe { driver::cuEventQuery(event) } {
        Status::NOT_READY => Ok(false),
        status => status.check().map(|()| true),
    }
}

fn nanoseconds(from: Handle, to: Handle) -> Result<u64, Status> {
    // SAFETY: both events are ours.
    let milliseconds = out(|time| unsafe { driver::cuEventElapsedTime(time, from, to) })?;
    Ok((f64::from(milliseconds) * 1e6) as u64)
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

    fn take_finished(&self, unreported: &mut Unreported) -> Result<(), Status> {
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
            drop(queue);
            if !has_happened(end)? {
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
            match launch.work {
                Work::Kernel(function, shape) => {
                    let duration_ns =
                        unreported.duration(&mut lock(&function.sampling), &shape, measured);
                    let totals = match (&function.kernel.outcome, &function.counted) {
                        (&Outcome::Counted(module), Some(counted)) => {
                            &mut unreported
                                .by_variable
                                .entry((counted.handle, module))
                                .or_default()
                                .0
                        }
                        _ => &mut unreported.skipped,
                    };
                    let timing = Timing { queue: launch.stream_id, start_ns, duration_ns };
                    totals.add(&function.kernel, shape, Some(timing));
                }
                Work::Graph(skipped) => {
                    skipped
                        .iter()
                        .for_each(|(kernel, shape)| unreported.skipped.add(kernel, *shape, None));
                }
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
                    driver::cuMemcpyDtoHAsync_v2(host, address, bytes.len(), self.stream)
                        .check()?;
                    driver::cuStreamSynchronize(self.stream).check()?;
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
        drop(queue);
        unreported.enter(readings);
        Ok(true)
    }

    /// After a trap or a bad address nothing more can be read from a context.
    fn fail(&self, unreported: &mut Unreported, status: Status) {
        let reason = SkipCode::LaunchFailed
            .because(format!("a launch failed with {status}, and took the counts with it"));
        let mut kernels = FxHashMap::default();
        for launch in std::mem::take(&mut lock(&self.queue).launches) {
            if let Work::Kernel(function, shape) = launch.work {
                let name = &function.kernel.name;
                let kernel =
                    kernels.entry(name.clone()).or_insert_with(|| Kernel::skipped(name, &reason));
                unreported.skipped.add(kernel, shape, None);
            }
        }
        unreported.skipped.submit(None);
        unreported.is_closed = true;
        report::partial(&format!(
            "CUDA failed with {status}, so the last launches before that are missing"
        ));
    }
}
