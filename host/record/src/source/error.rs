//! Why a program could not be rebuilt. Each message is a reason to skip its kernels.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use bbprof_protocol::{Reason, SkipCode};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Missing(#[from] MissingTool),
    #[error("cannot start {}: {cause}", path.display())]
    Start { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Failed(#[from] ToolFailure),
    #[error("bbprof cannot write its temporary files: {0}")]
    Scratch(#[from] io::Error),
    #[error("its header {0:?} has a name that bbprof cannot give to a file")]
    HeaderName(String),
    #[error("its source tests {names}, and the driver's branch does not build as SPIR-V: {cause}")]
    Branch { names: String, cause: ToolFailure },
    #[error("its source tests {0}, which clang and the driver's compiler answer differently")]
    Operator(String),
    #[error("the driver did not run the kernel that asks which macros it defines: {0}")]
    Probe(String),
    #[error("POCL_EXTRA_BUILD_FLAGS has changed since it was built")]
    OtherExtraOptions,
    #[error("only some of its linked parts have the option {0}, which the driver applies to all")]
    OptionOfSomeParts(String),
    #[error("one of its modules cannot be read: {0}")]
    Module(#[from] bbprof_spirv_rw::Error),
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{need}, and {name} is not on PATH; install it, or name it in {variable}")]
pub(crate) struct MissingTool {
    pub(super) name: &'static str,
    pub(super) variable: &'static str,
    pub(super) need: &'static str,
}

#[derive(Debug, thiserror::Error)]
#[error("{name} failed on it ({status}): {gist:.300}")]
pub(crate) struct ToolFailure {
    pub(super) name: &'static str,
    pub(super) status: ExitStatus,
    pub(super) gist: String,
    /// What it wrote before it failed.
    pub(super) output: Vec<u8>,
}

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Missing(_) | Error::Start { .. } => SkipCode::ToolMissing,
            Error::Branch { .. } | Error::Operator(_) => SkipCode::UnreproducibleMacro,
            _ => SkipCode::RebuildFailed,
        };
        code.because(error.to_string())
    }
}
