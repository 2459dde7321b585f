//! How to count.

use bbprof_counters::Placement;

/// What the user chose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// How to place the counters.
    pub placement: Placement,
    /// Whether to count the warp visits of each block too. Only PTX can.
    pub warps: bool,
    /// Whether a PTX module will be linked with others.
    pub library: bool,
}
