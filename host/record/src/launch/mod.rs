//! Runs one kernel of a module.

mod choose;
mod error;
mod execute;
mod options;
mod signature;

pub use choose::FoundKernel;
pub use error::LaunchError;
pub use execute::{Launch, Launched};
pub use options::LaunchOptions;
pub use signature::Value;
