//! What is kept for each CUDA context, and when it is collected.

mod areas;
mod collect;
mod handover;
mod queue;
mod registry;
mod state;
mod unreported;

pub(super) use registry::{COLLECTOR, ending, green_ending, open, primary_ending, retire};
pub(super) use state::{Place, Timer};
