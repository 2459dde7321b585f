//! The rules of the environments that load SPIR-V.

pub(crate) mod opencl;
