//! Lowers OpenCL SPIR-V to PTX, without LLVM. The OpenCL 2.0 features follow the aims of Yang et
//! al., ICPPW 2017, doi 10.1109/ICPPW.2017.21.
//!
//! The translation is direct, and leaves optimising and register allocation to ptxas. On the way
//! it inlines calls, folds integer constants and keeps private variables in registers, which ptxas
//! cannot be relied on to do.
//!
//! | Layer | Here |
//! |---|---|
//! | A module in, PTX out | [`lower`], with [`Options`], gives [`Lowered`] |
//! | The module's types, and libclc | `source`, `types`, `library` |
//! | The PTX module and its functions | `kernels`, `unit`, `entry`, `body` |
//! | One family of instructions per file | `families`, `opencl_std` |
//! | Scalar operations, and their text | `value`, `code` |
//!
//! ```
//! use bbprof_lower::{Options, lower};
//! use bbprof_spirv_rw::Module;
//!
//! // A kernel `k` that only returns.
//! let words: [u32; 30] = [
//!     0x0723_0203, 0x1_0000, 0, 5, 0,
//!     0x2_0011, 4, 0x2_0011, 6, 0x3_000e, 2, 2, 0x4_000f, 6, 3, b'k'.into(),
//!     0x2_0013, 1, 0x3_0021, 2, 1, 0x5_0036, 1, 3, 0, 2, 0x2_00f8, 4, 0x1_00fd, 0x1_0038,
//! ];
//! let module = Module::parse(&words.map(u32::to_le_bytes).concat())?;
//! assert!(lower(&module, &Options::default())?.ptx.contains(".visible .entry k()"));
//! # Ok::<(), bbprof_lower::Error>(())
//! ```

mod body;
mod code;
mod entry;
mod error;
mod families;
mod kernels;
mod library;
mod opencl_std;
mod options;
mod source;
mod types;
mod unit;
mod value;

pub use error::Error;
pub use kernels::{entry_name, lower};
pub use library::find_libclc;
pub use options::{Host, LOCAL_ALIGNMENT, Lowered, Options, RANGE_VARIABLE};
