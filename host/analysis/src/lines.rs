//! Source lines: their work, and how often they ran.

use std::collections::BTreeMap;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{
    BlockId, FileId, FunctionCounts, FunctionId, Listing, Location, LocationId, LoopId, limits,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::work::{Work, add, total};

/// A line of a file of one listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The file.
    pub file: FileId,
    /// From 1.
    pub line: u32,
}

impl Place {
    /// The line that `location` is on.
    pub fn of(location: &Location) -> Self {
        Self { file: location.file, line: location.line }
    }
}

/// What one source line did.
#[derive(Debug, Default)]
pub struct Line {
    /// How often work-items came to it.
    pub runs: u128,
    /// What its own instructions did.
    pub work: Work,
    /// Its own instructions, and those of the functions that were inlined at it.
    pub with_inlined: u128,
    /// Its own instructions, by the call that they were inlined at.
    pub inlined_at: BTreeMap<LocationId, u128>,
}

/// `location`, and then each call that it was inlined at, from the inside out.
pub fn frames(listing: &Listing, location: Option<LocationId>) -> impl Iterator<Item = &Location> {
    let find = |id: Option<LocationId>| id.map(|id| &listing.locations[id]);
    std::iter::successors(find(location), move |inner| find(inner.inlined_at))
        .take(1 + limits::INLINING_DEPTH)
}

/// The line of `function` itself that each of its instructions comes from, or was inlined at.
pub fn own_places(listing: &Listing, function: FunctionId) -> impl Iterator<Item = Place> {
    let instructions = listing.functions[function].blocks.iter().flat_map(|b| &b.instructions);
    instructions.filter_map(|at| frames(listing, at.location).last()).map(Place::of)
}

/// Adds the lines of one function to `lines`.
pub(crate) fn add_lines(
    lines: &mut BTreeMap<Place, Line>,
    listing: &Listing,
    flow: &Flow,
    nest: &Loops,
    counts: &FunctionCounts,
) {
    // Each inlined copy of a line runs on its own account, even where two share a block.
    let mut copies = FxHashMap::<(Place, Option<LocationId>), Vec<BlockId>>::default();
    let mut seen = FxHashSet::default();
    for (id, block) in flow.function.blocks.entries().filter(|&(id, _)| flow.is_reachable(id)) {
        let visits = counts.blocks[id];
        for instruction in &block.instructions {
            seen.clear();
            for (depth, location) in frames(listing, instruction.location).enumerate() {
                let place = Place::of(location);
                let line = lines.entry(place).or_default();
                if depth == 0 {
                    line.work.add(listing, counts, id, instruction);
                    if let Some(call) = location.inlined_at {
                        add(line.inlined_at.entry(call).or_default(), visits);
                    }
                }
                if seen.insert(place) {
                    add(&mut line.with_inlined, visits);
                }
                let blocks = copies.entry((place, location.inlined_at)).or_default();
                if blocks.last() != Some(&id) {
                    blocks.push(id);
                }
            }
        }
    }
    for ((place, _), blocks) in copies {
        add(&mut lines.entry(place).or_default().runs, runs(&blocks, flow, nest, counts));
    }
}

/// Counts as gcov does: arrivals from other lines, and turns of a loop that stay on the line.
fn runs(blocks: &[BlockId], flow: &Flow, nest: &Loops, counts: &FunctionCounts) -> u128 {
    let mut arrivals =
        if blocks.first() == Some(&BlockId::ENTRY) { counts.calls.into() } else { 0 };
    // For each loop: its turns that end on the line, and the arrivals within it.
    let mut turns = BTreeMap::<Option<LoopId>, (u128, u128)>::new();
    for &edge in blocks.iter().flat_map(|&block| flow.incoming(block)) {
        let (closing, arriving) = turns.entry(nest.of_edge[edge]).or_default();
        if blocks.binary_search(&flow.function.edges[edge].from).is_err() {
            add(&mut arrivals, counts.edges[edge]);
            add(arriving, counts.edges[edge]);
        } else if flow.closes_loop(edge) {
            add(closing, counts.edges[edge]);
        }
    }
    let staying = turns.values().map(|(closing, arriving)| closing.saturating_sub(*arriving));
    let busiest = blocks.iter().map(|&block| counts.blocks[block]).max().unwrap_or(0);
    total(staying.chain([arrivals])).max(busiest.into())
}
