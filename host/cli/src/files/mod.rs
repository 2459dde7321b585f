//! Reads inputs, and writes outputs whole or not at all.

mod dash;
mod input;
mod output;
mod products;

pub(crate) use input::{each_module, open, open_modules, open_profile, read};
pub(crate) use output::{Output, Staged};
pub(crate) use products::{ModuleOutputs, write_sources};

/// Where a profile goes unless the user says.
pub(crate) const DEFAULT_PROFILE: &str = "bbprof.json";
