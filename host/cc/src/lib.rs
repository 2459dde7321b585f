//! Compiles C with OpenACC and OpenMP directives to a host program that holds SPIR-V kernels.
//!
//! It translates preprocessed text, and leaves types, loop bodies and code generation to clang. It is
//! a part of the program `bbprof`, and no interface for others.
//!
//! | Step | Here |
//! |---|---|
//! | A command line as for `cc` | [`Invocation`] |
//! | The text, and clang's tree of it with the directives in their places | `source`, `syntax`, `directive` |
//! | What loops read and write, and whether they are independent | `analysis` |
//! | Each directive becomes calls of the runtime, and each region launches | `host` |
//! | Kernels and routines, as C for the device | `device` |
//! | Objects that carry their kernels, and one module of them in the executable | `program` |
//!
//! `runtime/` is the C that compiled programs link.

mod analysis;
mod arguments;
mod device;
mod directive;
mod error;
mod host;
mod program;
mod source;
mod syntax;
mod words;

pub use arguments::{Emit, Invocation};
pub use error::Error;
pub use program::{Built, Tools, build};
