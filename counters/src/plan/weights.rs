//! Guesses how often each block and edge runs. A wrong guess costs time, never exactness.

use super::Site;
use crate::graph::{Flow, Loops};
use crate::{BlockId, EdgeId, Table, Target};

/// Trips of a loop, and the odds against leaving it at any one branch.
const TRIPS: f64 = 8.0;
/// The odds against a branch that does nothing but leave, as a bounds check does.
const EARLY_EXIT: f64 = 8.0;
/// The odds against skipping code, which was presumably written to be run.
const SKIP: f64 = 1.5;

/// A flow graph with guessed frequencies, for one call of its function.
pub(super) struct Weighted<'a> {
    pub(super) flow: &'a Flow<'a>,
    pub(super) loops: &'a Loops,
    pub(super) blocks: Table<BlockId, f64>,
    pub(super) edges: Table<EdgeId, f64>,
}

impl<'a> Weighted<'a> {
    pub(super) fn new(flow: &'a Flow<'a>, loops: &'a Loops) -> Self {
        let blocks = Table::filled(0.0, flow.function.blocks.len());
        let edges = Table::filled(0.0, flow.function.edges.len());
        let mut graph = Self { flow, loops, blocks, edges };
        for block in flow.reverse_postorder() {
            let forward = flow.incoming(block).iter().filter(|&&edge| !flow.closes_loop(edge));
            let mut heat = forward.map(|&edge| graph.edges[edge]).sum::<f64>();
            heat += f64::from(block == BlockId::ENTRY);
            if loops.of_block[block].is_some_and(|id| loops.all[id].header == block) {
                heat *= TRIPS;
            }
            graph.blocks[block] = heat.clamp(1e-30, 1e30);
            let total: f64 = flow.outgoing(block).iter().map(|&edge| graph.odds(edge)).sum();
            for &edge in flow.outgoing(block) {
                graph.edges[edge] = graph.blocks[block] * graph.odds(edge) / total;
            }
        }
        graph
    }

    fn odds(&self, id: EdgeId) -> f64 {
        let edge = self.flow.function.edges[id];
        let Target::Block(to) = edge.to else { return 1.0 / EARLY_EXIT };
        let only_leaves = self.flow.function.blocks[to].instructions.len() <= 1
            && self.flow.successors(to).next().is_none();
        if self.loops.of_edge[id] != self.loops.of_block[edge.from] {
            1.0 / TRIPS
        } else if only_leaves {
            1.0 / EARLY_EXIT
        } else if self.flow.is_critical(id) && !self.flow.closes_loop(id) {
            1.0 / SKIP
        } else {
            1.0
        }
    }

    /// Whether `site` can fire more than once in a call, and how often it is guessed to.
    pub(super) fn of_site(&self, site: Site) -> (bool, f64) {
        let of_block = |block| (self.loops.of_block[block].is_some(), self.blocks[block]);
        match site {
            Site::Block(block) | Site::Warp(block) => of_block(block),
            Site::Guard(guard) => of_block(self.flow.function.guards[guard]),
            Site::Edge(edge) => (self.loops.of_edge[edge].is_some(), self.edges[edge]),
            Site::Launches | Site::Signature | Site::Door | Site::Entry => (false, 1.0),
        }
    }
}
