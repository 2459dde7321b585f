//! The sums that every part of a kernel has: instructions, flops, bytes and lanes.

use std::collections::BTreeMap;
use std::num::Saturating;

use bbprof_counters::{
    AccessCounts, BlockId, Class, Direction, FunctionCounts, Instruction, Listing, Precision,
    Space, Traced, Unit,
};
use bbprof_text::units::{percent, share};

/// The lanes of NVIDIA's warp.
pub(crate) const WARP: u128 = 32;

/// Every class, in the order of reports.
pub const CLASSES: [Class; 14] = {
    use Class::*;
    [
        Integer, Float, Math, Tensor, Logic, Convert, Move, Memory, Atomic, Barrier, Collective,
        Control, Call, Other,
    ]
};

/// Those that arithmetic outside tensor cores has.
pub const PRECISIONS: [Precision; 4] =
    [Precision::F16, Precision::Bf16, Precision::F32, Precision::F64];

/// Every address space, in the order of reports.
pub const SPACES: [Space; 6] =
    [Space::Global, Space::Local, Space::Constant, Space::Private, Space::Generic, Space::Image];

/// Adds without wrapping. A count times a size fits 128 bits, so only a sum can overflow.
pub fn add(sum: &mut u128, more: impl Into<u128>) {
    *sum = sum.saturating_add(more.into());
}

/// Sums without wrapping.
pub fn total<T: Into<u128>>(parts: impl IntoIterator<Item = T>) -> u128 {
    parts.into_iter().map(|part| Saturating(part.into())).sum::<Saturating<u128>>().0
}

/// The accesses of one address space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes read.
    pub read: u128,
    /// Bytes written.
    pub written: u128,
    /// Reads whose size is not known.
    pub unsized_reads: u128,
    /// Writes whose size is not known.
    pub unsized_writes: u128,
}

impl Traffic {
    /// Bytes read and written.
    pub fn bytes(self) -> u128 {
        total([self.read, self.written])
    }

    /// Reads and writes whose size is not known.
    pub fn unsized_accesses(self) -> u128 {
        total([self.unsized_reads, self.unsized_writes])
    }
}

/// The requests of warps to global or to local memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requests {
    /// How many there were.
    pub count: u128,
    /// Their sectors, or their wavefronts.
    pub pieces: u128,
    /// The fewest that their bytes could take.
    pub ideal: u128,
    /// The wavefronts that are due to bank conflicts.
    pub conflicts: u128,
    /// The most lanes of each that have one address.
    pub crowds: u128,
}

impl Requests {
    /// Adds `more`.
    pub fn merge(&mut self, more: Self) {
        add(&mut self.count, more.count);
        add(&mut self.pieces, more.pieces);
        add(&mut self.ideal, more.ideal);
        add(&mut self.conflicts, more.conflicts);
        add(&mut self.crowds, more.crowds);
    }
}

impl From<&AccessCounts> for Requests {
    fn from(own: &AccessCounts) -> Self {
        let [count, pieces, ideal, conflicts, crowds] =
            [own.requests, own.pieces, own.ideal, own.conflicts, own.crowds].map(u128::from);
        Self { count, pieces, ideal, conflicts, crowds }
    }
}

/// What some instructions did. The maps hold no zeros.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// Executions by work-items.
    pub instructions: u128,
    /// Those, by class.
    pub classes: BTreeMap<Class, u128>,
    /// Floating-point operations.
    pub flops: BTreeMap<(Unit, Precision), u128>,
    /// Matrix products whose shape is not in the instruction.
    pub unsized_products: u128,
    /// Memory accesses.
    pub traffic: BTreeMap<Space, Traffic>,
    /// Atomic operations that took effect.
    pub atomics: u128,
    /// Barriers and fences that took effect.
    pub barriers: u128,
    /// Executions by work-items, of the instructions whose warps were counted.
    pub active_lanes: u128,
    /// Executions by warps.
    pub warp_instructions: u128,
    /// The lanes of a warp, if addresses were recorded.
    pub warp_size: Option<u32>,
    /// Executions by work-items, in kernels whose addresses were recorded.
    pub traced_instructions: u128,
    /// The requests to global and to local memory in those.
    pub requests: BTreeMap<Space, Requests>,
    /// Whether the requests and the warps are scaled up from a sample.
    pub is_estimate: bool,
}

