//! What code reads and writes, and what follows from that for its loops.

mod dependence;
mod flow;
mod loops;
mod polynomial;
mod reach;
mod uses;

pub(crate) use dependence::{contiguity, independence};
pub(crate) use flow::{is_dead_after, is_exposed, leaves, reduction_of, stray_jump};
pub(crate) use loops::Loop;
pub(crate) use reach::reach;
pub(crate) use uses::{Mode, Uses};
