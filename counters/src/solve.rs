//! Derives every block and edge count of a function from the counted ones.

use crate::arcs::{self, Arc};
use crate::graph::Flow;
use crate::{FunctionCounts, FunctionId, Id, Site, Table};

/// What is known of a node: the unknown arcs at it, and the surplus of the known ones.
#[derive(Clone, Copy, Default)]
struct Node {
    unknown: u32,
    /// The XOR of the indices of the unknown arcs, which is the index itself when one is left.
    which: usize,
    surplus: i128,
}

/// Solves the counts of `id` from `counted`, and from `entries` if its callers tell.
///
/// Returns nothing if the counts contradict each other or leave something undecided.
pub(crate) fn solve(
    id: FunctionId,
    flow: &Flow,
    entries: Option<u64>,
    counted: impl Iterator<Item = (Site, u64)>,
) -> Option<FunctionCounts> {
    let function = flow.function;
    let arcs: Vec<Arc> = arcs::all(function).collect();
    let mut counts: Vec<Option<u64>> =
        arcs.iter().map(|arc| arc.never_runs(flow).then_some(0)).collect();
    counts[Arc::Entry.index(function)] = entries;
    let mut guards = Table::filled(0, function.guards.len());
    let mut warps = Table::default();
    for (site, count) in counted {
        match site {
            Site::Entry => counts[Arc::Entry.index(function)] = Some(count),
            Site::Block(block) => counts[Arc::Block(block).index(function)] = Some(count),
            Site::Edge(edge) => counts[Arc::Edge(edge).index(function)] = Some(count),
            Site::Guard(guard) => guards[guard] = count,
            Site::Warp(block) => {
                if warps.is_empty() {
                    warps = Table::filled(0, function.blocks.len());
                }
                warps[block] = count;
            }
            Site::Launches | Site::Signature | Site::Door => {}
        }
    }

    let mut nodes = vec![Node::default(); arcs::node_count(function)];
    for (index, (arc, count)) in arcs.iter().zip(&counts).enumerate() {
        let (from, to) = arc.ends(function);
        for (node, sign) in [(from, -1), (to, 1)] {
            let node = &mut nodes[node];
            match count {
                Some(count) => node.surplus += sign * i128::from(*count),
                None => (node.unknown, node.which) = (node.unknown + 1, node.which ^ index),
            }
        }
    }
    // The unknown arcs form a forest, which is taken apart from its leaves.
    let mut leaves: Vec<usize> = (0..nodes.len()).filter(|&at| nodes[at].unknown == 1).collect();
    while let Some(leaf) = leaves.pop() {
        let Node { unknown: 1, which, surplus } = nodes[leaf] else { continue };
        let (from, to) = arcs[which].ends(function);
        let count = if leaf == from { surplus } else { -surplus };
        counts[which] = Some(count.try_into().ok()?);
        for (end, sign) in [(from, -1), (to, 1)] {
            let node = &mut nodes[end];
            (node.unknown, node.which) = (node.unknown - 1, node.which ^ which);
            node.surplus += sign * count;
            if node.unknown == 1 {
                leaves.push(end);
            }
        }
    }
    if nodes.iter().any(|node| node.surplus != 0) {
        return None;
    }

    let counts: Vec<u64> = counts.into_iter().collect::<Option<_>>()?;
    let (blocks, edges) = counts[1..].split_at(function.blocks.len());
    let fits = function.guards.entries().all(|(guard, at)| guards[guard] <= blocks[at.index()]);
    let (blocks, edges) = (blocks.to_vec().into(), edges.to_vec().into());
    fits.then_some(FunctionCounts {
        function: id,
        calls: counts[0],
        blocks,
        edges,
        guards,
        warps,
        accesses: Vec::new(),
    })
}
