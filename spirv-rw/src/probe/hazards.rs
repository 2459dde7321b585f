//! What in a function decides which added code the compiler of a CPU runtime gets right.
//!
//! Such a compiler cuts a kernel at its barriers and loops over work-items in between. These are
//! the faults that added code has to stay clear of:
//!
//! - PoCL copies the code after a barrier that not every group reaches. It then takes the first
//!   work-item's way through a branch in that code for that of all. So outside a barrier of our
//!   own, added branches go into functions that are not inlined.
//! - It makes one such copy for each edge that leads there, and takes the choice between those
//!   edges for uniform too. That does no harm while the copies only return, but we add to them.
//! - It takes a block for uniform if any uniform branch leads there, and keeps one copy of a
//!   constant that is chosen in it. So counters start from a zero that depends on the work-item.
//! - Once a kernel has a barrier, PoCL adds more to each loop that it believes uniform, at times
//!   wrongly. It leaves alone a loop under a condition that depends on the work-item.
//! - PoCL recurses without end on a loop with two entries in a kernel with a barrier.
//! - Intel's vectoriser loses work-items in a kernel whose barrier is in a function that stays a
//!   call, as a kernel's body does behind its wrapper unless it is inlined. Such a body gets wrong
//!   values too if it has a loop with two entries.

use std::collections::BTreeMap;

use bbprof_counters::graph::{CallGraph, Flow, Loops};
use bbprof_counters::{BlockId, FunctionId, Listing, Table};

use super::arrival::{involves_group, is_opaque};
use crate::describe::Description;
use crate::edit::Index;

bitflags::bitflags! {
    /// What a function holds, itself or through its calls.
    #[derive(Clone, Copy, Default)]
    pub(super) struct Hazards: u8 {
        /// A barrier or a collective.
        const GROUP_OPERATION = 1;
        const LOOP = 2;
        const IRREDUCIBLE_LOOP = 4;
        /// Code that cannot be seen.
        const OPAQUE = 8;
    }
}

pub(super) fn find(
    index: &Index,
    listing: &Listing,
    calls: &CallGraph,
) -> Table<FunctionId, Hazards> {
    let mut all: Table<FunctionId, Hazards> = (listing.functions.entries())
        .map(|(id, function)| {
            let mut own = Hazards::empty();
            own.set(Hazards::GROUP_OPERATION, index.body(id).any(involves_group));
            own.set(Hazards::OPAQUE, index.body(id).any(|inst| is_opaque(index, inst)));
            if function.uncounted.is_some() {
                return own | Hazards::OPAQUE;
            }
            let flow = Flow::new(function);
            let loops = Loops::new(&flow);
            own.set(Hazards::LOOP, !loops.all.is_empty());
            own.set(Hazards::IRREDUCIBLE_LOOP, !loops.is_reducible(&flow));
            own
        })
        .collect();
    for hazard in Hazards::all() {
        let mut holds = all.iter().map(|own| own.contains(hazard)).collect();
        calls.spread_to_callers(&mut holds);
        all.ids().for_each(|id| all[id].set(hazard, holds[id]));
    }
    all
}

/// Edges that lead from behind one barrier to a block that can also be reached without it.
pub(super) struct Rejoining {
    pub(super) from: Vec<BlockId>,
    pub(super) to: BlockId,
}

/// Those of the function `id` that are several, or may become so once empty blocks are dropped.
pub(super) fn rejoining_edges(
    index: &Index,
    description: &Description,
    hazards: &Table<FunctionId, Hazards>,
    id: FunctionId,
) -> Vec<Rejoining> {
    if !hazards[id].contains(Hazards::GROUP_OPERATION) {
        return Vec::new();
    }
    let (function, spans) = (&description.listing.functions[id], &description.spans[id]);
    let code = |block: BlockId| index.module.range(spans[block].start..spans[block].last + 1);
    let calls_barrier = |block| {
        let mut callees = code(block).filter_map(|inst| index.callee(inst));
        callees.any(|callee| hazards[callee].contains(Hazards::GROUP_OPERATION))
    };
    let flow = Flow::new(function);
    let (above, loops) = (flow.dominators(), Loops::new(&flow));
    // The depth of each block among its dominators, which come first in a module, and the last of
    // them with a barrier.
    let mut depth = Table::filled(0, spans.len());
    let mut barrier = Table::filled(None, spans.len());
    for block in spans.ids() {
        depth[block] = above[block].map_or(0, |above| depth[above] + 1);
        let has_own = code(block).any(involves_group) || calls_barrier(block);
        barrier[block] = if has_own { Some(block) } else { above[block].and_then(|b| barrier[b]) };
    }
    let mut sources = BTreeMap::<_, Vec<BlockId>>::new();
    for (id, edge) in function.edges.entries() {
        let Some((last, to)) = barrier[edge.from].zip(edge.to.block()) else { continue };
        let repeats = loops.of_edge[id].is_some_and(|inner| loops.all[inner].header == to);
        if depth[to] <= depth[last] && !repeats {
            sources.entry((last, to)).or_default().push(edge.from);
        }
    }
    sources.retain(|&(last, _), from| match from[..] {
        [only] => flow.outgoing(only).len() == 1 && (only != last || calls_barrier(last)),
        _ => true,
    });
    sources.into_iter().map(|((_, to), from)| Rejoining { from, to }).collect()
}
