//! Sets of the lanes of a warp, and a value for each lane.

use std::ops::{BitAnd, BitOr, Sub};

use crate::memory::UNDEFINED;

pub(crate) const WARP: usize = 32;

pub(crate) type Row = [u64; WARP];

pub(crate) const UNDEFINED_ROW: Row = [u64::from_le_bytes([UNDEFINED; 8]); WARP];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Lanes(pub(crate) u32);

impl Lanes {
    pub(crate) const ALL: Self = Self(u32::MAX);

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    pub(crate) fn first(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    pub(crate) fn such_that(self, holds: impl Fn(usize) -> bool) -> Self {
        self & Self((0..WARP).fold(0, |all, lane| all | u32::from(holds(lane)) << lane))
    }

    /// Each value that these lanes have in `row`, with the lanes that have it.
    pub(crate) fn by_value(mut self, row: Row) -> impl Iterator<Item = (u64, Self)> {
        std::iter::from_fn(move || {
            let value = *row.get(self.first())?;
            let alike = self.such_that(|lane| row[lane] == value);
            self = self - alike;
            Some((value, alike))
        })
    }
}

impl Iterator for Lanes {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let first = (self.0 != 0).then_some(self.first() % WARP);
        self.0 &= self.0.wrapping_sub(1);
        first
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
