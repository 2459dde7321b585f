//! The loop nesting forest, for reducible and irreducible graphs.
//!
//! After Ramalingam, "Identifying loops in almost linear time" (TOPLAS 21(2), 1999): headers are
//! taken from the inside out, and an edge is brought in at the common ancestor of its ends.

use super::{Flow, Lists};
use crate::{BlockId, EdgeId, Id, LoopId, Table};

/// A cycle of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The block where a depth-first walk enters it. An irreducible loop has other entries too.
    pub header: BlockId,
    /// The loop around it, which has a larger id.
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The loops of a function, inner ones first. A reachable block is in one if it is on a cycle.
#[derive(Debug)]
pub struct Loops {
    /// Every loop.
    pub all: Table<LoopId, Loop>,
    /// The innermost loop around each block.
    pub of_block: Table<BlockId, Option<LoopId>>,
    /// The innermost loop that holds both ends of each edge.
    pub of_edge: Table<EdgeId, Option<LoopId>>,
}

impl Loops {
    /// Finds the loops of `flow`.
    pub fn new(flow: &Flow) -> Self {
        let (blocks, edges) = (&flow.function.blocks, &flow.function.edges);
        let ancestors = flow.walk.ancestor.iter().enumerate();
        let by_ancestor = Lists::new(
            blocks.len(),
            ancestors.filter_map(|(edge, at)| Some(((*at)?.index(), EdgeId::new(edge)))),
        );
        let mut loops = Self {
            all: Table::default(),
            of_block: Table::filled(None, blocks.len()),
            of_edge: Table::filled(None, edges.len()),
        };
        // A finished loop stands for all of its blocks, under the name of its header.
        let mut merged: Table<BlockId, BlockId> = blocks.ids().collect();
        let mut entering: Table<BlockId, Vec<EdgeId>> = Table::filled(Vec::new(), blocks.len());
        for &header in flow.walk.preorder.iter().rev() {
            for &edge in by_ancestor.of(header.index()) {
                if let Some(to) = edges[edge].to.block() {
                    entering[find(&mut merged, to)].push(edge);
                }
            }
            // So far, only the edges that close its loop have been brought to `header`.
            let mut pending = std::mem::take(&mut entering[header]);
            if pending.is_empty() {
                continue;
            }
            let id = loops.all.push(Loop { header, parent: None, depth: 1 });
            loops.of_block[header] = Some(id);
            while let Some(edge) = pending.pop() {
                loops.of_edge[edge] = Some(id);
                let member = find(&mut merged, edges[edge].from);
                if member != header {
                    merged[member] = header;
                    pending.append(&mut entering[member]);
                    match loops.of_block[member] {
                        Some(inner) => loops.all[inner].parent = Some(id),
                        None => loops.of_block[member] = Some(id),
                    }
                }
            }
        }
        for id in loops.all.ids().rev() {
            loops.all[id].depth = loops.depth(loops.all[id].parent) + 1;
        }
        loops
    }

    /// Whether each loop is entered only at its header.
    pub fn is_reducible(&self, flow: &Flow) -> bool {
        flow.function.edges.entries().all(|(id, edge)| {
            let to = edge.to.block().filter(|_| flow.walk.ancestor[id].is_some());
            let entered =
                to.and_then(|to| self.of_block[to]).filter(|&l| Some(l) != self.of_edge[id]);
            entered
                .map(|inner| self.all[inner])
                .is_none_or(|inner| Some(inner.header) == to && inner.parent == self.of_edge[id])
        })
    }

    /// How many loops are around something whose innermost loop is `innermost`.
    pub fn depth(&self, innermost: Option<LoopId>) -> u32 {
        innermost.map_or(0, |id| self.all[id].depth)
    }
}

fn find(merged: &mut Table<BlockId, BlockId>, mut block: BlockId) -> BlockId {
    while merged[block] != block {
        merged[block] = merged[merged[block]];
        block = merged[block];
    }
    block
}
