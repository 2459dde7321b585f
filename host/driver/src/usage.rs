//! What a kernel takes of a device, as either driver tells it.

use nanoserde::{DeBin, SerBin};

/// As `bbprof_counters::Resources`.
#[derive(Clone, Copy, Debug, Default, SerBin, DeBin)]
pub struct Usage {
    pub registers: Option<u32>,
    pub private_bytes: u64,
    pub local_bytes: u64,
    pub multiprocessors: u32,
    /// Work-items, groups, registers, local bytes, and the bytes of those that are reserved.
    pub capacity: Option<[u32; 5]>,
}
