//! What goes to standard output and standard error.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use bbprof_report::TextOptions;

pub(crate) use crate::escape::harmless;
use crate::progress;

/// The exit status for bad usage or input.
pub(crate) const BAD_INPUT: u8 = 2;

/// Writes a line to standard error. If that is gone, there is nobody to tell.
pub(crate) fn say(text: &str) {
    progress::pause();
    let _ = writeln!(io::stderr(), "{}", harmless(text));
}

/// Writes to standard output. A reader that has seen enough, as `head` does, is no error.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    progress::pause();
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// The width and colours that `stream` takes.
pub(crate) fn text_options(stream: &(impl RawStream + AsFd)) -> TextOptions {
    let columns = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let window = || terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into());
    let width = columns.or_else(window).unwrap_or(TextOptions::default().width);
    TextOptions { width, colour: AutoStream::choice(stream) != ColorChoice::Never }
}

/// Reports a failure, and gives the exit status.
pub(crate) fn conclude(result: Result<ExitCode>) -> ExitCode {
    progress::pause();
    result.unwrap_or_else(|error| {
        say(&format!("error: {error:#}").replace('\n', "\n  "));
        ExitCode::from(BAD_INPUT)
    })
}

/// Shows the recorder's progress.
pub(crate) struct OnTerminal;

impl bbprof_record::Progress for OnTerminal {
    fn step(&self, doing: &str) {
        progress::step(doing);
    }

    /// If `work` takes long, a plain line says that bbprof is `doing` it.
    fn beside_application(&self, doing: &str, work: &mut dyn FnMut()) {
        if !io::stderr().is_terminal() {
            return work();
        }
        let (_alive, ended) = mpsc::channel::<()>();
        let line = format!("bbprof: {doing}");
        let _ = thread::Builder::new().spawn(move || {
            if ended.recv_timeout(progress::DELAY) == Err(RecvTimeoutError::Timeout) {
                say(&line);
            }
        });
        work();
    }
}
