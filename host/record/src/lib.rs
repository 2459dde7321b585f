//! Runs an application, and gives a profile.

mod error;
mod modules;
mod progress;
mod reasons;
mod run;
mod source;
mod sync;

pub use error::Error;
pub use progress::Progress;
#[doc(hidden)]
pub use reasons::no_counts;
pub use run::{
    Offloads, Recording, RegionRun, RegionTimer, RunOptions, SignalRelay, die_of, end_like, run,
};
pub use source::tools_found;
