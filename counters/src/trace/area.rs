//! The memory that the probe writes in one launch. It starts as zeros, and holds 32-bit words.
//!
//! **The log** is a table with a column for each work-item of the groups that are traced. Its first
//! row holds how many records each has written, and how many blocks it has entered. A record is an
//! address or a mask of lanes, and then its [`tag`]. Which groups are traced, and when a work-item
//! stops writing, follow from the size of the launch alone, so every run records the same.
//!
//! **The marks** are a multiresolution bitmap, after Estan, Varghese and Fisk, "Bitmap algorithms
//! for counting active flows on high speed links" (IMC 2003). An address is hashed, and the leading
//! zeros of the hash are its level. Once a level is full, it and all below it are left alone, so
//! that most accesses only compute their hash.

use crate::EventId;

/// Launches that have started with this area. Only one gives figures.
pub const LAUNCHES: u32 = 0;
/// The number of the kernel, plus 1.
pub const KERNEL: u32 = 4;
/// One of every 2 to a power groups is traced. This is that power, plus 1.
pub const SHIFT: u32 = 8;
/// The log has 2 to this power columns.
pub const COLUMN_BITS: u32 = 12;
/// Each group has 2 to this power of them.
pub const ITEM_BITS: u32 = 16;
/// With [`SHARE`], this gives the limit of each event. It can be negative.
pub const ROOM: u32 = 20;
/// The records that each step of an event adds to its limit.
pub const SHARE: u32 = 24;
/// The work-items of a group.
pub const ITEMS: u32 = 28;
/// The groups of the launch.
pub const GROUPS: u32 = 32;
/// The lowest level that is not full, with none full above it.
pub const FLOOR: u32 = 128;
/// An earlier value of that, on a cache line that can stay near each multiprocessor.
pub const KNOWN_FLOOR: u32 = 256;
/// For each level, the words that have a mark.
pub const FILLED: u32 = 384;
/// For each class, in 16 bytes: its base in two words, and its [`size_bits`].
pub const CLASSES: u32 = 512;
/// For each level, its words. Each class has one bit in them.
pub const MARKS: u32 = 1024;
/// Where the log starts.
pub const LOG: u32 = MARKS + (LEVELS << WORD_BITS) * 4;
/// The size of the area.
pub const BYTES: u32 = LOG + (8 << RECORD_BITS);
/// An area that is given on demand is found through a word on a line of this size.
pub const CONTROL_BYTES: u32 = 128;

/// How many levels there are.
pub const LEVELS: u32 = 24;
/// A level has 2 to this power words.
pub const WORD_BITS: u32 = 13;
/// A level with marks in so many words is full.
pub const FULL: u32 = 1 << (WORD_BITS - 1);
/// The log has room for 2 to this power records.
pub const RECORD_BITS: u32 = 21;
/// It has at most 2 to this power rows.
pub const MOST_ROW_BITS: u32 = 16;
/// An address keeps these bits of its upper half.
pub const UPPER_MASK: u32 = (1 << 10) - 1;
/// 2³² over the golden ratio, which spreads consecutive numbers most evenly.
pub const GOLDEN: u32 = 0x9e37_79b9;
/// The multipliers of the hash of an address.
pub const MIXERS: [u32; 2] = [0x85eb_ca6b, 0xc2b2_ae35];

/// Where an address of the log points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    /// Nowhere: its guard did not hold.
    Nothing,
    /// Global memory.
    Global,
    /// Local memory.
    Local,
    /// Private memory, or one that the device could not tell.
    Other,
}

impl Region {
    /// Its part of a tag.
    pub fn bits(self) -> u32 {
        (self as u32) << 10
    }
}

/// The second word of a record of `event`, before its region and the upper bits of its address.
pub fn tag(event: EventId) -> u32 {
    (event.0 + 1) << 12
}

/// The logarithm of `bytes`, rounded up.
pub fn size_bits(bytes: u32) -> u32 {
    bytes.next_power_of_two().ilog2()
}

/// The hash of an access is this times its offset from its base.
pub fn multiplier(size_bits: u32) -> u32 {
    GOLDEN >> size_bits.min(7) | 1
}

/// The word of its level that `hash` marks, for an offset with this `upper` half.
pub(super) fn word_of(hash: u32, upper: u32) -> u32 {
    let mixed = hash.wrapping_add(upper).wrapping_mul(MIXERS[0]);
    (mixed ^ mixed >> 15).wrapping_mul(MIXERS[1]) >> (32 - WORD_BITS)
}

/// An area that has been read back. Zeros at its end may be missing.
#[derive(Clone, Copy)]
pub(super) struct Area<'a>(pub(super) &'a [u8]);

/// One entry of the log.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) event: EventId,
    pub(super) region: Region,
    /// An address, or a mask.
    pub(super) value: u64,
}

impl Area<'_> {
    pub(super) fn word(self, at: u32) -> u32 {
        let bytes = self.0.get(at as usize..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes))
    }

    /// Both words at `index` of the log.
    pub(super) fn entry(self, index: u32) -> [u32; 2] {
        [0, 4].map(|part| self.word(LOG + (index % (1 << RECORD_BITS)) * 8 + part))
    }

    pub(super) fn record(self, index: u32) -> Option<Record> {
        let [lower, tag] = self.entry(index);
        let regions = [Region::Nothing, Region::Global, Region::Local, Region::Other];
        Some(Record {
            event: EventId((tag >> 12).checked_sub(1)?),
            region: regions[tag as usize >> 10 & 3],
            value: u64::from(tag & UPPER_MASK) << 32 | u64::from(lower),
        })
    }
}
