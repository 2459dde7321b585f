//! The one binding to the CUDA driver.
#![allow(unsafe_code, reason = "it calls a driver")]

pub mod copies;
mod functions;
mod load;
mod queries;
mod stack;
mod types;

pub use functions::Driver;
pub use load::{ErrorLog, JitOption, LinkInput};
pub use stack::STACK_SIZE;
pub use types::*;
