//! A function as a circulation, in which as much flows into each node as out of it.
//!
//! Each block is an arc between two nodes of its own, so that blocks and edges are counted and
//! solved alike. One more node stands for everything outside the function.

use crate::graph::Flow;
use crate::{BlockId, EdgeId, Function, Id, Target};

/// Something that has a count.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arc {
    Entry,
    Block(BlockId),
    Edge(EdgeId),
}

const OUTSIDE: usize = 0;

pub(crate) fn node_count(function: &Function) -> usize {
    2 * function.blocks.len() + 1
}

/// Every arc, in the order of [`Arc::index`].
pub(crate) fn all(function: &Function) -> impl Iterator<Item = Arc> {
    let (blocks, edges) = (function.blocks.ids(), function.edges.ids());
    [Arc::Entry].into_iter().chain(blocks.map(Arc::Block)).chain(edges.map(Arc::Edge))
}

impl Arc {
    pub(crate) fn index(self, function: &Function) -> usize {
        match self {
            Self::Entry => 0,
            Self::Block(block) => 1 + block.index(),
            Self::Edge(edge) => 1 + function.blocks.len() + edge.index(),
        }
    }

    /// The node that it leaves and the node that it enters.
    pub(crate) fn ends(self, function: &Function) -> (usize, usize) {
        let top = |block: BlockId| 2 * block.index() + 1;
        match self {
            Self::Entry => (OUTSIDE, top(BlockId::ENTRY)),
            Self::Block(block) => (top(block), top(block) + 1),
            Self::Edge(edge) => {
                let edge = function.edges[edge];
                (top(edge.from) + 1, edge.to.block().map_or(OUTSIDE, top))
            }
        }
    }

    /// Whether its count is zero in every launch that has counts.
    pub(crate) fn never_runs(self, flow: &Flow) -> bool {
        match self {
            Self::Entry => false,
            Self::Block(block) => !flow.is_reachable(block),
            Self::Edge(edge) => {
                let edge = flow.function.edges[edge];
                edge.to == Target::Abort || !flow.is_reachable(edge.from)
            }
        }
    }
}
