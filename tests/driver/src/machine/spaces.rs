//! The memory that a warp can reach.

use super::WARP;
use crate::error::Fault;
use crate::memory::Memory;
use crate::syntax::Space;

// Shared and local addresses have 32 bits, and each space has a window among generic addresses.
const SHARED_WINDOW: u64 = 0x1000_0000_0000;
const LOCAL_WINDOW: u64 = 0x1001_0000_0000;

/// The generic address of address 0 in `space`.
pub(crate) fn window(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local | Space::Parameter => LOCAL_WINDOW,
        Space::Generic | Space::Global | Space::Constant => 0,
    }
}

/// The space of a generic address, and the address there.
pub(crate) fn resolve(address: u64) -> (Space, u64) {
    match address >> 32 << 32 {
        SHARED_WINDOW => (Space::Shared, address - SHARED_WINDOW),
        LOCAL_WINDOW => (Space::Local, address - LOCAL_WINDOW),
        _ => (Space::Global, address),
    }
}

pub(crate) struct Spaces<'a> {
    pub(crate) global: &'a mut Memory,
    pub(super) shared: &'a mut Memory,
    /// Each is as long as its thread's calls need.
    pub(super) stacks: &'a mut [Vec<u8>; WARP],
}

impl Spaces<'_> {
    /// The `bytes` at `address`, which is a multiple of that power of two.
    #[inline]
    pub(crate) fn access(
        &mut self,
        lane: usize,
        space: Space,
        address: u64,
        bytes: usize,
    ) -> Result<&mut [u8], Fault> {
        let (space, address) =
            if space == Space::Generic { resolve(address) } else { (space, address) };
        if address & (bytes as u64 - 1) != 0 {
            return Err(Fault::Misaligned { address, bytes });
        }
        let short = address as u32 as usize;
        let found = match space {
            Space::Shared => self.shared.bytes(short as u64, bytes),
            Space::Local | Space::Parameter => self.stacks[lane].get_mut(short..short + bytes),
            _ => self.global.bytes(address, bytes),
        };
        match found {
            Some(found) => Ok(found),
            None => Err(Fault::OutOfBounds { space, address, bytes }),
        }
    }
}
