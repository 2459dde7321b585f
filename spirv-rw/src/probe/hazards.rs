//! What in a function decides which added code the compiler of a CPU runtime gets right.
//!
//! Such a compiler cuts a kernel at its barriers and loops over work-items in between. These are
//! the faults that added code has to stay clear of:
//!
//! - PoCL copies the code after a barrier that not every group reaches. It then takes the first
//!   work-item's way through a branch in that code for that of all. So outside a barrier of our
//!   own, added branches go into functions that are not inlined.
//! - Once a kernel has a barrier, PoCL adds more to each loop that it believes uniform, at times
//!   wrongly. It leaves alone a loop under a condition that depends on the work-item.
//! - PoCL recurses without end on a loop with two entries in a kernel with a barrier.
//! - Intel's vectoriser loses work-items in a kernel whose barrier is in a function that stays a
//!   call, as a kernel's body does behind its wrapper unless it is inlined.

use bbprof_counters::graph::{CallGraph, Flow, Loops};
use bbprof_counters::{FunctionId, Listing, Table};

use super::arrival::{involves_group, is_opaque};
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
