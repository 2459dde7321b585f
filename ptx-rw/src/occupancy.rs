//! How many registers a kernel can have before fewer of its warps fit on a multiprocessor.

/// Each quarter of a multiprocessor has this many registers for each lane.
const REGISTER_FILE: u32 = 512;
/// Registers are given out in multiples of this.
const GRANULE: u32 = 8;
/// With this many or fewer, something other than registers limits occupancy.
const FREE: u32 = 32;
const MOST: u32 = 255;

/// The most registers per thread with which as many warps fit as with `original`.
///
/// A kernel held to this takes every block size and cooperative grid that the original takes.
///
/// ```
/// use bbprof_ptx_rw::register_cap;
///
/// assert_eq!([12, 33, 64, 65, 81, 129, 169].map(register_cap), [32, 40, 64, 72, 96, 168, 255]);
/// ```
pub fn register_cap(original: u32) -> u32 {
    let warps = REGISTER_FILE / original.clamp(FREE, MOST).next_multiple_of(GRANULE);
    (REGISTER_FILE / warps / GRANULE * GRANULE).min(MOST)
}
