//! The programs `bbprof`, `spv-instrument` and `ptx-instrument`. This library exists for them
//! alone, and has no stable interface.
#![doc(hidden)]

mod advise;
mod annotate;
mod cc;
mod commands;
mod completions;
mod decode;
mod detail;
mod devices;
mod diff;
mod escape;
mod extract;
mod files;
mod inspect;
mod launch;
mod lower;
mod merge;
mod progress;
mod ptx_instrument;
mod report;
mod run;
mod spv_instrument;
mod supervise;
mod terminal;

pub use commands::main as bbprof;
pub use ptx_instrument::main as ptx_instrument;
pub use spv_instrument::main as spv_instrument;
