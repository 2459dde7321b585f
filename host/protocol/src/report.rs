//! What ran.

use nanoserde::{DeBin, SerBin};

use crate::{ModuleKey, Offload, Reason};

/// Launches that have finished, with the counts of just those launches. Reports add up, so the
/// sum of those that arrived is consistent whenever a process ends.
#[derive(Debug, Default, SerBin, DeBin)]
pub struct Report {
    pub counters: Option<Counters>,
    pub kernels: Vec<KernelTotals>,
    pub timeline: Vec<Span>,
    /// Launches that the timeline had no room for.
    pub timeline_dropped: u64,
    /// Bytes copied.
    pub to_device: u64,
    pub to_host: u64,
    pub offload: Offload,
    pub devices: Vec<String>,
    pub notes: Vec<String>,
    /// Why launches are missing.
    pub partial: Option<String>,
}

/// What launches added to a module's counter buffer.
#[derive(Debug, SerBin, DeBin)]
pub struct Counters {
    pub module: ModuleKey,
    pub bytes: Vec<u8>,
}

/// Whether launches have counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub enum Outcome {
    Counted(ModuleKey),
    Skipped(Reason),
}

/// What the host saw of one kernel's launches.
#[derive(Debug, SerBin, DeBin)]
pub struct KernelTotals {
    pub name: String,
    pub outcome: Outcome,
    pub launches: u64,
    /// Unknown unless each launch was timed.
    pub time_ns: Option<u64>,
    /// How many launches had each shape.
    pub shapes: Vec<(Shape, u64)>,
}

/// The size of a launch, in work-items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub struct Shape {
    pub global: [u64; 3],
    /// Unless the driver chose.
    pub local: Option<[u64; 3]>,
}

/// When and where a launch ran.
#[derive(Clone, Copy, Debug, Default, SerBin, DeBin)]
pub struct Timing {
    /// Tells apart the queues or streams of a process.
    pub queue: u64,
    /// Since the Unix epoch.
    pub start_ns: u64,
    pub duration_ns: u64,
}

/// One launch on the timeline.
#[derive(Debug, SerBin, DeBin)]
pub struct Span {
    /// An index into the report's kernels.
    pub kernel: u32,
    pub shape: Shape,
    pub timing: Timing,
}
