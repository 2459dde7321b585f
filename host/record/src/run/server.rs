//! Answers the injected library, with a thread for each connection.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use bbprof_counters::Profile;
use bbprof_protocol::{Device, Reason, Reply, Request, SkipCode, receive, send};

use super::options::RunOptions;
use super::process_totals::{End, ProcessTotals};
use super::regions::Offloads;
use super::unpack::unpack;
use crate::modules::{self, Modules};
use crate::progress::Progress;
use crate::reasons;
use crate::source::Expansion;
use crate::sync::lock;

/// How long processes that outlive the command get to end too.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    modules: Modules,
    options: RunOptions,
    progress: Arc<dyn Progress>,
    /// One for each process that has said hello.
    processes: Mutex<Vec<ProcessTotals>>,
    offloads: Mutex<Offloads>,
    ended: Condvar,
}

impl Server {
    pub(super) fn start(
        socket: &Path,
        modules: Modules,
        options: RunOptions,
        progress: Arc<dyn Progress>,
    ) -> io::Result<Arc<Self>> {
        let listener = UnixListener::bind(socket)?;
        let (processes, offloads, ended) = Default::default();
        let server = Arc::new(Self { modules, options, progress, processes, offloads, ended });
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
            let reply = catch_unwind(AssertUnwindSafe(|| self.answer(request, &mut own)));
            let reply = reply.unwrap_or_else(|_| Err(failure()));
            if send(&mut stream, &reply.unwrap_or_else(Reply::Refused)).is_err() {
                break;
            }
        }
        self.with_totals(own, |totals| totals.end(End::Abrupt));
        self.ended.notify_all();
    }

    fn with_totals(&self, own: Option<usize>, change: impl FnOnce(&mut ProcessTotals)) {
        own.and_then(|at| lock(&self.processes).get_mut(at).map(change));
    }

    fn answer(&self, request: Request, own: &mut Option<usize>) -> Result<Reply, Reason> {
        match request {
            Request::Hello { process } => {
                let mut processes = lock(&self.processes);
                *own = Some(processes.len());
                processes.push(ProcessTotals::new(process, self.options.per_launch));
                return Ok(Reply::Settings(self.options.settings()));
            }
            Request::Report(mut report) => {
                lock(&self.offloads).add(std::mem::take(&mut report.offload));
                self.with_totals(*own, |totals| totals.add(report, &self.modules));
            }
            Request::Goodbye => self.with_totals(*own, |totals| totals.end(End::Orderly)),
            Request::Wants { kernels } => self.options.wants(kernels.iter().map(String::as_str))?,
            Request::Prepare { input, device } => {
                if !self.options.has_counters() {
                    return Err(reasons::time_only());
                }
                if let Some(probe) = self.modules.probe_for(&input, &device)? {
                    return Ok(Reply::Probe(probe));
                }
                let (mut input, mut prepared) = (Some(input), None);
                self.progress.beside_application("adding counters to a module", &mut || {
                    prepared = input.take().map(|input| self.modules.prepare(input, &device));
                });
                let prepared = prepared.ok_or_else(failure)??;
                // For CUDA the library has asked already, about all that is linked together.
                if !matches!(device, Device::Cuda { .. }) {
                    self.options.wants(prepared.kernels.iter().map(|(name, _)| name.as_str()))?;
                }
                return Ok(Reply::Prepared(prepared));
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
            Request::Unpack { image, architecture } => {
                return unpack(&self.modules, image, architecture).map(Reply::Ptx);
            }
            Request::Lower { code, constants, architecture } => {
                return modules::lower(&code, constants, architecture).map(Reply::Text);
            }
            Request::Remember { binary, input } => self.modules.remember(&binary, input),
        }
        Ok(Reply::Done)
    }

    /// The profile of all that has been reported. Call it when the command has ended.
    pub(super) fn finish(&self) -> (Profile, Offloads) {
        let is_any_open = |all: &mut Vec<ProcessTotals>| all.iter().any(ProcessTotals::is_open);
        let waited = self.ended.wait_timeout_while(lock(&self.processes), GRACE, is_any_open);
        let processes = std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0);
        let mut profile = Profile::default();
        for totals in processes {
            profile.merge(totals.into_profile(&self.modules, &self.options));
        }
        profile.timeline.sort_by_key(|launch| launch.start_ns);
        profile.notes.extend(self.modules.close());
        let offloads = std::mem::take(&mut *lock(&self.offloads));
        offloads.add_to(&mut profile);
        (profile, offloads)
    }
}

fn failure() -> Reason {
    SkipCode::Internal.because("bbprof failed on this module")
}
