//! Sums the reports of one process, and makes a profile of them.

use std::collections::BTreeMap;

use bbprof_counters::{KernelProfile, Launch, Profile, RangeSpan, Trials};
use bbprof_protocol::in_flight::Activity;
use bbprof_protocol::{Counters, KernelKey, ModuleKey, Outcome, Phase, Report, SkipCode};

use super::attributions::Attributions;
use super::in_flight::{self, Marks};
use super::kernel_totals::{KernelId, KernelTotals};
use super::options::RunOptions;
use super::traces::Traces;
use super::verifier::Verifier;
use crate::boxes::Boxes;
use crate::host_check::{Enqueued, skip_failing};
use crate::kernel_names::listed;
use crate::modules::Modules;
use crate::reasons::{self, no_counts};
use crate::resources::resources;

const UNRECORDED: &str = "Some kernels have no memory figures. Addresses are not recorded in graphs, \
    green contexts or command buffers other than Vulkan's for one use at a time, nor where kernels \
    launch others.";

/// What turns counters into profiles, for all processes.
pub(super) struct Solver<'a> {
    pub(super) modules: &'a Modules,
    pub(super) options: &'a RunOptions,
    pub(super) verifier: &'a Verifier,
    /// The kernels that have got counts so far.
    pub(super) counted: Vec<KernelKey>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// With a goodbye, or with nothing left to report.
    Orderly,
    Abrupt,
}

pub(super) struct ProcessTotals {
    process: u32,
    per_launch: bool,
    /// Those that are open. The application may close one, and the process then opens another.
    connections: u32,
    has_said_goodbye: bool,
    has_window: bool,
    end: Option<End>,
    /// Until its end, when they are read into `in_flight`.
    marks: Option<Marks>,
    in_flight: Vec<Activity>,
    counters: BTreeMap<ModuleKey, Vec<u8>>,
    kernels: BTreeMap<KernelId, KernelTotals>,
    /// The launches that were reported alone, each with its counts.
    singles: BTreeMap<ModuleKey, Vec<Launch>>,
    boxes: Boxes,
    traces: Traces,
    attributions: Attributions,
    /// All that needs no decoding.
    rest: Profile,
}

