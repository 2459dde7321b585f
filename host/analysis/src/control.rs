//! Branches and loops.

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{
    BlockId, EdgeId, Function, FunctionCounts, LocationId, LoopId, Table, Target,
};
use bbprof_text::units::share;

use crate::work::{add, total};

/// A block with more than one way out.
pub struct Branch {
    /// The block that it ends.
    pub block: BlockId,
    /// Where it is in the source.
    pub location: Option<LocationId>,
    /// The edges that it chooses among.
    pub ways: Vec<EdgeId>,
    /// How often any of them was taken.
    pub visits: u128,
    /// How often the commonest way was taken.
    pub commonest: u128,
    /// Whether some way leaves the innermost loop around it.
    pub ends_loop: bool,
    /// The lane slots that stood idle because of it. Zero unless warps were counted.
    pub idle_lanes: u128,
}

impl Branch {
    /// The share of the commonest way.
    pub fn bias(&self) -> f64 {
        share(self.commonest, self.visits)
    }
}

/// What one loop did.
pub struct LoopCounts {
    /// Its first block.
    pub header: BlockId,
    /// Where it closes in the source.
    pub location: Option<LocationId>,
    /// How deep it is nested.
    pub depth: u32,
    /// How often it was entered.
    pub entries: u128,
    /// How often its body ran.
    pub trips: u128,
    /// With those of inner loops, and without those of callees.
    pub instructions: u128,
}

impl LoopCounts {
    /// Its trips for each entry.
    pub fn mean_trips(&self) -> f64 {
        share(self.trips, self.entries)
    }
}

fn last_location(flow: &Flow, block: BlockId) -> Option<LocationId> {
    flow.function.blocks[block].instructions.iter().rev().find_map(|last| last.location)
}

/// The ways that the end of `block` chooses among.
fn ways(flow: &Flow, block: BlockId) -> impl Iterator<Item = EdgeId> {
    let is_chosen =
        |&edge: &EdgeId| !matches!(flow.function.edges[edge].to, Target::Escape | Target::Abort);
    flow.outgoing(block).iter().copied().filter(is_chosen)
}

/// The ways from `block` out of the innermost loop around it.
pub(super) fn exits(flow: &Flow, nest: &Loops, block: BlockId) -> impl Iterator<Item = EdgeId> {
    ways(flow, block).filter(move |&edge| nest.of_edge[edge] != nest.of_block[block])
}

/// The branches that the entry can reach, in the order of their blocks.
pub(crate) fn branches(flow: &Flow, nest: &Loops, counts: &FunctionCounts) -> Vec<Branch> {
    let forks = flow.function.blocks.ids().filter(|&block| ways(flow, block).nth(1).is_some());
    let branch = |block| {
        let taken = || ways(flow, block).map(|edge| u128::from(counts.edges[edge]));
        Branch {
            block,
            location: last_location(flow, block),
            ways: ways(flow, block).collect(),
            visits: total(taken()),
            commonest: taken().max().unwrap_or(0),
            ends_loop: exits(flow, nest, block).next().is_some(),
            idle_lanes: 0,
        }
    };
    forks.filter(|&block| flow.is_reachable(block)).map(branch).collect()
}

/// The block whose ways out of a loop come ahead of its body. A shader's header only names the loop.
fn first_test(flow: &Flow, nest: &Loops, header: BlockId) -> BlockId {
    /// More than a condition takes.
    const MOST_BLOCKS: usize = 32;
    let is_bare =
        flow.function.blocks[header].instructions.len() == 1 && ways(flow, header).count() == 1;
    let later = (header.0..flow.function.blocks.len() as u32).map(BlockId).take(if is_bare {
        MOST_BLOCKS
    } else {
        0
    });
    let mut own = later.take_while(|&block| nest.of_block[block] == nest.of_block[header]);
    own.find(|&block| exits(flow, nest, block).next().is_some()).unwrap_or(header)
}

pub(super) fn loops(
    flow: &Flow,
    nest: &Loops,
    counts: &FunctionCounts,
) -> Table<LoopId, LoopCounts> {
    let edges = &flow.function.edges;
    let mut loops: Table<LoopId, LoopCounts> = (nest.all.iter())
        .map(|found| {
            let header = found.header;
            let back = flow.incoming(header).iter().filter(|&&edge| flow.closes_loop(edge));
            let latches = back.map(|&edge| edges[edge].from);
            // A loop that tests at the top visits its header once more than its body.
            let tests_at_top = latches.clone().all(|at| exits(flow, nest, at).next().is_none());
            let test = first_test(flow, nest, header);
            let refused = exits(flow, nest, test).filter(|_| tests_at_top);
            let refused = total(refused.map(|edge| counts.edges[edge]));
            LoopCounts {
                header,
                location: latches
                    .rev()
                    .chain([header, test])
                    .find_map(|at| last_location(flow, at)),
                depth: found.depth,
                entries: if header == BlockId::ENTRY { counts.calls.into() } else { 0 },
                trips: u128::from(counts.blocks[header]).saturating_sub(refused),
                instructions: 0,
            }
        })
        .collect();
    for (id, edge) in edges.entries().filter(|&(id, _)| counts.edges[id] > 0) {
        let mut entered = edge.to.block().and_then(|to| nest.of_block[to]);
        while let Some(inner) = entered.filter(|_| entered != nest.of_edge[id]) {
            add(&mut loops[inner].entries, counts.edges[id]);
            entered = nest.all[inner].parent;
        }
    }
    for (block, inner) in nest.of_block.entries() {
        if let Some(inner) = *inner {
            add(&mut loops[inner].instructions, block_instructions(flow.function, counts, block));
        }
    }
    for (inner, found) in nest.all.entries() {
        if let Some(outer) = found.parent {
            let instructions = loops[inner].instructions;
            add(&mut loops[outer].instructions, instructions);
        }
    }
    loops
}

pub(super) fn block_instructions(
    function: &Function,
    counts: &FunctionCounts,
    block: BlockId,
) -> u128 {
    u128::from(counts.blocks[block]) * function.blocks[block].instructions.len() as u128
}
