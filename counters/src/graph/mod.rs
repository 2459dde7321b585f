//! Flow graphs and call graphs. Nothing here recurses, so depth is no limit.

mod calls;
mod dependence;
mod dominators;
mod loops;

pub use calls::CallGraph;
pub use dependence::Dependence;
pub use loops::{Loop, Loops};

use crate::{BlockId, EdgeId, Function, Id, Table};

/// For each of `0..len`, a list of values, all in one allocation.
#[derive(Debug)]
pub(crate) struct Lists<T> {
    starts: Vec<u32>,
    values: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Each list keeps the order in which its values came.
    pub(crate) fn new(len: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut starts = vec![0u32; len + 2];
        let mut values = Vec::new();
        for (list, value) in pairs.clone() {
            starts[list + 2] += 1;
            values.push(value);
        }
        for list in 2..starts.len() {
            starts[list] += starts[list - 1];
        }
        for (list, value) in pairs {
            values[starts[list + 1] as usize] = value;
            starts[list + 1] += 1;
        }
        Self { starts, values }
    }

    pub(crate) fn of(&self, list: usize) -> &[T] {
        &self.values[self.starts[list] as usize..self.starts[list + 1] as usize]
    }
}

/// A function's edges by block, and a depth-first walk of what its entry reaches.
#[derive(Debug)]
pub struct Flow<'a> {
    /// The function.
    pub function: &'a Function,
    outgoing: Lists<EdgeId>,
    incoming: Lists<EdgeId>,
    walk: Walk,
}

#[derive(Debug, Default)]
struct Walk {
    preorder: Vec<BlockId>,
    postorder: Vec<BlockId>,
    /// Each block's position in `preorder`.
    number: Table<BlockId, Option<u32>>,
    /// For each edge between reached blocks, the lowest common ancestor of its ends in the walk.
    ancestor: Table<EdgeId, Option<BlockId>>,
}

impl<'a> Flow<'a> {
    /// Indexes `function`, in time near to linear.
    pub fn new(function: &'a Function) -> Self {
        let edges = || function.edges.iter().enumerate().map(|(at, edge)| (EdgeId::new(at), edge));
        let blocks = function.blocks.len();
        let outgoing = Lists::new(blocks, edges().map(|(id, edge)| (edge.from.index(), id)));
        let targets = edges().filter_map(|(id, edge)| Some((edge.to.block()?.index(), id)));
        let walk = Walk::new(function, &outgoing);
        Self { function, outgoing, incoming: Lists::new(blocks, targets), walk }
    }

    /// The edges that leave `block`.
    pub fn outgoing(&self, block: BlockId) -> &[EdgeId] {
        self.outgoing.of(block.index())
    }

    /// The edges that enter `block`. The start of the function is not one of them.
    pub fn incoming(&self, block: BlockId) -> &[EdgeId] {
        self.incoming.of(block.index())
    }

    /// The blocks that `block` can branch to.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        self.outgoing(block).iter().filter_map(|&edge| self.function.edges[edge].to.block())
    }

    /// Whether some path from the entry reaches `block`.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.walk.number[block].is_some()
    }

    /// The reachable blocks, each before its successors except along edges that close a loop.
    pub fn reverse_postorder(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.walk.postorder.iter().rev().copied()
    }

    /// Whether `edge` goes back to the header of a loop that it is in.
    pub fn closes_loop(&self, edge: EdgeId) -> bool {
        let to = self.function.edges[edge].to.block();
        to.is_some() && self.walk.ancestor[edge] == to
    }

    /// Whether every visit of `block` comes by one and the same edge.
    pub fn has_one_way_in(&self, block: BlockId) -> bool {
        block != BlockId::ENTRY && self.incoming(block).len() == 1
    }

    /// Whether `edge` has a count of its own, which no block shares.
    pub fn is_critical(&self, edge: EdgeId) -> bool {
        let edge = self.function.edges[edge];
        self.outgoing(edge.from).len() > 1
            && edge.to.block().is_none_or(|to| !self.has_one_way_in(to))
    }
}

impl Walk {
    fn new(function: &Function, outgoing: &Lists<EdgeId>) -> Self {
        let mut walk = Self {
            number: Table::filled(None, function.blocks.len()),
            ancestor: Table::filled(None, function.edges.len()),
            ..Self::default()
        };
        let mut path = Vec::new();
        if !function.blocks.is_empty() {
            walk.enter(BlockId::ENTRY);
            path.push((BlockId::ENTRY, outgoing.of(0).iter()));
        }
        while let Some((block, edges)) = path.last_mut() {
            let block = *block;
            let Some(&edge) = edges.next() else {
                walk.postorder.push(block);
                path.pop();
                continue;
            };
            let Some(to) = function.edges[edge].to.block() else { continue };
            walk.ancestor[edge] = Some(if walk.number[to].is_none() {
                walk.enter(to);
                path.push((to, outgoing.of(to.index()).iter()));
                block
            } else {
                // Numbers rise along the path, and the entry's is the lowest of all.
                path[path.partition_point(|(on, _)| walk.number[*on] <= walk.number[to]) - 1].0
            });
        }
        walk
    }

    fn enter(&mut self, block: BlockId) {
        self.number[block] = Some(self.preorder.len() as u32);
        self.preorder.push(block);
    }
}
