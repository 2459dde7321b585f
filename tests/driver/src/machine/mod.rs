//! Runs a launch. Its blocks run one after another, and the warps of a block take turns.

mod block;
mod calls;
mod lanes;
mod meeting;
mod spaces;
mod special;
mod threads;
mod warp;

pub(crate) use lanes::{Lanes, Row, UNDEFINED_ROW, WARP};
pub(crate) use spaces::{Spaces, resolve, window};
pub(crate) use special::Special;
pub(crate) use threads::Threads;

use std::cell::Cell;

use crate::error::Failure;
use crate::memory::Memory;
use crate::program::{FunctionId, Program};

pub(crate) const MULTIPROCESSORS: u32 = 2;

/// The blocks of a grid, and the threads and dynamic shared memory of each.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Shape {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

pub(crate) fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().fold(1, |all: u64, size| all.saturating_mul(size.into()))
}

/// The coordinates of the element `linear` in a box of `sizes`.
fn coordinates(linear: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|along| along as u32)
}

pub(crate) struct Launch<'a> {
    pub(crate) program: &'a Program,
    /// The address of each of its variables.
    pub(crate) variables: &'a [u64],
    pub(crate) kernel: FunctionId,
    pub(crate) shape: Shape,
    /// The kernel's parameters, each at its offset.
    pub(crate) arguments: &'a [u8],
    /// How many instructions all warps together may run.
    pub(crate) budget: u64,
    /// How many of the last blocks are not to run.
    pub(crate) cancelled: Cell<u64>,
}

impl Launch<'_> {
    /// Returns how many instructions the warps ran.
    pub(crate) fn run(&self, global: &mut Memory) -> Result<u64, Failure> {
        let mut budget = self.budget;
        for number in
            (0..).take_while(|number| number + self.cancelled.get() < volume(self.shape.grid))
        {
            budget = block::run(self, number, global, budget)?;
        }
        Ok(self.budget - budget)
    }
}
