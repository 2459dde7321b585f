//! The one binding to the CUDA driver.
#![allow(unsafe_code, reason = "it calls a driver")]

mod functions;
mod load;
mod queries;
mod stack;
mod types;

pub use functions::Driver;
pub use load::ErrorLog;
pub use types::*;
