//! What must hold for any input. `scripts/fuzz` searches for exceptions with libFuzzer, and the
//! tests do so with a fixed seed.
//!
//! ```
//! for target in &bbprof_fuzz::TARGETS {
//!     assert!(!(target.check)(b"no module at all"));
//! }
//! ```
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a finding is told")]

mod documents;
mod modules;
mod mutate;
mod seeds;
mod targets;

pub use targets::{TARGETS, Target};
