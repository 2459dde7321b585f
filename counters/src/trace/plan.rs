//! What a module records, and in which order the lanes of a warp come to it.

use serde::{Deserialize, Serialize};

use super::area::{self, size_bits};
use crate::document::{Check, ensure};
use crate::graph::{CallGraph, Flow, Loops};
use crate::{BlockId, EventId, FunctionId, Listing, LoopId, PlanError, Space, Table, limits};

/// The classes below this are for accesses without a base, by their size.
const FIRST_BASED_CLASS: usize = 8;

/// How to record addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TraceOptions {
    /// How many consecutive work-items of SPIR-V are taken for a warp. PTX has its own warps.
    pub warp_size: u32,
    /// Whether the host gives an area to the launches that it wants recorded, by writing its offset
    /// from the buffer behind the counters. Otherwise the area is right there.
    pub on_demand: bool,
}

impl Default for TraceOptions {
    fn default() -> Self {
        Self { warp_size: 32, on_demand: false }
    }
}

/// An access whose address is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Recorded {
    /// Global, local or generic.
    pub space: Space,
    /// What one lane touches.
    pub bytes: u32,
    /// If it loads or stores matrices, the lanes that each name a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows: Option<u32>,
    /// The parameter that its address is made from. Offsets from that are the same in every run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<u32>,
    /// Its bit among the marks, which the plan chooses.
    pub class: u32,
}

impl Recorded {
    /// An access of so many `bytes`, unless it is of no kind that warps are modelled for.
    pub fn new(space: Space, bytes: Option<u64>, base: Option<u32>) -> Option<Self> {
        let bytes = bytes.filter(|bytes| (1..=limits::RECORDED_BYTES).contains(bytes))? as u32;
        matches!(space, Space::Global | Space::Local | Space::Generic).then_some(Self {
            space,
            bytes,
            rows: None,
            base,
            class: 0,
        })
    }

    /// What its offset is multiplied by.
    pub fn multiplier(&self) -> u32 {
        area::multiplier(size_bits(self.bytes))
    }

    /// Whether it may be part of the footprint.
    pub fn is_marked(&self) -> bool {
        self.space != Space::Local
    }
}

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The work-item has entered a block. In PTX, the record has the active lanes.
    Block,
    /// It goes on in that block, such as after a call.
    Resume,
    /// It touches memory.
    Access(Recorded),
    /// It makes a generic pointer of one into this space.
    Cast(Space),
}

/// A place in a block that writes a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Point {
    /// The position of the instruction in its block.
    pub instruction: u32,
    /// What it writes.
    pub kind: Kind,
}

/// A point, with its place in the order of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Event {
    /// Its function.
    pub function: FunctionId,
    /// Its block.
    pub block: BlockId,
    /// What it records.
    pub point: Point,
    /// Of lanes that wait at different events, those at the lowest rank go first. Callees come before
    /// their callers, and all of a loop before what follows it.
    pub rank: u32,
    /// The last rank of its innermost loop.
    pub loop_end: u32,
    /// One more than the loops that start before it. A work-item logs it while it has written fewer
    /// than `room + share * step + rank + 1` records, so that no loop leaves later code no room.
    pub step: u32,
}

/// The ranks and the steps of a function and its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Need {
    /// One more than the highest rank.
    pub ranks: u32,
    /// The highest step.
    pub steps: u32,
}

/// The constants from which a kernel chooses its groups, each as a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The most work-items of a launch that is traced whole.
    pub whole_bits: u32,
    /// The work-items that are traced of a larger one.
    pub sample_bits: u32,
    /// The rows that those get.
    pub row_bits: u32,
}

impl Need {
    /// That of a kernel with these needs.
    pub fn budget(self) -> Budget {
        let least = size_bits(1 + self.ranks + if self.steps > 1 { 16 } else { 0 });
        let row_bits = least.clamp(7, area::MOST_ROW_BITS);
        let whole_bits = area::RECORD_BITS.saturating_sub(least).min(17);
        Budget {
            whole_bits,
            sample_bits: (area::RECORD_BITS - row_bits).min(12).min(whole_bits),
            row_bits,
        }
    }
}

/// All that is needed to read what a module records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TracePlan {
    /// What was asked for.
    pub options: TraceOptions,
    /// Those of one block follow each other.
    pub events: Table<EventId, Event>,
    /// Those of each function.
    pub needs: Table<FunctionId, Need>,
}

