//! How to count.

use bbprof_counters::{Placement, TraceOptions};

/// What the user chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// How to place the counters.
    pub placement: Placement,
    /// Whether to count the warp visits of each block too. SPIR-V has no warps, so for that this
    /// means `memory`, which models them.
    pub warps: bool,
    /// Whether a PTX module will be linked with others.
    pub library: bool,
    /// Whether to record addresses too.
    pub memory: bool,
    /// How to record them.
    pub trace: TraceOptions,
}
