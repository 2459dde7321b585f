//! What `bbprof-runtime` and the injected library both ask of drivers. It serves those two alone,
//! so nothing here is stable.
//!
//! | Subject | Here |
//! |---|---|
//! | CUDA's functions, its device query, linking, and the stack that counters need | [`cuda::Driver`] |
//! | The query of an OpenCL device | [`opencl::Query`] |
//!
//! Each user says how the driver's functions are found, since the injected library must get past
//! its own hooks.
//!
//! ```
//! use bbprof_driver::cuda::Driver;
//!
//! static NOT_INSTALLED: Driver = Driver::new(|_name| std::ptr::null_mut());
//! assert_eq!(NOT_INSTALLED.devices().count(), 0);
//! ```
#![allow(missing_docs, reason = "a field has a comment only where its name is not enough")]
#![allow(clippy::question_mark, reason = "in derived code")]

pub mod cuda;
pub mod opencl;
mod usage;

pub use usage::Usage;