impl ProcessTotals {
    pub(super) fn new(process: u32, per_launch: bool, marks: Option<Marks>) -> Self {
        let (in_flight, counters, kernels, singles, boxes, attributions, rest) = Default::default();
        Self {
            process,
            per_launch,
            connections: 1,
            has_said_goodbye: false,
            has_window: false,
            end: None,
            marks,
            in_flight,
            counters,
            kernels,
            singles,
            boxes,
            traces: Traces::default(),
            attributions,
            rest,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.end.is_none()
    }

    pub(super) fn reconnect(&mut self) {
        (self.connections, self.has_said_goodbye) = (self.connections + 1, false);
        (self.end, self.in_flight) = (None, Vec::new());
    }

    /// Drops the launches and copies so far, and those of them that are still to be reported.
    pub(super) fn open_first_window(&mut self) {
        self.has_window = true;
        (self.counters, self.kernels, self.singles, self.attributions, self.traces) =
            Default::default();
        let Profile { devices, notes, partial, resources, .. } = std::mem::take(&mut self.rest);
        (self.rest.devices, self.rest.notes, self.rest.partial) = (devices, notes, partial);
        self.rest.resources = resources;
    }

    pub(super) fn say_goodbye(&mut self) {
        self.has_said_goodbye = true;
    }

    pub(super) fn disconnect(&mut self) {
        self.connections -= 1;
        if self.connections == 0 {
            let marked = self.marks.take().map(Marks::read);
            let is_whole = marked.as_ref().is_some_and(|all| !all.contains(&Activity::Unreported));
            self.end =
                Some(if self.has_said_goodbye || is_whole { End::Orderly } else { End::Abrupt });
            self.in_flight = marked.unwrap_or_default();
        }
    }

    /// Call this if a signal ended the command, which may then have had more to launch.
    pub(super) fn interrupt(&mut self) {
        if self.end.is_some() && !self.has_said_goodbye {
            self.end = Some(End::Abrupt);
        }
    }

    /// What its drivers were still doing at its end, if anything.
    pub(super) fn in_flight_note(&self, modules: &Modules, options: &RunOptions) -> Option<String> {
        in_flight::note(self.process, &self.in_flight, modules, options)
    }

    pub(super) fn add(&mut self, mut report: Report, modules: &Modules) {
        let has_launches =
            report.counters.is_some() || report.trace.is_some() || !report.kernels.is_empty();
        if self.has_window && has_launches && report.phase == Phase::BeforeAnyWindow {
            return;
        }
        self.attributions.add(&mut report);
        let mut more = Profile::default();
        (more.devices, more.notes, more.partial) = (report.devices, report.notes, report.partial);
        (more.transfers.to_device, more.transfers.to_host) = (report.to_device, report.to_host);
        more.timeline_dropped = report.timeline_dropped;
        self.boxes.add(report.boxes);
        more.resources.extend(
            report
                .resources
                .into_iter()
                .map(|one| resources(one.kernel, one.configuration, one.usage)),
        );
        if let Some((module, trace)) =
            report.trace.and_then(|trace| Some((modules.get(trace.module)?, trace)))
        {
            self.traces.add(trace, module);
        }
        for seen in report.trials {
            let mut trials = Trials::default();
            (trials.kernel, trials.launches) = seen;
            more.trials.push(trials);
        }
        for closed in report.ranges {
            let mut span = RangeSpan::default();
            (span.name, span.process, span.thread) = (closed.name, self.process, closed.thread);
            (span.start_ns, span.duration_ns) = (closed.start_ns, closed.duration_ns);
            more.range_spans.push(span);
        }
        for span in report.timeline {
            let Some(kernel) = report.kernels.get(span.kernel as usize) else { continue };
            let mut launch = Launch::default();
            (launch.kernel, launch.process) = (kernel.name.clone(), self.process);
            (launch.global, launch.local) = (span.shape.global, span.shape.local);
            (launch.start_ns, launch.duration_ns) = (span.timing.start_ns, span.timing.duration_ns);
            launch.configuration.clone_from(&kernel.configuration);
            launch.queue = span.timing.queue;
            more.timeline.push(launch);
        }
        if let Some(counters) = report.counters {
            counters.add_to(self.counters.entry(counters.module).or_default());
            if self.per_launch
                && matches!(&report.kernels[..], [only] if only.launches() == 1)
                && let Some(mut launch) = more.timeline.pop()
            {
                launch.counts = counts_of(&launch.kernel, &counters, modules);
                self.singles.entry(counters.module).or_default().push(launch);
            }
        }
        for kernel in report.kernels {
            self.kernels.entry(KernelId::of(&kernel)).or_default().add(kernel);
        }
        self.rest.merge(more);
    }

    pub(super) fn into_profile(mut self, solver: &mut Solver) -> Profile {
        let Solver { modules, options, .. } = *solver;
        let mut profile = std::mem::take(&mut self.rest);
        self.attributions.name_stacks();
        let mut timed = Profile::default();
        timed.times = self.kernels.iter().map(|(id, totals)| totals.times(id)).collect();
        timed.times.retain(|times| !times.sizes.is_empty() || times.untimed.is_some());
        profile.merge(timed);
        for (module, bytes) in std::mem::take(&mut self.counters) {
            profile.merge(self.decode(module, &bytes, solver));
        }
        let mut uncounted = Profile::default();
        uncounted.attributions = std::mem::take(&mut self.attributions).into_rest();
        for (id, totals) in &self.kernels {
            uncounted.skipped.extend(match &id.outcome {
                // The reason may be that of its whole module.
                Outcome::Skipped(reason) => {
                    totals.skipped(id, options.exclusion(&id.name).as_ref().unwrap_or(reason))
                }
                Outcome::Counted(key) => totals.skipped(
                    id,
                    &SkipCode::NoCounts
                        .because(no_counts(modules.get(*key).map(|module| module.loaded_as()))),
                ),
            });
        }
        profile.merge(uncounted);
        let how = match self.end {
            Some(End::Orderly) => return profile,
            Some(End::Abrupt) => "crashed, was killed or ended in the middle of its work",
            None => "was still running when the command ended",
        };
        profile.partial =
            Some(format!("process {} {how}, so its last launches may be missing", self.process));
        profile
    }

    /// The profile of one module. Takes the totals of the kernels that ran in it.
    fn decode(&mut self, key: ModuleKey, bytes: &[u8], solver: &mut Solver) -> Profile {
        let singles = self.singles.remove(&key).unwrap_or_default();
        let outcome = Outcome::Counted(key);
        let module = solver.modules.get(key);
        let Some((mut profile, module)) = module.and_then(|one| Some((one.decode(bytes)?, one)))
        else {
            let mut profile = Profile::default();
            let all = std::mem::take(&mut self.kernels).into_iter();
            let (lost, kept): (BTreeMap<_, _>, _) = all.partition(|(id, _)| id.outcome == outcome);
            self.kernels = kept;
            profile.skipped.extend(
                lost.into_iter().filter_map(|(id, totals)| totals.skipped(&id, &reasons::stray())),
            );
            profile.timeline.extend(singles.into_iter().map(|mut launch| {
                launch.counts = None;
                launch
            }));
            return profile;
        };
        profile.modules.iter_mut().for_each(|one| self.boxes.size_copies(key, &mut one.listing));
        let samples = self.traces.take(key);
        if let Some(map) = module.map()
            && let Some(plan) = map.trace()
        {
            samples.apply(&map.listing, plan, &mut profile.kernels);
        }
        let configuration = solver.modules.configuration(key);
        let id_of = |name: &str| KernelId {
            outcome: outcome.clone(),
            name: name.into(),
            configuration: configuration.clone(),
        };
        let key_of = |name: &str| KernelKey { module: key, name: name.into() };
        let is_rejected = |name: &&str| solver.verifier.check(&key_of(name)).is_err();
        let names = profile.kernels.iter().map(|kernel| kernel.name.as_str());
        let late = Vec::from_iter(names.filter(is_rejected));
        if !late.is_empty() {
            profile.notes.push(format!(
                "Launches of {} ran with counters before --verify could try one, so the \
                 application's results may differ.",
                listed(late)
            ));
        }
        // On CUDA, graphs and kernels launch what the host does not see.
        let enqueued = |name: &str| match self.kernels.get(&id_of(name)) {
            _ if module.is_for_cuda() => None,
            Some(totals) => Some(totals.enqueued),
            None => (!module.prepared.shares_pointer).then(Enqueued::default),
        };
        skip_failing(&mut profile, |counts| {
            // A module may have to run with counters as a whole, though only a part is wanted.
            solver.options.exclusion(&counts.name).map_or(Ok(()), Err)?;
            solver.options.wants([counts.name.as_str()].into_iter())?;
            solver.verifier.check(&key_of(&counts.name))?;
            enqueued(&counts.name).map_or(Ok(()), |enqueued| enqueued.check(counts))
        });
        for kernel in &mut profile.skipped {
            kernel.launches = enqueued(&kernel.name).map_or(kernel.launches, |own| own.launches);
        }
        let mut seen = |name: &str, launches: u64| {
            let totals = self.kernels.remove(&id_of(name));
            let (time_ns, sizes) =
                totals.map(|totals| (totals.time_ns(launches), totals.sizes())).unwrap_or_default();
            (time_ns, sizes, configuration.clone())
        };
        for kernel in &mut profile.kernels {
            (kernel.time_ns, kernel.sizes, kernel.configuration) =
                seen(&kernel.name, kernel.launches);
            solver.counted.extend(kernel.shared.is_none().then(|| key_of(&kernel.name)));
        }
        for kernel in &mut profile.skipped {
            (kernel.time_ns, kernel.sizes, kernel.configuration) =
                seen(&kernel.name, kernel.launches);
        }
        let is_unrecorded =
            |kernel: &KernelProfile| kernel.traced.is_none() && kernel.shared.is_none();
        if module.prepared.trace.is_some() && profile.kernels.iter().any(is_unrecorded) {
            profile.notes.push(UNRECORDED.into());
        }
        self.attributions.split(key, &module, &configuration, &mut profile);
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
