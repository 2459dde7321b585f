//! Ranks instructions so that lanes that have parted meet again as early as they can.
//!
//! A block ranks after all that lead to it, and a loop as a whole before what follows it. Within a
//! loop the header is last, so that lanes which go round wait for those still in the body. This is
//! Bourdoncle's weak topological order, with each head moved to the end of its component.

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::{Instruction, Position};

/// Basic blocks, each named by its first instruction.
type Flow = DiGraph<Position, ()>;

pub(super) fn rank(code: &mut [Instruction]) {
    let mut starts = vec![0];
    for (at, instruction) in code.iter().enumerate() {
        if let Some(targets) = instruction.operation.jumps() {
            starts.extend(targets.iter().copied().chain([at + 1]));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    // The code ends in a return, so the last start is its end.
    let ends = FxHashMap::from_iter(starts.windows(2).map(|pair| (pair[0], pair[1])));
    starts.pop();

    let mut flow = Flow::new();
    let nodes = FxHashMap::from_iter(starts.iter().map(|&start| (start, flow.add_node(start))));
    for start in &starts {
        let (end, last) = (ends[start], &code[ends[start] - 1]);
        let jumps = last.operation.jumps();
        let onward = (jumps.is_none() || last.guard.is_some()).then_some(&end);
        for to in jumps.unwrap_or_default().iter().chain(onward) {
            flow.add_edge(nodes[start], nodes[to], ());
        }
    }
    let mut order = Vec::new();
    arrange(&flow, &mut order);
    for (rank, at) in order.into_iter().flat_map(|start| start..ends[&start]).enumerate() {
        code[at].rank = rank;
    }
}

fn arrange(flow: &Flow, order: &mut Vec<Position>) {
    for mut component in kosaraju_scc(flow).into_iter().rev() {
        component.sort_unstable();
        let is_inside = |node: NodeIndex| component.binary_search(&node).is_ok();
        let is_entry = |&node: &_| flow.neighbors_directed(node, Incoming).any(|n| !is_inside(n));
        let header = component.iter().copied().find(is_entry).unwrap_or(component[0]);
        if component.len() > 1 {
            let body = |node, &start: &_| (node != header && is_inside(node)).then_some(start);
            arrange(&flow.filter_map(body, |_, ()| Some(())), order);
        }
        order.push(flow[header]);
    }
}
