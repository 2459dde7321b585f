//! The programs `bbprof` and `spv-instrument`. This library exists for them alone, and has no
//! stable interface.
#![doc(hidden)]

mod annotate;
mod commands;
mod decode;
mod devices;
mod diff;
mod files;
mod inspect;
mod launch;
mod report;
mod spv_instrument;
mod terminal;

pub use commands::main as bbprof;
pub use spv_instrument::main as spv_instrument;
