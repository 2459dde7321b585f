//! What is kept for each CUDA context, and when it is collected.

mod collect;
mod queue;
mod registry;
mod state;
mod unreported;

pub(super) use queue::{SkippedNodes, Work};
pub(super) use registry::{COLLECTOR, ending, green_ending, open, primary_ending, retire};
pub(super) use state::Place;
