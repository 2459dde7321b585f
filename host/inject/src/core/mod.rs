//! All that the APIs share. Nothing here knows any of them.

pub mod callers;
pub mod capture;
pub mod client;
pub mod collector;
mod connection;
pub mod deep_binding;
mod exits;
pub mod in_flight;
pub mod lookup;
mod panics;
mod process;
pub mod python;
pub mod report;
mod signals;
pub mod throttle;
pub mod totals;
pub mod traces;

pub use collector::{Collector, Moment};
pub use panics::guard;
pub use process::{PerProcess, lock, now_ns};
