//! Why a module is refused, and why a kernel stops.

use thiserror::Error;

use crate::syntax::Space;

/// A module that a real driver would refuse too.
#[derive(Debug, Error, PartialEq, Eq)]
pub(crate) enum LoadError {
    #[error("line {line}: expected {expected}, found `{found}`")]
    Syntax { line: u32, expected: &'static str, found: String },
    #[error("`{0}` is not declared")]
    Undeclared(String),
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    #[error("Unresolved extern '{0}'")]
    Unresolved(String),
    #[error("`{0}` has an initialiser that does not suit it")]
    Initialiser(String),
    #[error("the module is for sm_{target}, and the device is sm_{device}")]
    Target { target: u32, device: u32 },
}

/// What ends a launch early.
#[derive(Debug, Error, PartialEq, Eq)]
pub(crate) enum Fault {
    #[error("the instruction `{0}` is not known in this form")]
    UnknownInstruction(String),
    #[error("the printf conversion `{0}` is not known")]
    UnknownConversion(String),
    #[error("{bytes} bytes at {address:#x} are out of bounds in {space:?} memory")]
    OutOfBounds { space: Space, address: u64, bytes: usize },
    #[error("{bytes} bytes at {address:#x} are misaligned")]
    Misaligned { address: u64, bytes: usize },
    #[error("{0:#x} is freed, and is not the start of an allocation")]
    Free(u64),
    #[error("a thread trapped")]
    Trap,
    #[error("{0:#x} is no function, or no index into the table")]
    Target(u64),
    #[error("the call does not match the signature of `{0}`")]
    Signature(String),
    #[error("calls are nested too deeply")]
    StackOverflow,
    #[error("lane {lane} is not in its own member mask {members:#x}")]
    NotAMember { lane: usize, members: u32 },
    #[error("there is no barrier {0}")]
    Barrier(u64),
    #[error("deadlock: every thread that is left waits for another")]
    Deadlock,
    #[error("the launch has used up its instructions, and may never end")]
    Endless,
}

/// A fault, and where it happened.
#[derive(Debug, Error, PartialEq, Eq)]
#[error("{fault} (`{function}`, line {line} of its PTX, warp {warp} of block {block:?})")]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) function: String,
    pub(crate) line: u32,
    pub(crate) block: [u32; 3],
    pub(crate) warp: u32,
}

/// Tells whoever runs the test.
#[allow(clippy::print_stderr, reason = "a status code has no room for the cause")]
pub(crate) fn report(message: impl std::fmt::Display) {
    eprintln!("test driver: {message}");
}

/// Ends the process at what a real driver can do and this one cannot. An error code would let a
/// test pass, as a test of how that error is handled.
pub(crate) fn stop(message: impl std::fmt::Display) -> ! {
    report(message);
    std::process::abort()
}
