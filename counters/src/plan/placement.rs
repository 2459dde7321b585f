//! Chooses the sites to count.
//!
//! The tuned placement counts the arcs off a maximum spanning tree, after Knuth and Stevenson,
//! "Optimal measurement points for program frequency counts" (BIT 13, 1973).

use petgraph::unionfind::UnionFind;

use super::weights::Weighted;
use super::{Placement, Request, Site, Traits};
use crate::arcs::{self, Arc};
use crate::{BlockId, Table, Target};

/// What a counter on a critical edge costs, against one in a block: the edge has to be split.
const SPLIT: f64 = 1.25;

/// The sites in the body of a function, in the order of their blocks and then their edges.
pub(super) fn sites(
    graph: &Weighted,
    request: &Request,
    traits: &Traits,
    entry_is_known: bool,
) -> Vec<Site> {
    let flow = graph.flow;
    let unknown = arcs::all(flow.function)
        .filter(|&arc| !(arc.never_runs(flow) || matches!(arc, Arc::Entry) && entry_is_known));
    let mut sites: Vec<Site> = match request.placement {
        Placement::EveryBlock => unknown.filter_map(|arc| site_of(graph, arc)).collect(),
        Placement::Tuned => off_the_tree(graph, traits, unknown.collect()),
    };
    let guards = flow.function.guards.entries().filter(|&(_, &block)| flow.is_reachable(block));
    sites.extend(guards.map(|(guard, _)| Site::Guard(guard)));
    if request.warps {
        let blocks = flow.function.blocks.ids();
        sites.extend(blocks.filter(|&block| flow.is_reachable(block)).map(Site::Warp));
    }
    sites
}

/// The site that counts `arc`. An arc has none if it shares its count with a block, or if it is
/// an escape. Such arcs never form a cycle, so a spanning tree can hold them all.
fn site_of(graph: &Weighted, arc: Arc) -> Option<Site> {
    let flow = graph.flow;
    match arc {
        Arc::Entry => (!flow.incoming(BlockId::ENTRY).is_empty()).then_some(Site::Entry),
        Arc::Block(block) => Some(Site::Block(block)),
        Arc::Edge(edge) => (flow.is_critical(edge)
            && flow.function.edges[edge].to != Target::Escape)
            .then_some(Site::Edge(edge)),
    }
}

fn off_the_tree(graph: &Weighted, traits: &Traits, arcs: Vec<Arc>) -> Vec<Site> {
    let function = graph.flow.function;
    let mut is_cheap = Table::filled(false, function.blocks.len());
    traits.cheap_blocks.iter().for_each(|&block| is_cheap[block] = true);
    // Depth comes first, so that no counter sits in a loop unless the loop needs it.
    let cost = |arc| match site_of(graph, arc) {
        None => (u32::MAX, 0.0),
        Some(Site::Block(block)) if is_cheap[block] => (0, 0.0),
        Some(Site::Block(b)) => (graph.loops.depth(graph.loops.of_block[b]), graph.blocks[b]),
        Some(Site::Edge(e)) => (graph.loops.depth(graph.loops.of_edge[e]), graph.edges[e] * SPLIT),
        Some(_) => (0, 1.0),
    };
    let mut by_cost: Vec<_> = arcs.into_iter().map(|arc| (cost(arc), arc)).collect();
    by_cost.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));

    let mut tree = UnionFind::new(arcs::node_count(function));
    let mut counted: Vec<Arc> = (by_cost.into_iter().map(|(_, arc)| arc))
        .filter(|arc| {
            let (from, to) = arc.ends(function);
            !tree.union(from, to)
        })
        .collect();
    counted.sort_unstable_by_key(|arc| arc.index(function));
    counted.into_iter().filter_map(|arc| site_of(graph, arc)).collect()
}
