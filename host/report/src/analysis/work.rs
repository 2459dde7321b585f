//! The sums that every part of a kernel has: instructions, flops, bytes and lanes.

use std::collections::BTreeMap;
use std::num::Saturating;

use bbprof_counters::{
    BlockId, Class, Direction, FunctionCounts, Instruction, Listing, Precision, Space, Unit,
};

use crate::units::share;

/// The lanes of a warp.
pub(crate) const WARP: u128 = 32;

pub(crate) const CLASSES: [Class; 14] = {
    use Class::*;
    [
        Integer, Float, Math, Tensor, Logic, Convert, Move, Memory, Atomic, Barrier, Collective,
        Control, Call, Other,
    ]
};

/// Those that arithmetic outside tensor cores has.
pub(crate) const PRECISIONS: [Precision; 4] =
    [Precision::F16, Precision::Bf16, Precision::F32, Precision::F64];

pub(crate) const SPACES: [Space; 6] =
    [Space::Global, Space::Local, Space::Constant, Space::Private, Space::Generic, Space::Image];

/// Adds without wrapping. A count times a size fits 128 bits, so only a sum can overflow.
pub(crate) fn add(sum: &mut u128, more: impl Into<u128>) {
    *sum = sum.saturating_add(more.into());
}

pub(crate) fn total<T: Into<u128>>(parts: impl IntoIterator<Item = T>) -> u128 {
    parts.into_iter().map(|part| Saturating(part.into())).sum::<Saturating<u128>>().0
}

/// The accesses of one address space.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub read: u128,
    pub written: u128,
    /// Accesses, not bytes.
    pub unsized_reads: u128,
    pub unsized_writes: u128,
}

impl Traffic {
    pub(crate) fn bytes(self) -> u128 {
        total([self.read, self.written])
    }

    pub(crate) fn unsized_accesses(self) -> u128 {
        total([self.unsized_reads, self.unsized_writes])
    }
}

/// What some instructions did. The maps hold no zeros.
#[derive(Clone, Debug, Default)]
pub(crate) struct Work {
    pub instructions: u128,
    pub classes: BTreeMap<Class, u128>,
    pub flops: BTreeMap<(Unit, Precision), u128>,
    /// Matrix products whose shape is not in the instruction.
    pub unsized_products: u128,
    pub traffic: BTreeMap<Space, Traffic>,
    /// Those that took effect.
    pub atomics: u128,
    pub barriers: u128,
    /// Of the instructions whose warps were counted: executions by work-items, and by warps.
    pub active_lanes: u128,
    pub warp_instructions: u128,
}

impl Work {
    /// Adds every execution of `instruction`, which is in `block`.
    pub(crate) fn add(
        &mut self,
        listing: &Listing,
        counts: &FunctionCounts,
        block: BlockId,
        instruction: &Instruction,
    ) {
        let reached = counts.blocks[block];
        if reached == 0 {
            return;
        }
        let operation = &listing.operations[instruction.operation];
        add(&mut self.instructions, reached);
        add(self.classes.entry(operation.class).or_default(), reached);
        if counts.warps.has(block) {
            add(&mut self.active_lanes, reached);
            add(&mut self.warp_instructions, counts.warps[block]);
        }
        let times = u128::from(counts.effective(block, instruction));
        if times == 0 {
            return;
        }
        match operation.class {
            Class::Atomic => add(&mut self.atomics, times),
            Class::Barrier => add(&mut self.barriers, times),
            Class::Tensor if operation.flops.is_none() => add(&mut self.unsized_products, times),
            _ => {}
        }
        if let Some(flops) = operation.flops.filter(|flops| flops.count > 0) {
            let sum = self.flops.entry((flops.unit, flops.precision)).or_default();
            add(sum, times * u128::from(flops.count));
        }
        for access in &operation.accesses {
            let traffic = self.traffic.entry(access.space).or_default();
            let sum = match (access.direction, access.bytes) {
                (Direction::Read, Some(_)) => &mut traffic.read,
                (Direction::Write, Some(_)) => &mut traffic.written,
                (Direction::Read, None) => &mut traffic.unsized_reads,
                (Direction::Write, None) => &mut traffic.unsized_writes,
            };
            add(sum, times * u128::from(access.bytes.unwrap_or(1)));
        }
    }

    pub(crate) fn merge(&mut self, more: &Self) {
        add(&mut self.instructions, more.instructions);
        add(&mut self.unsized_products, more.unsized_products);
        add(&mut self.atomics, more.atomics);
        add(&mut self.barriers, more.barriers);
        add(&mut self.active_lanes, more.active_lanes);
        add(&mut self.warp_instructions, more.warp_instructions);
        more.classes.iter().for_each(|(&class, &n)| add(self.classes.entry(class).or_default(), n));
        more.flops.iter().for_each(|(&kind, &n)| add(self.flops.entry(kind).or_default(), n));
        for (&space, more) in &more.traffic {
            let traffic = self.traffic.entry(space).or_default();
            add(&mut traffic.read, more.read);
            add(&mut traffic.written, more.written);
            add(&mut traffic.unsized_reads, more.unsized_reads);
            add(&mut traffic.unsized_writes, more.unsized_writes);
        }
    }

    pub(crate) fn class(&self, class: Class) -> u128 {
        self.classes.get(&class).copied().unwrap_or(0)
    }

    /// The operations of `unit`, by precision.
    pub(crate) fn precisions(&self, unit: Unit) -> impl Iterator<Item = (Precision, u128)> {
        let of_unit = self.flops.iter().filter(move |(kind, _)| kind.0 == unit);
        of_unit.map(|(kind, &count)| (kind.1, count))
    }

    pub(crate) fn arithmetic(&self, precision: Precision) -> u128 {
        self.flops.get(&(Unit::Arithmetic, precision)).copied().unwrap_or(0)
    }

    pub(crate) fn flops_of(&self, unit: Unit) -> u128 {
        total(self.precisions(unit).map(|(_, count)| count))
    }

    /// Arithmetic and tensor operations. The cost of a math function is not known.
    pub(crate) fn all_flops(&self) -> u128 {
        total([Unit::Arithmetic, Unit::Tensor].map(|unit| self.flops_of(unit)))
    }

    pub(crate) fn space(&self, space: Space) -> Traffic {
        self.traffic.get(&space).copied().unwrap_or_default()
    }

    /// Whether more bytes of global memory may have moved than could be summed.
    pub(crate) fn global_is_incomplete(&self) -> bool {
        self.space(Space::Global).unsized_accesses() > 0
            || self.traffic.contains_key(&Space::Generic)
    }

    /// Flops for each byte of global memory.
    pub(crate) fn intensity(&self) -> Option<f64> {
        let bytes = self.space(Space::Global).bytes();
        (bytes > 0 && self.unsized_products == 0).then(|| share(self.all_flops(), bytes))
    }

    pub(crate) fn lane_slots(&self) -> u128 {
        self.warp_instructions.saturating_mul(WARP)
    }

    /// The share of a warp's lanes that were active, if warps were counted.
    pub(crate) fn lane_utilisation(&self) -> Option<f64> {
        (self.warp_instructions > 0).then(|| share(self.active_lanes, self.lane_slots()))
    }
}
