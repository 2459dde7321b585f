//! Rebuilds OpenCL programs as SPIR-V.

mod compile;
mod flags;
mod toolchain;

pub(crate) use compile::{Built, Compiler, Origin, identity};
pub use toolchain::tools_found;
