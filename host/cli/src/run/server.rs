//! Answers the injected library, with a thread for each connection.

use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use bbprof_counters::Profile;
use bbprof_protocol::{Device, Reply, Request, receive, send};

use super::Choice;
use super::account::{Account, End};
use super::modules::Modules;
use super::regions::Offloads;

/// How long processes that outlive the command get to end too.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    modules: Modules,
    choice: Choice,
    /// One for each process that has said hello.
    accounts: Mutex<Vec<Account>>,
    offloads: Mutex<Offloads>,
    ended: Condvar,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    pub(super) fn start(socket: &Path, modules: Modules, choice: Choice) -> Result<Arc<Self>> {
        let listener = UnixListener::bind(socket)
            .with_context(|| format!("cannot listen at {}", socket.display()))?;
        let (accounts, offloads, ended) = Default::default();
        let server = Arc::new(Self { modules, choice, accounts, offloads, ended });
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
            let reply = reply.unwrap_or_else(|_| Err("bbprof failed on this module".into()));
            if send(&mut stream, &reply.unwrap_or_else(Reply::Refused)).is_err() {
                break;
            }
        }
        self.with_account(own, |account| account.end(End::Abrupt));
        self.ended.notify_all();
    }

    fn with_account(&self, own: Option<usize>, change: impl FnOnce(&mut Account)) {
        own.and_then(|at| lock(&self.accounts).get_mut(at).map(change));
    }

    fn answer(&self, request: Request, own: &mut Option<usize>) -> Result<Reply, String> {
        match request {
            Request::Hello { process } => {
                let mut accounts = lock(&self.accounts);
                *own = Some(accounts.len());
                accounts.push(Account::new(process, self.choice.settings.per_launch));
                return Ok(Reply::Settings(self.choice.settings));
            }
            Request::Report(mut report) => {
                lock(&self.offloads).add(std::mem::take(&mut report.offload));
                self.with_account(*own, |account| account.add(report));
            }
            Request::Goodbye => self.with_account(*own, |account| account.end(End::Orderly)),
            Request::Wants { kernels } => self.choice.wants(kernels.iter().map(String::as_str))?,
            Request::Prepare { recipe, device } => {
                if self.choice.settings.time_only {
                    self.choice.wants(std::iter::empty())?;
                }
                let prepare = || self.modules.prepare(recipe, &device);
                let prepared = crate::progress::aside("adding counters to a module", prepare)?;
                // For CUDA the library has asked already, about all that is linked together.
                if !matches!(device, Device::Cuda { .. }) {
                    self.choice.wants(prepared.kernels.iter().map(|(name, _)| name.as_str()))?;
                }
                return Ok(Reply::Prepared(prepared));
            }
            Request::Expand { source, device } => {
                return self.modules.compiler.expand(&source, &device).map(Reply::Text);
            }
            Request::Unpack { image, architecture } => {
                return super::cuda::unpack(&self.modules, image, architecture).map(Reply::Ptx);
            }
            Request::Lower { code, constants, architecture } => {
                return super::modules::lower(&code, constants, architecture).map(Reply::Text);
            }
            Request::Remember { binary, recipe } => self.modules.remember(&binary, recipe),
        }
        Ok(Reply::Done)
    }

    /// The profile of all that has been reported. Call it when the command has ended.
    pub(super) fn finish(&self) -> (Profile, Offloads) {
        let is_any_open = |all: &mut Vec<Account>| all.iter().any(Account::is_open);
        let waited = self.ended.wait_timeout_while(lock(&self.accounts), GRACE, is_any_open);
        let accounts = std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0);
        let mut profile = Profile::default();
        for account in accounts {
            profile.merge(account.into_profile(&self.modules, &self.choice));
        }
        profile.timeline.sort_by_key(|launch| launch.start_ns);
        profile.notes.extend(self.modules.close());
        let offloads = std::mem::take(&mut *lock(&self.offloads));
        offloads.add_to(&mut profile);
        (profile, offloads)
    }
}
