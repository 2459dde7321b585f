//! Answers the injected library, with a thread for each connection.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Instant;

use bbprof_counters::Profile;
use bbprof_protocol::{
    BuildInput, Configuration, DescribedShader, Device, Outcome, Prepared, Reason, Reply, Request,
    ShaderInput, SkipCode, VulkanDevice, WhichPlacement, receive, send,
};

use super::in_flight::{self, Marks};
use super::options::RunOptions;
use super::process_totals::{ProcessTotals, Solver};
use super::regions::Offloads;
use super::unpack::unpack;
use super::verifier::Verifier;
use crate::modules::{self, Modules};
use crate::progress::Progress;
use crate::reasons;
use crate::shaders::{Named, Names};
use crate::source::Expansion;
use crate::sync::lock;
use crate::verify::Verdict;

pub(super) struct Server {
    socket: PathBuf,
    modules: Modules,
    verifier: Verifier,
    shader_names: Names,
    options: RunOptions,
    progress: Arc<dyn Progress>,
    /// One for each process that has said hello.
    processes: Mutex<Vec<ProcessTotals>>,
    offloads: Mutex<Offloads>,
    ended: Condvar,
    /// A library that takes OpenCL calls ahead of ours.
    pub(super) overtaken_by: OnceLock<String>,
    has_lowered: AtomicBool,
    has_window: AtomicBool,
}

