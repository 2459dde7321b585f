//! What an instruction works on.

use std::cell::RefMut;

use super::special::Place;
use super::{Lanes, Row, Spaces, WARP};
use crate::program::{Register, Source};

/// The lanes of one warp that run an instruction together.
pub(crate) struct Threads<'a> {
    pub(crate) lanes: Lanes,
    pub(crate) registers: RefMut<'a, Vec<Row>>,
    pub(crate) spaces: Spaces<'a>,
    pub(super) place: &'a Place<'a>,
    /// Where the call's part of each stack starts.
    pub(super) stack_start: u64,
}

impl Threads<'_> {
    #[inline]
    pub(crate) fn read(&self, source: Source) -> Row {
        match source {
            Source::Register(register) => self.registers[register.number],
            Source::Not(register) => self.registers[register.number].map(|bit| !bit & 1),
            Source::Constant(value) => [value; WARP],
            Source::Special(special) => {
                std::array::from_fn(|lane| special.value(self.place, lane).into())
            }
            Source::Variable(id, offset) => {
                [self.place.launch.variables[id.0].wrapping_add(offset); WARP]
            }
            Source::Stack(offset) => [self.stack_start.wrapping_add(offset); WARP],
        }
    }

    #[inline]
    pub(crate) fn write(&mut self, register: Register, value: impl Fn(usize) -> u64) {
        let row = &mut self.registers[register.number];
        let set = |lane: usize| row[lane] = value(lane) & register.mask;
        // The compiler makes vector code of the first.
        if self.lanes == Lanes::ALL { (0..WARP).for_each(set) } else { self.lanes.for_each(set) }
    }

    /// Each lane cancels a block that has not started, if there is one.
    pub(crate) fn cancel_blocks(&self) {
        let cancelled = &self.place.launch.cancelled;
        cancelled.set(cancelled.get() + self.lanes.count() as u64);
    }

    /// Those of the lanes in which `predicate` holds.
    pub(super) fn holding(&self, predicate: Source) -> Lanes {
        let row = self.read(predicate);
        self.lanes.such_that(|lane| row[lane] & 1 == 1)
    }
}
