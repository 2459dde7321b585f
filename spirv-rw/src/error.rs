//! Why a module cannot be read or instrumented.

use bbprof_counters::{PlanError, limits};

const COMPILE: &str = "compile OpenCL C with `clang -c -target spir64 -emit-llvm`, and then `llvm-spirv`; or a shader with `glslang -V`";

/// Why a module cannot be read or instrumented. Offsets are in bytes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file does not start with SPIR-V's magic number.
    #[error("this is not SPIR-V\nfound: {found}\nhelp: {COMPILE}")]
    NotSpirv {
        /// What it seems to be.
        found: &'static str,
    },
    /// The file is SPIR-V assembly.
    #[error(
        "this is SPIR-V assembly text, not a binary module\n\
         help: assemble it first: `spirv-as FILE -o FILE.spv`"
    )]
    Assembly,
    /// The module ends too soon.
    #[error(
        "the module is truncated: {what} at byte {offset}\n\
         help: copy or compile it again"
    )]
    Truncated {
        /// Where the incomplete part starts.
        offset: usize,
        /// What is incomplete.
        what: &'static str,
    },
    /// The module breaks a rule of SPIR-V that bbprof depends on.
    #[error(
        "the module is malformed: {what} at byte {offset}\n\
         help: `spirv-val` tells more; copy it again as a binary file, or compile it again"
    )]
    Malformed {
        /// Where the instruction starts.
        offset: usize,
        /// What is wrong with it.
        what: &'static str,
    },
    /// The module's version is not 1.0 to 1.6.
    #[error(
        "this is SPIR-V {major}.{minor}, and bbprof reads 1.0 to 1.6\n\
         help: ask the compiler for an earlier version: `llvm-spirv --spirv-max-version=1.4`"
    )]
    Version {
        /// The major version.
        major: u8,
        /// The minor version.
        minor: u8,
    },
    /// The module is for Vulkan, where one for OpenCL is needed.
    #[error(
        "this is a Vulkan shader, and only kernels for OpenCL can be lowered\n\
         help: profile its application with `bbprof run`, or use `spv-instrument`"
    )]
    Shader,
    /// An option is for modules of the other environment.
    #[error("{option} is only for {only_for}\nhelp: leave it out")]
    Option {
        /// What was asked for.
        option: &'static str,
        /// The modules that take it.
        only_for: &'static str,
    },
    /// The shader uses the descriptor that was named for the counters.
    #[error("the shader uses binding {binding} of set {set} itself\nhelp: name a free one")]
    DescriptorTaken {
        /// The set.
        set: u32,
        /// The binding.
        binding: u32,
    },
    /// The module defines no function.
    #[error("the module has no code in it\nhelp: if it is truncated, copy or compile it again")]
    NoCode,
    /// The module has counters in it.
    #[error("this module is already instrumented\nhelp: use the original module")]
    Instrumented,
    /// See [`limits::MODULE_BYTES`].
    #[error("the module is larger than the limit of {} bytes", limits::MODULE_BYTES)]
    TooLarge,
    /// See [`limits::SPIRV_ID_BOUND`].
    #[error(
        "the module's id bound, {0}, is past the limit of {max}\n\
         help: renumber it: `spirv-opt --compact-ids`",
        max = limits::SPIRV_ID_BOUND
    )]
    IdBound(u32),
    /// An instruction has no room for what the rewrite adds to it.
    #[error("an instruction would grow past SPIR-V's limit of 65,535 words")]
    InstructionTooLong,
    /// The module needs too many counters.
    #[error(transparent)]
    Plan(#[from] PlanError),
}
