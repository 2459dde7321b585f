//! Rebuilds OpenCL programs as SPIR-V that means what the driver's own build means.
//!
//! | Step | Here |
//! |---|---|
//! | Reading build options as the driver does | `dialect`, `options` |
//! | Finding the macros that matter, and asking the driver about them | `macros` |
//! | Putting headers in place | `includes` |
//! | Following `#line` | `lines` |
//! | Running clang and llvm-spirv | `unit`, `compile`, `toolchain` |
//! | Changing the IR and the SPIR-V | `ir_edits`, `spirv_edits` |
//! | Making one module of all parts | `program` |

mod compile;
mod dialect;
mod error;
mod includes;
mod ir_edits;
mod lines;
mod macros;
mod options;
mod program;
mod spirv_edits;
mod toolchain;
mod unit;

pub(crate) use includes::Expansion;
pub(crate) use lines::files_of;
pub(crate) use program::{Built, Compiler, Origin};
pub(crate) use toolchain::identity;
pub use toolchain::tools_found;
pub(crate) use unit::is_unnamed;
