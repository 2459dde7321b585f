//! The hooks of each API, in a folder each.

mod cuda;
mod frameworks;
mod nvtx;
mod offload;
mod opencl;
mod ranges;
mod vulkan;

use crate::core::lookup::Hooks;

/// What `dlsym` hands out in place of the drivers' functions.
pub(crate) static HOOKS: &[Hooks] =
    &[opencl::HOOKS, cuda::DRIVER, cuda::NVRTC, cuda::CUPTI, frameworks::HOOKS];