impl Work {
    /// Adds every execution of `instruction`, which is in `block`.
    pub fn add(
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

    /// Notes that all of it is from a kernel that was `traced`.
    pub(crate) fn set_traced(&mut self, traced: Traced) {
        (self.warp_size, self.is_estimate) = (Some(traced.warp_size), traced.is_estimate);
        self.traced_instructions = self.instructions;
    }

    /// The requests to `space`.
    pub fn requests_to(&self, space: Space) -> Requests {
        self.requests.get(&space).copied().unwrap_or_default()
    }

    /// A `figure` that comes from its requests or its warps, marked if those are estimates.
    pub fn marked(&self, figure: String) -> String {
        if self.is_estimate { format!("~{figure}") } else { figure }
    }

    /// Its lane utilisation in words, or nothing.
    pub fn spell_lanes(&self) -> String {
        self.lane_utilisation().map(|used| self.marked(percent(used))).unwrap_or_default()
    }

    /// The lanes of its warps.
    pub fn lanes(&self) -> u128 {
        self.warp_size.map_or(WARP, u128::from)
    }

    /// Adds `more`.
    pub fn merge(&mut self, more: &Self) {
        (self.warp_size, self.is_estimate) =
            (self.warp_size.max(more.warp_size), self.is_estimate || more.is_estimate);
        add(&mut self.traced_instructions, more.traced_instructions);
        more.requests
            .iter()
            .for_each(|(&space, &more)| self.requests.entry(space).or_default().merge(more));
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

    /// The instructions of `class`.
    pub fn class(&self, class: Class) -> u128 {
        self.classes.get(&class).copied().unwrap_or(0)
    }

    /// The operations of `unit`, by precision.
    pub fn precisions(&self, unit: Unit) -> impl Iterator<Item = (Precision, u128)> {
        let of_unit = self.flops.iter().filter(move |(kind, _)| kind.0 == unit);
        of_unit.map(|(kind, &count)| (kind.1, count))
    }

    /// The arithmetic operations in `precision`.
    pub fn arithmetic(&self, precision: Precision) -> u128 {
        self.flops.get(&(Unit::Arithmetic, precision)).copied().unwrap_or(0)
    }

    /// The operations of `unit`, in all precisions.
    pub fn flops_of(&self, unit: Unit) -> u128 {
        total(self.precisions(unit).map(|(_, count)| count))
    }

    /// Arithmetic and tensor operations. The cost of a math function is not known.
    pub fn all_flops(&self) -> u128 {
        total([Unit::Arithmetic, Unit::Tensor].map(|unit| self.flops_of(unit)))
    }

    /// The accesses of `space`.
    pub fn space(&self, space: Space) -> Traffic {
        self.traffic.get(&space).copied().unwrap_or_default()
    }

    /// Whether more bytes of global memory may have moved than could be summed.
    pub fn global_is_incomplete(&self) -> bool {
        self.space(Space::Global).unsized_accesses() > 0
            || self.traffic.contains_key(&Space::Generic)
    }

    /// Flops for each byte of global memory.
    pub fn intensity(&self) -> Option<f64> {
        let bytes = self.space(Space::Global).bytes();
        (bytes > 0 && self.unsized_products == 0).then(|| share(self.all_flops(), bytes))
    }

    /// The lanes of all warp instructions, active or not.
    pub fn lane_slots(&self) -> u128 {
        self.warp_instructions.saturating_mul(self.lanes())
    }

    /// The share of a warp's lanes that were active, if warps were counted.
    pub fn lane_utilisation(&self) -> Option<f64> {
        (self.warp_instructions > 0).then(|| share(self.active_lanes, self.lane_slots()))
    }
}
