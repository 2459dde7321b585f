//! OpenMP target and OpenACC regions: the calls that GCC makes into libgomp, and what the runtime of
//! `bbprof cc` reports.
//!
//! Both reach the device through a driver, so their kernels are counted like any others. This module
//! only says which directive each launch and copy belongs to, and times directives.

mod call;
mod compiled;
mod driver_calls;
mod exports;
mod fallback;
mod regions;

pub(crate) use driver_calls::{copied, copying, is_region, is_timing, launched};
