//! Runs a command in a child process, where it may end without a word of ours: a kernel strays
//! outside its buffers, a driver aborts or exits, or memory runs out. The parent is left to say so.

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::terminal;

const CHILD: &str = "BBPROF_CHILD";
/// The statuses of a child that has come to its own end. A driver's `exit` gives others.
const SUCCEEDED: u8 = 86;
const FAILED: u8 = 87;

/// Runs `work` in a child. If that ends otherwise, the error says that `what` did, and gives `help`.
pub(crate) fn in_child(
    what: &str,
    help: &str,
    work: impl FnOnce() -> Result<()>,
) -> Result<ExitCode> {
    if std::env::var_os(CHILD).is_some() {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let ended = terminal::conclude(work().map(|()| ExitCode::SUCCESS));
        return Ok(if ended == ExitCode::SUCCESS { SUCCEEDED } else { FAILED }.into());
    }
    // If this signal came to us ignored, the system would throw the child's status away.
    signal_hook::flag::register(signal_hook::consts::SIGCHLD, Default::default())?;
    let mut child = Command::new(std::env::current_exe()?);
    let status = child.args(std::env::args_os().skip(1)).env(CHILD, "1").status();
    let status = status.context("cannot start a process for the work")?;
    match status.code().map(|code| code as u8) {
        Some(SUCCEEDED) => return Ok(ExitCode::SUCCESS),
        Some(FAILED) => return Ok(terminal::BAD_INPUT.into()),
        // The child's line of progress may still stand.
        _ if std::io::stderr().is_terminal() => terminal::say(""),
        _ => {}
    }
    match status.code() {
        Some(code) => bail!(
            "{what} ended the process, with status {code}\nhelp: see what it has printed above"
        ),
        None if status.signal() == Some(Signal::KILL.as_raw()) => {
            bail!(
                "{what} was killed, perhaps for lack of memory\nhelp: try smaller buffers or files"
            )
        }
        None => bail!("{what} crashed ({status})\nhelp: {help}"),
    }
}

/// The same for work that only reads modules.
pub(crate) fn reading(work: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
    in_child("the reader", "a module takes about ten times its size in memory", work)
}
