//! Signals meant for the application: which to pass on, and how to end as it did.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::OnceLock;

use rustix::process::{DumpableBehavior, Pid, Signal, getpid, kill_process, set_dumpable_behavior};
use signal_hook::consts::signal::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// Those of them that ask a program to end.
const STOPS: [c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The signals that this process was started with ignored. Rust's runtime changes SIGPIPE before
/// `main`, and a program may handle others for its own sake.
static INHERITED: OnceLock<Vec<c_int>> = OnceLock::new();

#[used]
#[expect(unsafe_code)]
#[unsafe(link_section = ".init_array")]
static READ_EARLY: extern "C" fn() = {
    extern "C" fn read() {
        inherited();
    }
    read
};

fn inherited() -> &'static [c_int] {
    INHERITED.get_or_init(|| (1..=SIGSYS).filter(|&signal| is_ignored(signal)).collect())
}

/// Passes signals on to applications. Once it is made, they do not end this process, which can so
/// finish what it writes.
pub struct SignalRelay {
    signals: SignalsInfo<WithRawSiginfo>,
    /// What `bbprof` inherited, and each application must inherit too.
    ignored: Vec<c_int>,
    blocked: Vec<c_int>,
    stop: Option<c_int>,
}

impl SignalRelay {
    /// Takes over the signals of the whole process.
    pub fn new() -> io::Result<Self> {
        let all = || PASSED_ON.into_iter().chain([SIGCHLD]);
        let ignored = inherited().into();
        let signals = SignalsInfo::new(all())?;
        let blocked = all().filter(|&signal| mask(libc::SIG_UNBLOCK, signal)).collect();
        Ok(Self { signals, ignored, blocked, stop: None })
    }

    /// Runs `command` to its end, and passes on the signals that only `bbprof` gets.
    pub(super) fn run(&mut self, command: &mut Command) -> io::Result<ExitStatus> {
        self.pass_on_inherited(command);
        let mut arrived = Vec::from_iter(self.signals.pending().map(|info| (info.si_signo, true)));
        let mut child = command.spawn()?;
        loop {
            for (signal, is_for_us_alone) in arrived {
                self.note(signal);
                if let Some(signal) =
                    Signal::from_named_raw(signal).filter(|_| is_for_us_alone && signal != SIGCHLD)
                {
                    let _ = kill_process(Pid::from_child(&child), signal);
                }
            }
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // A terminal signals the whole group, but tells only the leader that it hung up.
            arrived = Vec::from_iter(self.signals.wait().map(|info| {
                (info.si_signo, info.si_code <= 0 || info.si_signo == SIGHUP && leads_session())
            }));
        }
    }

    /// The first signal so far that asked `bbprof` to end.
    pub fn stop(&mut self) -> Option<c_int> {
        self.signals.pending().for_each(|info| self.note(info.si_signo));
        self.stop
    }

    fn note(&mut self, signal: c_int) {
        if STOPS.contains(&signal) && !self.ignored.contains(&signal) {
            self.stop.get_or_insert(signal);
        }
    }

    #[expect(unsafe_code)]
    fn pass_on_inherited(&self, command: &mut Command) {
        // With a hook, a file that the kernel cannot run is handed to a shell, whose error is worse.
        if self.ignored.is_empty() && self.blocked.is_empty() {
            return;
        }
        let (ignored, blocked) = (self.ignored.clone(), self.blocked.clone());
        // SAFETY: the hook does not allocate, and makes only calls that a signal handler may make.
        unsafe {
            command.pre_exec(move || {
                ignored.iter().for_each(|&signal| _ = libc::signal(signal, libc::SIG_IGN));
                blocked.iter().for_each(|&signal| _ = mask(libc::SIG_BLOCK, signal));
                Ok(())
            });
        }
    }
}

/// Dies of the signal that the application died of, or gives its exit status.
pub fn end_like(status: ExitStatus) -> ExitCode {
    status.signal().map_or_else(|| ExitCode::from(status.code().unwrap_or(1) as u8), die_of)
}

/// Ends this process by `signal`. Where it cannot, gives the status that a shell would.
pub fn die_of(signal: c_int) -> ExitCode {
    // The first process of a container is proof against its own signals.
    if !getpid().is_init() {
        // A core file of ours would replace the application's.
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(128 + signal as u8)
}

#[expect(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and without a new action the call only writes the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Blocks or unblocks `signal`, and says whether it was blocked.
#[expect(unsafe_code)]
fn mask(how: c_int, signal: c_int) -> bool {
    // SAFETY: zeros are the empty set, and the calls keep neither set.
    unsafe {
        let [mut set, mut old]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, &mut old);
        libc::sigismember(&old, signal) == 1
    }
}

/// A leader outside our container has the number 0, which rustix's `getsid` cannot return.
#[expect(unsafe_code)]
fn leads_session() -> bool {
    // SAFETY: neither call touches memory.
    unsafe { libc::getsid(0) == libc::getpid() }
}
