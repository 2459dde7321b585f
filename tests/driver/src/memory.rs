//! Allocations with gaps between them, so that an access outside of one is found.

use std::sync::atomic::{AtomicU64, Ordering};

/// What memory and registers hold before they are written, so that nothing can rely on zeros.
pub(crate) const UNDEFINED: u8 = 0xcd;
/// The least distance between two allocations, and the alignment of each.
pub(crate) const GAP: u64 = 4096;

/// Linux maps nothing here, so a host that follows a device's address crashes, as it should.
/// No address is used twice.
static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(0x2000_0000_0000);

pub(crate) struct Allocation {
    pub(crate) start: u64,
    pub(crate) bytes: Vec<u8>,
}

impl Allocation {
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.bytes.len() as u64
    }

    /// Whether the host can follow its addresses.
    pub(crate) fn is_on_host(&self) -> bool {
        self.start == self.bytes.as_ptr() as u64
    }
}

/// The global memory of a context, or the shared memory of a block.
#[derive(Default)]
pub(crate) struct Memory {
    /// In the order of their addresses.
    allocations: Vec<Allocation>,
    /// The one that was last accessed.
    latest: usize,
}

impl Memory {
    pub(crate) fn place(&mut self, start: u64, bytes: Vec<u8>) -> u64 {
        let at = self.allocations.partition_point(|other| other.start < start);
        self.allocations.insert(at, Allocation { start, bytes });
        start
    }

    pub(crate) fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        let room = (bytes.len() as u64).next_multiple_of(GAP) + GAP;
        self.place(NEXT_ADDRESS.fetch_add(room, Ordering::Relaxed), bytes)
    }

    pub(crate) fn allocate_on_host(&mut self, mut bytes: Vec<u8>) -> u64 {
        self.place(bytes.as_mut_ptr().expose_provenance() as u64, bytes)
    }

    /// Says whether an allocation started at `address`.
    pub(crate) fn free(&mut self, address: u64) -> bool {
        let found = self.allocations.binary_search_by_key(&address, |one| one.start);
        self.latest = 0;
        found.map(|at| self.allocations.remove(at)).is_ok()
    }

    pub(crate) fn find(&mut self, address: u64) -> Option<&mut Allocation> {
        if !self.allocations.get(self.latest)?.holds(address) {
            let after = self.allocations.partition_point(|one| one.start <= address);
            self.latest = after.saturating_sub(1);
        }
        self.allocations.get_mut(self.latest).filter(|one| one.holds(address))
    }

    pub(crate) fn bytes(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        let found = self.find(address)?;
        found.bytes[(address - found.start) as usize..].get_mut(..length)
    }
}

/// The number in up to eight bytes.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Fills up to eight bytes with the low end of `number`.
pub(crate) fn put_number(bytes: &mut [u8], number: u64) {
    bytes.iter_mut().zip(number.to_le_bytes()).for_each(|(byte, new)| *byte = new);
}
