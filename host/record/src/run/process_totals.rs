//! Sums the reports of one process, and makes a profile of them.

use std::collections::BTreeMap;

use bbprof_counters::{KernelProfile, Launch, Profile, Size, Skipped, limits};
use bbprof_protocol::{Counters, ModuleKey, Outcome, Reason, Report, Shape, SkipCode};

use super::options::RunOptions;
use crate::modules::Modules;
use crate::reasons::{self, no_counts};

const STRAY: &str = "its counters do not add up: a kernel wrote outside its buffers, or did \
    something else that is undefined";

#[derive(Clone, Copy)]
pub(super) enum End {
    /// With a goodbye.
    Orderly,
    Abrupt,
}

pub(super) struct ProcessTotals {
    process: u32,
    per_launch: bool,
    end: Option<End>,
    counters: BTreeMap<ModuleKey, Vec<u8>>,
    kernels: BTreeMap<(Outcome, String), KernelTotals>,
    /// The launches that were reported alone, each with its counts.
    singles: BTreeMap<ModuleKey, Vec<Launch>>,
    /// All that needs no decoding.
    rest: Profile,
}

struct KernelTotals {
    launches: u64,
    time_ns: Option<u64>,
    shapes: BTreeMap<Shape, u64>,
}

impl KernelTotals {
    fn sizes(&self) -> Vec<Size> {
        let size = |(&Shape { global, local }, &launches)| Size { global, local, launches };
        self.shapes.iter().map(size).collect()
    }

    fn skipped(&self, name: &str, reason: &Reason) -> Skipped {
        let mut skipped = reasons::skipped(name, self.launches, reason);
        (skipped.time_ns, skipped.sizes) = (self.time_ns, self.sizes());
        skipped
    }
}

impl ProcessTotals {
    pub(super) fn new(process: u32, per_launch: bool) -> Self {
        let (counters, kernels, singles, rest) = Default::default();
        Self { process, per_launch, end: None, counters, kernels, singles, rest }
    }

    pub(super) fn is_open(&self) -> bool {
        self.end.is_none()
    }

    pub(super) fn end(&mut self, end: End) {
        self.end.get_or_insert(end);
    }

    pub(super) fn add(&mut self, report: Report, modules: &Modules) {
        let mut more = Profile::default();
        (more.devices, more.notes, more.partial) = (report.devices, report.notes, report.partial);
        (more.transfers.to_device, more.transfers.to_host) = (report.to_device, report.to_host);
        more.timeline_dropped = report.timeline_dropped;
        for span in report.timeline {
            let Some(kernel) = report.kernels.get(span.kernel as usize) else { continue };
            let mut launch = Launch::default();
            (launch.kernel, launch.process) = (kernel.name.clone(), self.process);
            (launch.global, launch.local) = (span.shape.global, span.shape.local);
            (launch.start_ns, launch.duration_ns) = (span.timing.start_ns, span.timing.duration_ns);
            launch.queue = span.timing.queue;
            more.timeline.push(launch);
        }
        if let Some(counters) = report.counters {
            counters.add_to(self.counters.entry(counters.module).or_default());
            if self.per_launch
                && matches!(&report.kernels[..], [only] if only.launches == 1)
                && let Some(mut launch) = more.timeline.pop()
            {
                launch.counts = counts_of(&launch.kernel, &counters, modules);
                self.singles.entry(counters.module).or_default().push(launch);
            }
        }
        for kernel in report.kernels {
            let none = || KernelTotals { launches: 0, time_ns: Some(0), shapes: BTreeMap::new() };
            let totals = self.kernels.entry((kernel.outcome, kernel.name)).or_insert_with(none);
            totals.launches += kernel.launches;
            totals.time_ns = totals.time_ns.zip(kernel.time_ns).map(|(own, more)| own + more);
            for (shape, launches) in kernel.shapes {
                if totals.shapes.len() < limits::KERNEL_SIZES || totals.shapes.contains_key(&shape)
                {
                    *totals.shapes.entry(shape).or_default() += launches;
                }
            }
        }
        self.rest.merge(more);
    }

