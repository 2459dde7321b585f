//! What kernels take of a device, and what that device has.

use serde::{Deserialize, Serialize};

/// What the driver says of an original kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Resources {
    /// The kernel's name, still mangled.
    pub kernel: String,
    /// As for [`KernelProfile`](super::KernelProfile::configuration).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// The registers of a work-item. Only CUDA tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
    /// The memory of a work-item, for what does not stay in registers.
    pub private_bytes: u64,
    /// The local memory of a group, in the launch that had most.
    pub local_bytes: u64,
    /// The device's multiprocessors, or compute units.
    pub multiprocessors: u32,
    /// What each of them holds. Only CUDA tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Capacity>,
}

/// What one multiprocessor holds at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Capacity {
    /// Work-items.
    pub work_items: u32,
    /// Groups.
    pub groups: u32,
    /// Registers.
    pub registers: u32,
    /// Local memory.
    pub local_bytes: u32,
    /// The part of that which the driver takes for each group.
    pub reserved_bytes: u32,
}

/// The most that a device was seen to do in a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Peaks {
    /// Bytes of global memory, read and written, of more than its caches hold.
    pub bytes: u64,
    /// Flops in single precision.
    pub f32_flops: u64,
    /// Flops in double precision, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub f64_flops: Option<u64>,
}

impl Resources {
    pub(super) fn key(&self) -> (String, Vec<String>) {
        (self.kernel.clone(), self.configuration.clone())
    }

    pub(super) fn add(&mut self, more: Self) {
        self.local_bytes = self.local_bytes.max(more.local_bytes);
    }
}
