//! Reads SPIR-V for OpenCL or Vulkan losslessly, describes it, and splices exact counters into it.
//!
//! | Layer | Here |
//! |---|---|
//! | Raw words, in file order | [`Module`], [`Inst`] |
//! | The same, by id | [`Index`] |
//! | Kernels, blocks, edges and instructions | [`describe`] |
//! | A shader's entry points, and its constants | [`shader_entries`], [`Module::specialised`], [`fold`] |
//! | The same module with counters, and their map | [`instrument`], with [`Options`] |
//!
//! ```
//! use bbprof_spirv_rw::{Module, Options, instrument};
//!
//! // A kernel `k` that only returns.
//! let words: [u32; 32] = [
//!     0x0723_0203, 0x1_0000, 0, 5, 0,
//!     0x2_0011, 4, 0x2_0011, 6, 0x3_000e, 2, 2, 0x4_000f, 6, 3, b'k'.into(),
//!     0x2_0013, 1, 0x3_0021, 2, 1, 0x5_0036, 1, 3, 0, 2, 0x2_00f8, 4, 0x1_00fd, 0x1_0038, 0, 0,
//! ];
//! let bytes = words.map(u32::to_le_bytes).concat();
//! let module = Module::parse(&bytes)?;
//! assert_eq!(module.to_bytes(), bytes);
//!
//! // Load `counted.bytes`, and pass `k` a zeroed buffer of `counter_bytes` as a last argument.
//! let counted = instrument(&module, Options::default())?;
//! assert_eq!(counted.map.listing.kernels.first().unwrap().name, "k");
//! assert!(counted.map.counter_bytes > 0);
//! # Ok::<(), bbprof_spirv_rw::Error>(())
//! ```

mod describe;
mod edit;
mod env;
mod error;
mod instrument;
mod options;
mod probe;

pub use edit::{Id, Index, Inst, Module, fold};
pub use env::vulkan::{ShaderEntry, shader_entries};
pub use error::Error;
pub use instrument::{Instrumented, describe, instrument};
pub use options::{Features, Options};
