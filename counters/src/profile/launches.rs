//! What the host saw of launches and copies.

use serde::{Deserialize, Serialize};

use super::KernelProfile;

/// Bytes that the application copied between the host and devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Transfers {
    /// From the host.
    pub to_device: u64,
    /// To the host.
    pub to_host: u64,
}

impl Transfers {
    /// Whether no copy was seen.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add(&mut self, more: Self) {
        self.to_device = self.to_device.saturating_add(more.to_device);
        self.to_host = self.to_host.saturating_add(more.to_host);
    }
}

/// One launch on the timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Launch {
    /// The kernel's name, still mangled.
    pub kernel: String,
    /// As for [`KernelProfile`](super::KernelProfile::configuration).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// The id of the process that launched it.
    pub process: u32,
    /// Tells apart the queues or streams of that process.
    pub queue: u64,
    /// When it began, on a clock that all launches of the profile share.
    pub start_ns: u64,
    /// How long it took on the device.
    pub duration_ns: u64,
    /// Work-items in each dimension.
    pub global: [u64; 3],
    /// Work-items of a group in each dimension, unless the driver chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<[u64; 3]>,
    /// The counts of this launch alone, if they were asked for. The kernel's totals include them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<KernelProfile>,
}
