//! Control dependence: which blocks a branch decides about.
//!
//! After Ferrante, Ottenstein and Warren, "The program dependence graph and its use in
//! optimization" (TOPLAS 9(3), 1987).

use super::Flow;
use crate::{BlockId, Table};

/// Marks the blocks that depend on chosen branches, in near-linear time over all of them.
#[derive(Debug)]
pub struct Dependence {
    /// The immediate post-dominator of each block, unless that is the end of the function.
    join: Table<BlockId, Option<BlockId>>,
    /// The depth of each block in the post-dominator tree, from 1.
    depth: Table<BlockId, u32>,
    /// For a marked block, an ancestor in that tree with only marked blocks between them.
    skip: Table<BlockId, Option<Option<BlockId>>>,
}

impl Dependence {
    /// Finds the post-dominators of `flow`. Paths that abort are taken not to exist.
    pub fn new(flow: &Flow) -> Self {
        let (blocks, join) = (&flow.function.blocks, flow.post_dominators());
        let mut depth = Table::filled(0, blocks.len());
        for block in blocks.ids() {
            let upwards = std::iter::successors(Some(block), |&below| join[below]);
            let unknown: Vec<BlockId> = upwards.take_while(|&above| depth[above] == 0).collect();
            for &block in unknown.iter().rev() {
                depth[block] = join[block].map_or(0, |above| depth[above]) + 1;
            }
        }
        Self { join, depth, skip: Table::filled(None, blocks.len()) }
    }

    /// The first block where all paths from `block` meet again.
    pub fn join(&self, block: BlockId) -> Option<BlockId> {
        self.join[block]
    }

    /// Marks the blocks that depend directly on the branch that ends `block`, and returns those
    /// that were not marked before.
    pub fn mark(&mut self, flow: &Flow, block: BlockId) -> Vec<BlockId> {
        let stop = self.depth[block] - 1;
        let mut marked = Vec::new();
        for successor in flow.successors(block) {
            let mut passed = Vec::new();
            let mut at = Some(successor);
            while let Some(inside) = at.filter(|&inside| self.depth[inside] > stop) {
                passed.push(inside);
                at = self.skip[inside].unwrap_or_else(|| {
                    marked.push(inside);
                    self.join[inside]
                });
            }
            for inside in passed {
                self.skip[inside] = Some(at);
            }
        }
        marked
    }
}
