//! The one path from a module to a loadable module with counters. It calls no driver.
//!
//! | Step | Here |
//! |---|---|
//! | Find the modules in any file | [`find_modules`] |
//! | Get the lines that a Triton cubin dropped | [`triton_ptx`] |
//! | Choose the PTX of a CUDA module for its devices | [`ptx_for_device`], [`ptx_for_devices`] |
//! | Read a module of any IR | [`Module::parse`] |
//! | Say what the device can do | [`Target`] |
//! | Splice counters in for it | [`Module::instrument`], which gives [`Loadable`] code and a map |
//! | Hold kernels to the originals' registers | [`Registers::caps`], for [`Module::instrument_within`] |
//! | Get what the driver takes, which for NVIDIA is always PTX | [`Loadable::for_driver`] |
//! | Keep the result for the next run | [`Cache`], by a [`Key`] |
//!
//! ```
//! use bbprof_pipeline::{Module, Options, Target, find_modules};
//!
//! // An executable with PTX among its strings.
//! let file = b"\x7fELF\0.version 7.0 .target sm_80 .address_size 64 .entry k() { ret; }\0";
//! for found in find_modules(file)? {
//!     let device = Target::Cuda { architecture: 90 };
//!     let loadable = Module::parse(&found.bytes)?.instrument(Options::default(), &device)?;
//!
//!     // A driver takes `loadable.code`, and the map reads its counters back.
//!     let map = loadable.map.ok_or("no counters")?;
//!     assert_eq!(map.listing.kernels.first().map(|kernel| &*kernel.name), Some("k"));
//!     assert!(map.decode(&vec![0; map.counter_bytes as usize])?.kernels.is_empty());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod container;
mod driver_code;
mod image;
mod module;
mod options;
mod registers;
mod target;
mod triton;

pub use bbprof_ptx_rw::{TensorMap, register_cap, size_tensor_copies, tensor_maps};
pub use bbprof_spirv_rw::ShaderEntry;
pub use cache::{Cache, Key};
pub use container::{Found, find_modules, for_each_module, is_module};
pub use driver_code::DriverCode;
pub use image::{DevicePtx, ptx_for_device, ptx_for_devices};
pub use module::{Error, Loadable, Module};
pub use options::Options;
pub use registers::Registers;
pub use target::{OpenClFacts, Target, VulkanFacts};
pub use triton::triton_ptx;
