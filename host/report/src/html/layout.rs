//! Lays a flow graph out in one column, so that any part of it can be drawn without the rest.
//!
//! Each block has a row. The blocks of a loop are adjacent, and only edges that close a loop go up.
//! Edges that skip rows run in lanes at the sides, where those with one target share a lane.

use std::collections::BTreeMap;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{BlockId, EdgeId, LoopId, Table};

/// The lanes on each side. Edges that find no free one share the last.
const LANES: usize = 8;

pub(super) struct Layout {
    /// The block of each row.
    pub order: Vec<BlockId>,
    pub rows: Table<BlockId, usize>,
    /// The last row of each loop. Its header has the first.
    pub loop_ends: Table<LoopId, usize>,
    /// From 1, outwards. 0 for an edge to the next row, or out of the function.
    pub lanes: Table<EdgeId, usize>,
}

impl Layout {
    pub(super) fn new(flow: &Flow) -> Self {
        let nest = Loops::new(flow);
        let order = order(flow, &nest);
        let mut rows = Table::filled(0, order.len());
        let mut loop_ends = Table::filled(0, nest.all.len());
        for (row, &block) in order.iter().enumerate() {
            rows[block] = row;
            nest.of_block[block].into_iter().for_each(|id| loop_ends[id] = row);
        }
        for (id, found) in nest.all.entries() {
            if let Some(parent) = found.parent {
                loop_ends[parent] = loop_ends[id].max(loop_ends[parent]);
            }
        }
        Self { lanes: lanes(flow, &rows), order, rows, loop_ends }
    }
}

fn order(flow: &Flow, nest: &Loops) -> Vec<BlockId> {
    let (live, dead): (Vec<_>, Vec<_>) =
        flow.function.blocks.ids().partition(|&block| flow.is_reachable(block));
    // The module's own order follows the source more closely, where it will do.
    let runs_down =
        flow.function.edges.entries().all(|(id, edge)| {
            flow.closes_loop(id) || edge.to.block().is_none_or(|to| to > edge.from)
        });
    let sorted = if runs_down { live } else { flow.reverse_postorder().collect() };
    let headed = |block: BlockId| nest.of_block[block].filter(|&id| nest.all[id].header == block);
    let mut members = BTreeMap::<Option<LoopId>, Vec<BlockId>>::new();
    for block in sorted.into_iter().rev() {
        let around = headed(block).map_or(nest.of_block[block], |id| nest.all[id].parent);
        members.entry(around).or_default().push(block);
    }
    let mut pending = members.remove(&None).unwrap_or_default();
    let mut order = Vec::new();
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(headed(block).and_then(|id| members.remove(&Some(id))).unwrap_or_default());
    }
    order.extend(dead);
    order
}

fn lanes(flow: &Flow, rows: &Table<BlockId, usize>) -> Table<EdgeId, usize> {
    // By side and target: the first and last row that the edges pass, and the edges.
    let mut bundles = BTreeMap::<(bool, usize), (usize, usize, Vec<EdgeId>)>::new();
    for (id, edge) in flow.function.edges.entries() {
        let from = rows[edge.from];
        if let Some(to) = edge.to.block().map(|to| rows[to]).filter(|&to| to != from + 1) {
            let (first, last, edges) = bundles.entry((to <= from, to)).or_insert((to, to, vec![]));
            (*first, *last) = (from.min(*first), from.max(*last));
            edges.push(id);
        }
    }
    let mut bundles: Vec<_> = bundles.into_iter().collect();
    bundles.sort_by_key(|(_, (first, last, _))| last - first);
    let mut taken: [[BTreeMap<usize, usize>; LANES - 1]; 2] = Default::default();
    let mut lanes = Table::filled(0, flow.function.edges.len());
    for ((goes_up, _), (first, last, edges)) in bundles {
        let side = &mut taken[usize::from(goes_up)];
        // An edge down arrives at the top of a row and leaves from its bottom.
        let last = last - usize::from(!goes_up);
        let is_free = |spans: &BTreeMap<usize, usize>| {
            spans.range(..=last).next_back().is_none_or(|(_, &end)| end < first)
        };
        let free = side.iter().position(is_free);
        free.into_iter().for_each(|lane| _ = side[lane].insert(first, last));
        edges.into_iter().for_each(|edge| lanes[edge] = free.map_or(LANES, |lane| lane + 1));
    }
    lanes
}
