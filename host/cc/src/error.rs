//! Why nothing was built.

use std::io;
use std::path::PathBuf;

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Place {
    pub(crate) file: String,
    pub(crate) line: usize,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Why nothing was built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The source has something that cannot be translated.
    #[error("{place}: {what}\nhelp: {help}")]
    Refused {
        /// Where.
        place: Place,
        /// What it is.
        what: String,
        /// A way out.
        help: String,
    },
    /// The command line is wrong.
    #[error("{0}")]
    Usage(String),
    /// A tool has said why already.
    #[error("{0}")]
    Tool(String),
    /// A file or a program cannot be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// What a tool wrote makes no sense.
    #[error("cannot read {0}: {1}")]
    Unreadable(&'static str, Box<dyn std::error::Error + Send + Sync>),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Makes an [`Error::File`] of what went wrong with `path`.
pub(crate) fn of_file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Error {
    |cause| Error::File { path: path.into(), cause }
}
