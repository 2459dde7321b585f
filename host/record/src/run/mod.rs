//! Starts an application with the injected library, and serves that library.

mod application;
mod attributions;
mod error;
mod in_flight;
mod kernel_totals;
mod options;
mod process_totals;
mod recording;
mod regions;
mod sanitizers;
mod second_pass;
mod server;
mod signals;
mod source_files;
mod stacks;
mod survivors;
mod symbols;
mod traces;
mod unpack;
mod verifier;

pub use error::RunError;
pub use options::{RegionTimer, RunOptions};
pub use recording::{Recording, run};
pub use regions::{Offloads, RegionRun};
pub use second_pass::take_times;
pub use signals::{SignalRelay, die_of, end_like};
