//! OpenMP target and OpenACC regions, at the level of the calls that GCC makes into libgomp.
//!
//! libgomp reaches the device through the CUDA driver, so its kernels are counted like any others.
//! This module only says which directive each launch and copy belongs to, and times directives.

mod call;
mod driver_calls;
mod exports;
mod fallback;
mod regions;

pub(crate) use driver_calls::{copied, copying, is_region, is_timing, launched};
