//! What the caller of [`instrument`](crate::instrument) can choose.

use bbprof_counters::{Placement, TraceOptions};

bitflags::bitflags! {
    /// Optional device features that counters can use. They are exact without any.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        /// 64-bit integers. Without them, a count is a pair of 32-bit halves.
        const INT64 = 1;
        /// 64-bit atomics. Without them, the carry goes into the upper half by a second add.
        const ATOMICS64 = 2;
        /// Sums over a subgroup, which are used only with no local memory.
        const SUBGROUPS = 4;
    }
}

/// How to instrument. The default asks nothing of a device that the original does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// How to place the counters.
    pub placement: Placement,
    /// What the device has. By default, what the module itself already needs.
    pub features: Option<Features>,
    /// The bytes of local memory that each kernel may take on top of its own, to sum counters over
    /// a work-group. By default, what is left of 16 KiB, or none if arguments size local memory.
    /// With 0, no barrier is added either. With [`Features::SUBGROUPS`] too, the code is that for
    /// a GPU, which the compilers of CPU runtimes may get wrong.
    pub local_memory: Option<u32>,
    /// Also count calls that other modules make to exported functions. A module without kernels
    /// always does.
    pub library: bool,
    /// Also record addresses, for memory figures and idle lanes.
    pub memory: Option<TraceOptions>,
}

impl Options {
    pub(crate) fn is_for_gpu(self) -> bool {
        self.local_memory == Some(0)
            && self.features.is_some_and(|features| features.contains(Features::SUBGROUPS))
    }
}
