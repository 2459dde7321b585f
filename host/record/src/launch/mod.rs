//! Runs one kernel of a module.

mod choose;
mod error;
mod execute;
mod job;
mod options;
mod signature;
mod verify;

pub use choose::FoundKernel;
pub use error::LaunchError;
pub use execute::{Launch, Launched};
pub use options::LaunchOptions;
pub use signature::Value;
