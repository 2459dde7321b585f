//! Decides which ways out of a function share a flush.
//!
//! Lanes that meet in one flush are summed together, which is cheapest. But ptxas makes the early
//! ones wait there for the rest, and if those are at a barrier that counts on the early ones having
//! left, neither moves again. So only exits that part ways after the last barrier share a flush.

use bbprof_counters::graph::Flow;
use bbprof_counters::{BlockId, Class, EdgeId, FunctionPlan, Listing, Site, Table, Target};
use rustc_hash::FxHashMap;

use super::storage::SlotSet;
use crate::probe::tails::tail;

#[derive(Default)]
pub(super) struct Exits {
    /// For each edge that commits a thread to leaving: the further edges that it would take, and
    /// the epilogue that it goes to instead.
    pub(super) routes: FxHashMap<EdgeId, (Vec<EdgeId>, usize)>,
    /// Blocks that only routed edges lead to.
    pub(super) bypassed: Table<BlockId, bool>,
    /// How each epilogue ends, and a bit for each slot that can be above zero there.
    pub(super) epilogues: Vec<(Target, SlotSet)>,
}

impl Exits {
    pub(super) fn new(listing: &Listing, flow: &Flow, plan: &FunctionPlan) -> Self {
        let function = flow.function;
        let bypassed = Table::filled(false, function.blocks.len());
        let mut exits = Self { bypassed, ..Self::default() };
        if plan.frame.slots.is_empty() {
            return exits;
        }
        let ahead = match plan.frame.is_nested() {
            true => exits.bypassed.clone(),
            false => waits_ahead(listing, flow),
        };
        let has_waits = ahead.contains(&true);
        let tail = |block| tail(listing, flow, block).filter(|_| has_waits);
        exits.bypassed = function.blocks.ids().map(|block| tail(block).is_some()).collect();
        let (in_block, on_edge) = slots_by_place(flow, plan);
        let live = live_slots(flow, &in_block, &on_edge);
        let roots = roots(flow, &ahead);

        let mut shared = FxHashMap::default();
        for (id, edge) in function.edges.entries() {
            let rest = match edge.to {
                _ if !flow.is_reachable(edge.from) || exits.bypassed[edge.from] => None,
                Target::Block(to) => tail(to),
                Target::Return | Target::Exit => Some(Vec::new()),
                Target::Escape | Target::Abort => None,
            };
            let Some(rest) = rest else { continue };
            let end = rest.last().map_or(edge.to, |&last| function.edges[last].to);
            let group = if ahead[edge.from] { Err(id) } else { Ok(roots[edge.from]) };
            let epilogue = *shared.entry((group, end)).or_insert_with(|| {
                exits.epilogues.push((end, 0));
                exits.epilogues.len() - 1
            });
            let passed = rest.iter().map(|&id| in_block[function.edges[id].from] | on_edge[id]);
            exits.epilogues[epilogue].1 |= passed.fold(live[edge.from] | on_edge[id], |a, b| a | b);
            exits.routes.insert(id, (rest, epilogue));
        }
        exits
    }
}

/// Whether a thread can still wait for others after the end of each block.
fn waits_ahead(listing: &Listing, flow: &Flow) -> Table<BlockId, bool> {
    let blocks = &flow.function.blocks;
    let waits = |&block: &BlockId| {
        blocks[block].instructions.iter().any(|instruction| {
            let operation = &listing.operations[instruction.operation];
            matches!(operation.class, Class::Barrier | Class::Call)
                || operation.opcode.contains(".sync")
        })
    };
    let mut ahead = Table::filled(false, blocks.len());
    let mut pending: Vec<BlockId> = blocks.ids().filter(waits).collect();
    while let Some(block) = pending.pop() {
        let sources = flow.incoming(block).iter().map(|&edge| flow.function.edges[edge].from);
        pending.extend(sources.filter(|&from| !std::mem::replace(&mut ahead[from], true)));
    }
    ahead
}

/// For each block with no wait ahead, the earliest such block that every thread in it has passed.
fn roots(flow: &Flow, ahead: &Table<BlockId, bool>) -> Table<BlockId, BlockId> {
    let mut roots: Table<BlockId, BlockId> = ahead.ids().collect();
    for block in flow.reverse_postorder() {
        let forward = flow.incoming(block).iter().filter(|&&edge| !flow.closes_loop(edge));
        let sources = forward.map(|&edge| flow.function.edges[edge].from);
        let theirs = sources
            .filter(|&from| flow.is_reachable(from))
            .map(|from| if ahead[from] { block } else { roots[from] });
        roots[block] = theirs.reduce(|a, b| if a == b { a } else { block }).unwrap_or(block);
    }
    roots
}

/// The slots that each block and each edge add to, as bits.
fn slots_by_place(
    flow: &Flow,
    plan: &FunctionPlan,
) -> (Table<BlockId, SlotSet>, Table<EdgeId, SlotSet>) {
    let function = flow.function;
    let mut in_block = Table::filled(0, function.blocks.len());
    let mut on_edge = Table::filled(0, function.edges.len());
    for counter in plan.counters.iter() {
        *match counter.site {
            Site::Block(block) | Site::Warp(block) => &mut in_block[block],
            Site::Guard(guard) => &mut in_block[function.guards[guard]],
            Site::Edge(edge) => &mut on_edge[edge],
            _ => &mut in_block[BlockId::ENTRY],
        } |= counter.slot.map_or(0, |slot| 1 << slot);
    }
    for (block, _, callee) in function.calls() {
        let Some(first) = plan.frame.offset_of(callee) else { continue };
        let starts = plan.frame.guests.iter().map(|&(_, start)| start);
        let end = starts.filter(|&start| start > first).min().unwrap_or(plan.frame.slots.len());
        in_block[block] |= (first..end).fold(0, |bits, slot| bits | 1 << slot);
    }
    (in_block, on_edge)
}

/// The slots that can be above zero at the end of each block.
fn live_slots(
    flow: &Flow,
    in_block: &Table<BlockId, SlotSet>,
    on_edge: &Table<EdgeId, SlotSet>,
) -> Table<BlockId, SlotSet> {
    let mut live = in_block.clone();
    let mut pending: Vec<BlockId> = flow.reverse_postorder().rev().collect();
    while let Some(block) = pending.pop() {
        for &edge in flow.outgoing(block) {
            let Some(to) = flow.function.edges[edge].to.block() else { continue };
            let more = live[to] | live[block] | on_edge[edge];
            if std::mem::replace(&mut live[to], more) != more {
                pending.push(to);
            }
        }
    }
    live
}
