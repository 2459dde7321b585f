//! The one path from a module to a loadable module with counters. It calls no driver.
//!
//! | Step | Here |
//! |---|---|
//! | Find the modules in any file | [`find_modules`] |
//! | Get the lines that a Triton cubin dropped | [`triton_ptx`] |
//! | Choose the PTX of a CUDA module for one device | [`ptx_for_device`] |
//! | Read a module of any IR | [`Module::parse`] |
//! | Say what the device can do | [`Target`] |
//! | Splice counters in for it | [`Module::instrument`], which gives [`Loadable`] code and a map |
//! | Keep the result for the next run | [`Cache`], by a [`Key`] |
//!
//! ```
//! use bbprof_pipeline::Module;
//!
//! let error = Module::parse(b"; SPIR-V\nOpCapability Kernel").unwrap_err();
//! assert!(error.to_string().contains("spirv-as"));
//! ```

mod cache;
mod container;
mod image;
mod module;
mod target;
mod triton;

pub use bbprof_ptx_rw::register_cap;
pub use cache::{Cache, Key};
pub use container::{Found, find_modules};
pub use image::{DevicePtx, ptx_for_device};
pub use module::{Error, Loadable, Module, Options};
pub use target::{OpenClFacts, Target};
pub use triton::triton_ptx;
