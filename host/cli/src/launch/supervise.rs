//! Runs a launch in a child process. On a CPU a kernel that strays outside its buffers takes the
//! whole process down, and so does a driver that aborts; the parent is left to say so.

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use bbprof_record::LaunchError;
use rustix::process::{Signal, set_parent_process_death_signal};

const CHILD: &str = "BBPROF_LAUNCH_CHILD";

pub(super) fn in_child(work: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
    if std::env::var_os(CHILD).is_some() {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        return work().map(|()| ExitCode::SUCCESS);
    }
    // If this signal came to us ignored, the system would throw the child's status away.
    signal_hook::flag::register(signal_hook::consts::SIGCHLD, Default::default())?;
    let mut child = Command::new(std::env::current_exe()?);
    let status = child.args(std::env::args_os().skip(1)).env(CHILD, "1").status();
    let status = status.context("cannot start a process for the launch")?;
    if status.code().is_none() && std::io::stderr().is_terminal() {
        // The child's line of progress may still stand.
        crate::terminal::say("");
    }
    match status.code() {
        Some(code) => Ok(ExitCode::from(code as u8)),
        None if status.signal() == Some(Signal::KILL.as_raw()) => {
            bail!("the launch was killed, perhaps for lack of memory\nhelp: try smaller buffers")
        }
        None => {
            bail!("the kernel or its driver crashed ({status})\nhelp: {}", LaunchError::CHECK_SIZES)
        }
    }
}
