//! What `--verify` makes of a kernel, under `run` and `launch` alike.

mod judge;
mod notes;
mod obstacles;

pub(crate) use judge::{Round, Trial, Verdict, judge};
pub(crate) use notes::notes;
pub(crate) use obstacles::KernelCode;
