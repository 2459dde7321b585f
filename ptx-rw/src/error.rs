//! What can go wrong when reading PTX, instrumenting it, or looking for it.

use bbprof_counters::{PlanError, limits};

/// A module cannot be read or instrumented.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input does not begin as PTX does.
    #[error(
        "this is not PTX, which starts with a `.version` directive\n\
         help: compile CUDA source with `nvcc -ptx`, or take PTX out of a binary with `bbprof \
         extract`"
    )]
    NotPtx,
    /// There is no room for the module.
    #[error("out of memory for this module")]
    OutOfMemory,
    /// The input is text in a two-byte encoding.
    #[error("this file is UTF-16, and PTX is ASCII\nhelp: save it as ASCII or UTF-8")]
    Utf16,
    /// The input has no line feed, so its first comment would never end.
    #[error(
        "this file's lines end in CR alone, which PTX does not take\nhelp: save it with LF or CRLF"
    )]
    CarriageReturns,
    /// The input breaks PTX's grammar.
    #[error(
        "syntax error at line {line}, column {column}: expected {expected}\n\
         found: {excerpt}\n{:>width$}",
        "^",
        width = "found: ".len() + caret + 1
    )]
    Syntax {
        /// The line, from 1.
        line: usize,
        /// The column in bytes, from 1.
        column: usize,
        /// What the grammar allows there.
        expected: &'static str,
        /// The text around that place.
        excerpt: String,
        /// Where in the excerpt the place is.
        caret: usize,
    },
    /// The input is past one of the [`limits`].
    #[error("the module is past the limit of {limit} {what}\nhelp: split it into smaller modules")]
    Limit {
        /// What there is too much of.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
    /// The module has counters in it.
    #[error("this module is already instrumented\nhelp: start from the original module")]
    AlreadyInstrumented,
    /// The module has 32-bit addresses, which no current driver loads.
    #[error("this module has 32-bit addresses\nhelp: compile it for 64 bits, with `nvcc -m64`")]
    NarrowAddresses,
    /// Warps were asked for, on a target that cannot tell which lanes are active.
    #[error(
        "warps cannot be counted on target sm_{0}\n\
         help: compile for sm_30 or newer, or leave out `--detail warps`"
    )]
    NoActiveMask(u32),
    /// A kernel's parameters leave no room for the one that points to the counters.
    #[error(
        "the parameters of {kernel:?} take {bytes} of the {limit} bytes that this module's `.version` \
         and `.target` allow, which leaves no room for an aligned pointer to the counters\n\
         help: pass some of them through global memory, or under CUDA use `--delivery variable`"
    )]
    NoRoomForArgument {
        /// The kernel's name.
        kernel: String,
        /// What its parameters take, with the padding between them.
        bytes: u64,
        /// The most that they may take.
        limit: u64,
    },
    /// The module needs too many counters.
    #[error(transparent)]
    Plan(#[from] PlanError),
}

/// A container cannot be unpacked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExtractError {
    /// The bytes are not a whole fatbin.
    #[error("the fatbin is damaged at byte {offset}: {cause}\nhelp: copy or build the file again")]
    Damaged {
        /// Where, from the start of the fatbin.
        offset: usize,
        /// What is wrong there.
        cause: String,
    },
    /// An entry is compressed in a way that toolkits before CUDA 11 used, or an unknown one.
    #[error(
        "the fatbin's PTX is compressed in an unknown way\n\
         help: build it with `nvcc --no-compress`"
    )]
    UnknownCompression,
    /// See [`limits::MODULE_BYTES`].
    #[error("a fatbin entry unpacks to {0} bytes, past the limit of {limit}", limit = limits::MODULE_BYTES)]
    TooLarge(u64),
    /// See [`limits::UNPACKED_BYTES`].
    #[error(
        "the file's fatbins unpack to {0} bytes, past the limit of {limit}\n\
         help: use the objects that it was linked from",
        limit = limits::UNPACKED_BYTES
    )]
    TooLargeInAll(u64),
    /// There is no room for an entry of so many bytes.
    #[error("out of memory for a fatbin entry that unpacks to {0} bytes")]
    OutOfMemory(usize),
}
