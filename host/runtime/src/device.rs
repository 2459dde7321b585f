//! A device, whichever driver presents it.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use bbprof_counters::Ir;
use bbprof_pipeline::Target;

use crate::error::Error;
use crate::session::{Argument, Session};

/// A device, as one driver presents it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// Its name.
    pub name: String,
    /// The name and version of its driver.
    pub driver: String,
    /// The IRs that it loads.
    pub loads: Vec<Ir>,
    /// What it can do, in words.
    pub abilities: Vec<String>,
    /// What to instrument for.
    pub target: Target,
    pub(crate) backend: Arc<dyn Backend>,
}

/// A driver's own handle of a device.
pub(crate) trait Backend: std::fmt::Debug + Send + Sync + RefUnwindSafe {
    fn open(&self, target: &Target, arguments: &[Argument]) -> Result<Box<dyn Session>, Error>;
}

impl Device {
    /// Starts a session, and copies `arguments` to the device.
    pub fn open(&self, arguments: &[Argument]) -> Result<Box<dyn Session>, Error> {
        self.backend.open(&self.target, arguments)
    }
}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name, self.driver)
    }
}
