//! Who launched a kernel.

use nanoserde::{DeBin, SerBin};

/// The open ranges and the calls of a launching thread, both from the outermost in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, SerBin, DeBin)]
pub struct Caller {
    pub ranges: Vec<String>,
    pub stack: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerBin, DeBin)]
pub enum Call {
    Python {
        function: String,
        file: String,
        line: u32,
    },
    /// An address within the call, as the ELF file has it.
    Native {
        file: Vec<u8>,
        address: u64,
    },
}

/// Where a launch lies against the capture window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub enum Phase {
    /// It is not recorded.
    Outside,
    /// It is recorded unless the process opens a window later.
    #[default]
    BeforeAnyWindow,
    Inside,
}

/// A range that has ended.
#[derive(Debug, SerBin, DeBin)]
pub struct ClosedRange {
    pub name: String,
    pub thread: u32,
    /// Since the Unix epoch.
    pub start_ns: u64,
    pub duration_ns: u64,
}
