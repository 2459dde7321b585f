//! How many registers a kernel with counters may take, so that it runs wherever the original does.

use std::collections::BTreeMap;

use bbprof_ptx_rw::register_cap;

/// Each quarter of an NVIDIA multiprocessor has this many registers for each lane.
const REGISTER_FILE: usize = 512;
/// A block of this many threads puts one warp on each quarter.
const ROUND_OF_WARPS: usize = 128;

/// What is known of the registers that an original kernel takes on an NVIDIA device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Registers {
    /// So many for each thread, as CUDA tells.
    PerThread(u32),
    /// Few enough for a group of so many threads. OpenCL tells no count.
    ForGroupOf(usize),
}

impl Registers {
    /// The most that the kernel may take with counters, if there is a limit to set.
    pub fn cap(self) -> Option<u32> {
        match self {
            Self::PerThread(registers) => Some(register_cap(registers)),
            Self::ForGroupOf(threads) => {
                let rounds = threads.div_ceil(ROUND_OF_WARPS);
                (rounds > 2).then(|| (REGISTER_FILE / rounds / 8 * 8).max(32) as u32)
            }
        }
    }

    /// The caps of `kernels`, for [`Module::instrument_within`](crate::Module::instrument_within).
    pub fn caps(kernels: impl IntoIterator<Item = (String, Self)>) -> BTreeMap<String, u32> {
        kernels.into_iter().filter_map(|(name, registers)| Some((name, registers.cap()?))).collect()
    }
}
