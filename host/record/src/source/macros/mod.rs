//! Gives clang the macros that the driver's compiler has.
//!
//! `scan` finds the names whose meaning a source leaves to the compiler, `probe` asks the driver
//! about them, `store` keeps its answers, and `prelude` repeats them to clang.

mod prelude;
mod probe;
mod scan;
mod store;

pub(super) use prelude::{failed_operator, prelude, vendors_names};
pub(super) use probe::Answers;
pub(super) use scan::Questions;
pub(super) use store::{Lookup, Store};
