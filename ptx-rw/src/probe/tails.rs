//! Blocks that do nothing but leave their function.

use bbprof_counters::graph::Flow;
use bbprof_counters::{BlockId, Class, EdgeId, Listing, Target};

/// The longest chain of blocks that do nothing but leave which is seen through.
const TAIL: usize = 4;

/// The edges by which `block` leaves the function, if it does nothing else.
pub(super) fn tail(listing: &Listing, flow: &Flow, mut block: BlockId) -> Option<Vec<EdgeId>> {
    let mut edges = Vec::new();
    while edges.len() < TAIL && block != BlockId::ENTRY {
        let mut instructions = flow.function.blocks[block].instructions.iter();
        let is_idle =
            instructions.all(|one| listing.operations[one.operation].class == Class::Control);
        let (&[edge], true) = (flow.outgoing(block), is_idle) else { break };
        edges.push(edge);
        match flow.function.edges[edge].to {
            Target::Block(next) => block = next,
            Target::Return | Target::Exit => return Some(edges),
            Target::Escape | Target::Abort => break,
        }
    }
    None
}
