//! Why an application has no profile.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Why an application could not be recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The injected library cannot be written where the application could load it.
    #[error(
        "there is no folder for the injected library\n\
         help: set TMPDIR to a short path without spaces, on a disk that has room and lets \
         programs run; a limit on the size of files (`ulimit -f`) must leave room too"
    )]
    NoFolder,
    /// The injected library would have nobody to talk to.
    #[error("cannot listen at {}: {error}", socket.display())]
    Listen {
        /// The socket's path.
        socket: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// The application did not start.
    #[error("cannot start {}: {error}{}", program.display(), if_in_this_folder(program))]
    Start {
        /// The program, as it was named.
        program: PathBuf,
        /// What the system said.
        error: io::Error,
    },
}

fn if_in_this_folder(program: &Path) -> String {
    match !program.as_os_str().as_bytes().contains(&b'/') && program.is_file() {
        true => format!("\nhelp: write it as ./{}", program.display()),
        false => String::new(),
    }
}