impl Server {
    pub(super) fn start(
        socket: &Path,
        modules: Modules,
        options: RunOptions,
        progress: Arc<dyn Progress>,
    ) -> io::Result<Arc<Self>> {
        let listener = UnixListener::bind(socket)?;
        let (socket, (verifier, processes, offloads, ended)) = (socket.into(), Default::default());
        let server = Arc::new(Self {
            socket,
            modules,
            verifier,
            shader_names: Names::default(),
            options,
            progress,
            processes,
            offloads,
            ended,
            overtaken_by: OnceLock::new(),
            has_lowered: AtomicBool::new(false),
            has_window: AtomicBool::new(false),
        });
        let shared = server.clone();
        thread::Builder::new().spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                // With no thread the connection closes, and the library runs the original.
                let _ = thread::Builder::new().spawn(move || server.serve(&stream));
            }
        })?;
        Ok(server)
    }

    fn serve(&self, mut stream: &UnixStream) {
        let mut own = None;
        while let Ok(request) = receive(&mut stream) {
            if let Request::Compiling = request {
                let wait = &mut || _ = std::io::copy(&mut stream, &mut std::io::sink());
                return self.progress.beside_application("waiting for the driver's compiler", wait);
            }
            let reply = catch_unwind(AssertUnwindSafe(|| self.answer(request, &mut own)));
            let reply = reply.unwrap_or_else(|_| Err(failure()));
            if send(&mut stream, &reply.unwrap_or_else(Reply::Refused)).is_err() {
                break;
            }
        }
        self.with_totals(own, ProcessTotals::disconnect);
        self.ended.notify_all();
    }

    fn with_totals(&self, own: Option<usize>, change: impl FnOnce(&mut ProcessTotals)) {
        own.and_then(|at| lock(&self.processes).get_mut(at).map(change));
    }

    fn answer(&self, request: Request, own: &mut Option<usize>) -> Result<Reply, Reason> {
        match request {
            Request::Hello { number: Some(number), .. } => {
                *own = Some(number as usize);
                self.with_totals(*own, ProcessTotals::reconnect);
                return Ok(Reply::Settings(self.options.settings(number)));
            }
            Request::Compiling => {}
            Request::Overtaken { library } => _ = self.overtaken_by.set(library),
            Request::Loading { binary } => self.modules.check_binary(&binary)?,
            Request::Hello { process, number: None } => {
                let mut processes = lock(&self.processes);
                *own = Some(processes.len());
                let number = processes.len() as u32;
                let marks = Marks::create(&self.socket, number);
                let settings = self.options.settings(number);
                processes.push(ProcessTotals::new(process, self.options.per_launch, marks));
                return Ok(Reply::Settings(settings));
            }
            Request::Report(mut report) => {
                lock(&self.offloads).add(std::mem::take(&mut report.offload));
                self.with_totals(*own, |totals| totals.add(report, &self.modules));
            }
            Request::FirstWindow { number } => {
                self.has_window.store(true, Relaxed);
                self.with_totals(
                    number.map(|number| number as usize),
                    ProcessTotals::open_first_window,
                );
            }
            Request::Goodbye => self.with_totals(*own, ProcessTotals::say_goodbye),
            Request::Wants { kernels } => self.options.wants(kernels.iter().map(String::as_str))?,
            Request::Prepare { input, device, placement, configuration } => {
                if !self.options.has_counters() {
                    return Err(reasons::time_only());
                }
                if let Some(probe) = self.modules.probe_for(&input, &device)? {
                    return Ok(Reply::Probe(probe));
                }
                return self.prepare(input, &device, placement, configuration).map(Reply::Prepared);
            }
            Request::Shader { shader, device, refusal } => {
                return Ok(Reply::Shader(
                    self.shader(shader, refusal.map_or(device.ok_or_else(failure), Err)),
                ));
            }
            Request::Expand { source, device } => {
                return Ok(match self.modules.compiler.expand(&source, &device)? {
                    Expansion::Text(text) => Reply::Text(text),
                    Expansion::Needs(probe) => Reply::Probe(probe),
                });
            }
            Request::Probed { device, options, written, failure } => {
                self.modules.compiler.learn(&device, &options, failure.map_or(Ok(written), Err))?;
            }
            Request::Unpack { image, architecture, others } => {
                return unpack(&self.modules, image, architecture, &others).map(Reply::Ptx);
            }
            Request::Lower { code, constants, architecture } => {
                self.has_lowered.store(true, Relaxed);
                return modules::lower(&code, constants, architecture).map(Reply::Text);
            }
            Request::Remember { binary, input } => self.modules.remember(&binary, input),
            Request::Verify(kernel) => return self.verifier.begin(kernel, &self.modules),
            Request::Judge { kernel, work_items, rounds } => {
                return self.verifier.judge(kernel, work_items, rounds, &self.modules);
            }
            Request::Unverified { kernel, obstacle } => {
                return self.verifier.conclude(kernel, Verdict::Unverified(obstacle));
            }
        }
        Ok(Reply::Done)
    }

    fn shader(&self, input: ShaderInput, device: Result<VulkanDevice, Reason>) -> DescribedShader {
        let Named { name, configuration, group, input } = self.shader_names.name(input);
        let prepare = || {
            self.options.exclusion(&name).map_or(Ok(()), Err)?;
            self.options.wants([name.as_str()].into_iter())?;
            let (device, input) = (Device::Vulkan(device?), BuildInput::Shader(input?));
            self.prepare(input, &device, WhichPlacement::Chosen, configuration.clone())
        };
        let (outcome, prepared) = match prepare() {
            Ok(prepared) => (Outcome::Counted(prepared.module), Some(prepared)),
            Err(reason) => (Outcome::Skipped(reason), None),
        };
        DescribedShader { name, configuration, group, outcome, prepared }
    }

    fn prepare(
        &self,
        input: BuildInput,
        device: &Device,
        placement: WhichPlacement,
        configuration: Configuration,
    ) -> Result<Prepared, Reason> {
        let (is_linked, missing) = match &input {
            BuildInput::Ptx(ptx) => (ptx.is_linked, ptx.missing_kernels.clone()),
            _ => Default::default(),
        };
        let (mut input, mut prepared) = (Some(input), None);
        self.progress.beside_application("adding counters to a module", &mut || {
            prepared = input
                .take()
                .map(|input| self.modules.prepare(input, device, placement, configuration.clone()));
        });
        let mut prepared = prepared.ok_or_else(failure)??;
        let names = || prepared.kernels.iter().map(|(name, _)| name.as_str());
        // For CUDA the library has asked already, about all that is linked together.
        if !matches!(device, Device::Cuda { .. }) {
            self.options.wants(names())?;
        }
        let exclusion = |name: &str| Some((name.into(), self.options.exclusion(name)?));
        prepared.excluded = names().filter_map(exclusion).collect();
        let shares_variables = prepared.has_variables || is_linked;
        if !prepared.excluded.is_empty() && shares_variables {
            return Err(SkipCode::Excluded.because(
                "it may share variables with a kernel that --exclude matches, so both run as \
                 their originals",
            ));
        }
        if let Some(kernel) = missing.first().filter(|_| shares_variables) {
            return Err(reasons::beside_machine_code(kernel));
        }
        prepared
            .excluded
            .extend(missing.into_iter().map(|name| (name, reasons::only_machine_code())));
        Ok(prepared)
    }

    /// Whether launches may have been left out on purpose.
    pub(super) fn has_window(&self) -> bool {
        self.has_window.load(Relaxed) || self.options.has_window()
    }

    /// The profile of all that has been reported. Call it when the command has ended with `status`.
    /// Processes that outlive it have until `deadline` to end too.
    pub(super) fn finish(&self, status: ExitStatus, deadline: Instant) -> (Profile, Offloads) {
        let is_any_open = |all: &mut Vec<ProcessTotals>| all.iter().any(ProcessTotals::is_open);
        let left = deadline.saturating_duration_since(Instant::now());
        let waited = self.ended.wait_timeout_while(lock(&self.processes), left, is_any_open);
        let mut processes = std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0);
        if status.signal().is_some() {
            processes.iter_mut().for_each(ProcessTotals::interrupt);
        }
        let mut profile = Profile::default();
        let Self { modules, options, verifier, .. } = self;
        let note = |totals: &ProcessTotals| totals.in_flight_note(modules, options);
        let mut unfinished = Vec::from_iter(processes.iter().filter_map(note));
        if unfinished.is_empty() && !processes.is_empty() {
            unfinished.extend(in_flight::note_on_crash(status, options));
        }
        let mut solver = Solver { modules, options, verifier, counted: Vec::new() };
        for totals in processes {
            profile.merge(totals.into_profile(&mut solver));
        }
        // A summary shows the first few notes.
        let verified = options.verify.then(|| verifier.notes(&solver.counted, modules));
        let asked_for = [verified.unwrap_or_default(), options.idle_patterns(&profile)].concat();
        profile.notes.splice(0..0, unfinished.into_iter().chain(asked_for));
        profile.timeline.sort_by_key(|launch| launch.start_ns);
        profile.notes.extend(self.modules.close());
        if options.provide_il && !self.has_lowered.load(Relaxed) {
            profile
                .notes
                .push("--provide-il had no effect: NVIDIA's OpenCL was given no SPIR-V.".into());
        }
        let offloads = std::mem::take(&mut *lock(&self.offloads));
        offloads.add_to(&mut profile);
        if self.has_window() {
            profile.notes.extend(window_notes(&profile, options));
        }
        (profile, offloads)
    }
}

fn window_notes(profile: &Profile, options: &RunOptions) -> impl Iterator<Item = String> + use<> {
    let is_empty = profile.kernels.is_empty() && profile.skipped.is_empty();
    let empty = is_empty.then(|| match &options.capture {
        Some(range) => format!("No launch was recorded while a range named {range} was open."),
        None => "No launch was in the capture window.".into(),
    });
    let regions = (!profile.regions.is_empty())
        .then(|| "The runs and copies of regions are not all from inside the capture window. Their counts are.".into());
    empty.into_iter().chain(regions)
}

fn failure() -> Reason {
    SkipCode::Internal.because("bbprof failed on this module")
}
