//! Why a kernel runs without counts.

use std::fmt;

use nanoserde::{DeBin, SerBin};

/// The codes of `bbprof_counters::SkipCode`, which says what each means. That crate takes too long
/// to build for the injected library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub enum SkipCode {
    NoPtx,
    NotSelected,
    Excluded,
    TimeOnly,
    FailedCheck,
    ChangedResult,
    UnreproducibleMacro,
    RebuildFailed,
    ToolMissing,
    UnknownBinary,
    Unseen,
    ClosedLibrary,
    UnsupportedDevice,
    UnsupportedCode,
    DriverRefused,
    ResourceLimit,
    LaunchFailed,
    NoCounts,
    Internal,
}

/// Why a kernel runs without counts, or a request is refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub struct Reason {
    pub code: SkipCode,
    /// As the profile says it of the kernel, in one line.
    pub text: String,
}

impl SkipCode {
    /// A reason of this kind.
    pub fn because(self, text: impl Into<String>) -> Reason {
        Reason { code: self, text: text.into() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Reason {}