    pub(super) fn into_profile(mut self, modules: &Modules, options: &RunOptions) -> Profile {
        let mut profile = std::mem::take(&mut self.rest);
        for (module, bytes) in std::mem::take(&mut self.counters) {
            profile.merge(self.decode(module, &bytes, modules, options));
        }
        let mut uncounted = Profile::default();
        for ((outcome, name), totals) in &self.kernels {
            uncounted.skipped.push(match outcome {
                Outcome::Skipped(reason) => totals.skipped(name, reason),
                Outcome::Counted(key) => totals.skipped(
                    name,
                    &SkipCode::NoCounts
                        .because(no_counts(modules.get(*key).map(|module| module.loaded_as()))),
                ),
            });
        }
        profile.merge(uncounted);
        let how = match self.end {
            Some(End::Orderly) => return profile,
            Some(End::Abrupt) => "crashed, was killed, or called _exit or exec",
            None => "was still running when the command ended",
        };
        profile.partial =
            Some(format!("process {} {how}, so its last launches may be missing", self.process));
        profile
    }

    /// The profile of one module. Takes the totals of the kernels that ran in it.
    fn decode(
        &mut self,
        key: ModuleKey,
        bytes: &[u8],
        modules: &Modules,
        options: &RunOptions,
    ) -> Profile {
        let singles = self.singles.remove(&key).unwrap_or_default();
        let outcome = Outcome::Counted(key);
        let Some(mut profile) = modules.get(key).and_then(|module| module.decode(bytes)) else {
            let mut profile = Profile::default();
            self.kernels.retain(|(own, name), totals| {
                profile.skipped.extend(
                    (*own == outcome)
                        .then(|| totals.skipped(name, &SkipCode::FailedCheck.because(STRAY))),
                );
                *own != outcome
            });
            profile.timeline.extend(singles.into_iter().map(|mut launch| {
                launch.counts = None;
                launch
            }));
            return profile;
        };
        // A module may have to run with counters as a whole, though only a part of it is wanted.
        profile.kernels.retain(|kernel| {
            let wanted = options.wants([kernel.name.as_str()].into_iter());
            let unwanted = wanted.err().filter(|_| kernel.shared.is_none());
            let skipped =
                unwanted.iter().map(|why| reasons::skipped(&kernel.name, kernel.launches, why));
            profile.skipped.extend(skipped);
            unwanted.is_none()
        });
        let mut seen = |name: &str, launches: u64| {
            let totals = self.kernels.remove(&(outcome.clone(), name.into()));
            // The time of some launches must not pass for that of all.
            totals.map_or((None, Vec::new()), |totals| {
                (totals.time_ns.filter(|_| totals.launches == launches), totals.sizes())
            })
        };
        for kernel in &mut profile.kernels {
            (kernel.time_ns, kernel.sizes) = seen(&kernel.name, kernel.launches);
        }
        for kernel in &mut profile.skipped {
            (kernel.time_ns, kernel.sizes) = seen(&kernel.name, kernel.launches);
        }
        for mut launch in singles {
            let is_counted = profile.kernels.iter().any(|kernel| kernel.name == launch.kernel);
            launch.counts = launch.counts.filter(|_| is_counted);
            profile.timeline.push(launch);
        }
        profile
    }
}

/// The counts of a launch of `kernel`, which alone has made `counters`.
fn counts_of(kernel: &str, counters: &Counters, modules: &Modules) -> Option<KernelProfile> {
    let mut buffer = Vec::new();
    counters.add_to(&mut buffer);
    let mut kernels = modules.get(counters.module)?.counts(&buffer);
    let mut own = kernels.extract_if(.., |own| own.name == kernel).next()?;
    // The launch ran alone, so the shared functions ran for it.
    for mut shared in kernels.into_iter().filter(|other| other.shared.is_some()) {
        shared.shared = None;
        own.add(shared);
    }
    Some(own)
}
