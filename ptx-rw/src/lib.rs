//! Reads PTX without loss, describes it, and splices exact counters into it.
//!
//! | Step | Here |
//! |---|---|
//! | Find PTX in a binary | [`extract`], or by parts [`Fatbin`] and [`cubin_ptx`] |
//! | Split it into statements | [`Module::parse`] |
//! | List its kernels, blocks and instructions | [`describe`] |
//! | Size its copies by their tensor maps | [`tensor_maps`], [`size_tensor_copies`] |
//! | Add counters | [`instrument`], with [`Options`] |
//! | Record addresses too | [`instrument_with`] |
//! | Keep a kernel's occupancy | [`register_cap`] |
//!
//! Inside, `edit` holds the statements and the edits over them, `describe` makes the listing, and
//! `probe` is what is spliced in.
//!
//! ```
//! use bbprof_ptx_rw::{Module, Options, instrument};
//!
//! let ptx = b".version 7.0 .target sm_80 .address_size 64
//!     .visible .entry countdown(.param .u32 start) {
//!         .reg .u32 %left; .reg .pred %more;
//!         ld.param.u32 %left, [start];
//!     again:
//!         sub.u32 %left, %left, 1;
//!         setp.ne.u32 %more, %left, 0;
//!         @%more bra again;
//!         ret;
//!     }";
//! let module = Module::parse(ptx)?;
//! assert_eq!(module.to_bytes(), ptx);
//!
//! // Load `text` in place of the original. After the launches, copy back the module variable that
//! // `map.delivery` names, and give it to `map.decode`.
//! let instrumented = instrument(&module, &Options::default())?;
//! assert_eq!(instrumented.map.listing.functions.first().map(|f| f.blocks.len()), Some(3));
//! assert!(instrumented.text.contains("red.global.add.u64"));
//! # Ok::<(), bbprof_ptx_rw::Error>(())
//! ```

mod describe;
mod edit;
mod error;
mod extract;
mod instrument;
mod occupancy;
mod options;
mod probe;

pub use describe::{TensorMap, describe, size_tensor_copies, tensor_maps};
pub use edit::{Module, Version};
pub use error::{Error, ExtractError};
pub use extract::{
    Entry, EntryFlags, EntryKind, Extracted, Fatbin, Symbols, cubin_architecture, cubin_options,
    cubin_ptx, extract, parts,
};
pub use instrument::{Instrumented, instrument, instrument_with};
pub use occupancy::register_cap;
pub use options::{Buffer, Options};
