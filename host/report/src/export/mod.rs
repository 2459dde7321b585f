//! The formats that other programs read.

mod callgrind;
mod csv;
mod folded;
mod json;
mod lcov;
mod trace;

pub use callgrind::callgrind;
pub use csv::csv;
pub use folded::folded;
pub use json::{json, write_json};
pub use lcov::lcov;
pub use trace::trace;