impl TracePlan {
    /// Orders the `points` of each block of the functions that are `traced`. Each point comes with
    /// something of the rewriter's, which is handed back by its event.
    pub fn new<T>(
        listing: &Listing,
        options: TraceOptions,
        traced: impl Fn(FunctionId) -> bool,
        mut points: impl FnMut(FunctionId, BlockId) -> Vec<(Point, T)>,
    ) -> Result<(Self, Table<EventId, T>), PlanError> {
        if !(1..=limits::WARP_SIZE).contains(&options.warp_size) {
            return Err(PlanError::WarpSize);
        }
        let needs = Table::filled(Need::default(), listing.functions.len());
        let (mut plan, mut own) = (Self { options, events: Table::default(), needs }, Vec::new());
        let calls = CallGraph::new(listing);
        for &id in calls.callees_first() {
            let of_callees = || calls.callees(id).iter().map(|&callee| plan.needs[callee]);
            plan.needs[id] = Need {
                ranks: of_callees().map(|need| need.ranks).max().unwrap_or(0),
                steps: of_callees().map(|need| need.steps).max().unwrap_or(1),
            };
            if traced(id) {
                plan.add_function(id, &Flow::new(&listing.functions[id]), |block| {
                    let (found, theirs): (Vec<_>, Vec<_>) = points(id, block).into_iter().unzip();
                    own.extend(theirs);
                    found
                });
            }
        }
        match plan.events.len() <= limits::TRACE_EVENTS {
            true => Ok((plan, own.into())),
            false => Err(PlanError::TooManyEvents),
        }
    }

    fn add_function(
        &mut self,
        function: FunctionId,
        flow: &Flow,
        mut points: impl FnMut(BlockId) -> Vec<Point>,
    ) {
        let (loops, first, need) = (Loops::new(flow), self.events.len(), &mut self.needs[function]);
        let (mut ends, mut classes) = (Table::filled(0, loops.all.len()), Vec::new());
        for block in loops_together(flow, &loops) {
            let inner = loops.of_block[block];
            need.steps += u32::from(inner.is_some_and(|id| loops.all[id].header == block));
            for mut point in points(block) {
                if let Kind::Access(access) = &mut point.kind {
                    choose_class(access, &mut classes);
                }
                let (rank, step) = (need.ranks, need.steps);
                self.events.push(Event { function, block, point, rank, loop_end: rank, step });
                need.ranks += 1;
            }
            inner.into_iter().for_each(|id| ends[id] = need.ranks.saturating_sub(1));
        }
        for (id, inner) in loops.all.entries() {
            inner.parent.into_iter().for_each(|outer| ends[outer] = ends[outer].max(ends[id]));
        }
        for event in self.events.iter_mut().skip(first) {
            event.loop_end = loops.of_block[event.block].map_or(event.rank, |id| ends[id]);
        }
    }

    /// What it adds to the counter buffer.
    pub fn bytes(&self) -> u64 {
        if self.options.on_demand { area::CONTROL_BYTES } else { area::BYTES }.into()
    }

    pub(crate) fn check(&self, listing: &Listing) -> Check {
        let fits = |event: &Event| {
            let function = listing.functions.get(event.function.0 as usize);
            let block = function.and_then(|function| function.blocks.get(event.block.0 as usize));
            let is_sound = |access: Recorded| {
                access.class < u32::BITS
                    && (1..=limits::RECORDED_BYTES).contains(&access.bytes.into())
            };
            block.is_some_and(|block| (event.point.instruction as usize) < block.instructions.len())
                && !matches!(event.point.kind, Kind::Access(access) if !is_sound(access))
        };
        let is_sound = (1..=limits::WARP_SIZE).contains(&self.options.warp_size);
        ensure(is_sound && self.events.iter().all(fits), "its trace does not fit its listing")
    }
}

/// Each base and size gets a class, while there are any left.
fn choose_class(access: &mut Recorded, classes: &mut Vec<(u32, u32)>) {
    let bits = size_bits(access.bytes);
    let own = access.base.filter(|_| access.is_marked()).and_then(|base| {
        let known = classes.iter().position(|&class| class == (base, bits));
        let at = known.unwrap_or(classes.len());
        (FIRST_BASED_CLASS + at < u32::BITS as usize).then(|| {
            classes.extend(known.is_none().then_some((base, bits)));
            (FIRST_BASED_CLASS + at) as u32
        })
    });
    (access.base, access.class) = (access.base.filter(|_| own.is_some()), own.unwrap_or(bits));
}

/// The reachable blocks in reverse postorder, but with nothing between the blocks of a loop.
fn loops_together(flow: &Flow, loops: &Loops) -> Vec<BlockId> {
    let mut inside = Table::<LoopId, Vec<BlockId>>::filled(Vec::new(), loops.all.len());
    let headed = |block| loops.of_block[block].filter(|&id| loops.all[id].header == block);
    let (mut pending, mut order) = (Vec::new(), Vec::new());
    for block in flow.reverse_postorder().rev() {
        let around = headed(block).map_or(loops.of_block[block], |id| loops.all[id].parent);
        around.map_or(&mut pending, |id| &mut inside[id]).push(block);
    }
    while let Some(block) = pending.pop() {
        order.push(block);
        headed(block).into_iter().for_each(|id| pending.append(&mut inside[id]));
    }
    order
}
