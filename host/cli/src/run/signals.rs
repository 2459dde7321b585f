//! Signals meant for the application: which to pass on, and how to end as it did.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{DumpableBehavior, Pid, Signal, getpid, kill_process, set_dumpable_behavior};
use signal_hook::consts::signal::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// While this lives, signals do not end `bbprof`, so that it can finish the profile.
pub(crate) type Signals = SignalsInfo<WithRawSiginfo>;

/// Runs `command` to its end, and passes on the signals that only `bbprof` gets.
pub(super) fn run_relaying(command: &mut Command) -> io::Result<(ExitStatus, Signals)> {
    // The application must inherit the ones that are ignored or blocked, so those come later.
    let (ignored, fatal): (Vec<_>, Vec<_>) = PASSED_ON.into_iter().partition(|&s| is_ignored(s));
    let mut signals = Signals::new(fatal.into_iter().chain([SIGCHLD]))?;
    let mut child = command.spawn()?;
    for signal in ignored {
        signals.add_signal(signal)?;
    }
    unblock(PASSED_ON.into_iter().chain([SIGCHLD]));
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok((status, signals));
        }
        for info in signals.wait().filter(|info| info.si_signo != SIGCHLD) {
            // A terminal signals the whole group, but tells only the leader that it hung up.
            let is_for_us_alone = info.si_code <= 0 || info.si_signo == SIGHUP && leads_session();
            if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| is_for_us_alone)
            {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

/// Dies of the signal that the application died of, or gives its exit status.
pub(super) fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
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

#[expect(unsafe_code)]
fn unblock(signals: impl Iterator<Item = c_int>) {
    // SAFETY: zeros are the empty set, which the calls do not keep.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

/// A leader outside our container has the number 0, which rustix's `getsid` cannot return.
#[expect(unsafe_code)]
fn leads_session() -> bool {
    // SAFETY: neither call touches memory.
    unsafe { libc::getsid(0) == libc::getpid() }
}
