//! Gives each counter a place among an invocation's variables.
//!
//! One with a bound is a field of a word, with room for the sum of a subgroup. Any other has 64 bits.

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{CounterId, FunctionId, Listing, Plan, Site, Table};
use rustc_hash::FxHashMap;

use crate::{Features, Id};

/// Vulkan's largest subgroup.
pub(super) const LANES: u32 = 128;
/// A counter with a higher bound is not worth packing.
const LARGEST_BOUND: u32 = 256;

pub(super) type Counter = (FunctionId, CounterId);

#[derive(Clone, Copy)]
pub(super) enum Slot {
    Field { word: Id, shift: u32 },
    Wide(Id),
}

pub(super) struct Field {
    pub(super) counter: Counter,
    pub(super) shift: u32,
    pub(super) bits: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    pub(super) of: FxHashMap<Counter, Slot>,
    pub(super) words: Vec<(Id, Vec<Field>)>,
    pub(super) wide: Vec<(Id, Counter)>,
}

/// The most calls that one invocation makes of each function. A call in a loop has no bound.
fn call_bounds(listing: &Listing, plan: &Plan) -> Table<FunctionId, u32> {
    let mut bounds = Table::<FunctionId, u32>::filled(0, listing.functions.len());
    listing.kernels.iter().for_each(|kernel| bounds[kernel.function] = 1);
    for &id in plan.calls.callees_first().iter().rev() {
        let function = &listing.functions[id];
        if plan.calls.is_recursive(id) {
            bounds[id] = u32::MAX;
        }
        let loops = Loops::new(&Flow::new(function));
        for (block, _, callee) in function.calls() {
            let calls = if loops.of_block[block].is_some() { u32::MAX } else { bounds[id] };
            bounds[callee] = bounds[callee].saturating_add(calls);
        }
    }
    bounds
}

impl Slots {
    /// `declare` makes a variable, of 64 bits or of 32.
    pub(super) fn new(
        listing: &Listing,
        plan: &Plan,
        features: Features,
        mut declare: impl FnMut(bool) -> Id,
    ) -> Self {
        let (bounds, mut slots, mut used) =
            (call_bounds(listing, plan), Self::default(), u32::BITS);
        let lanes = if features.contains(Features::SUBGROUPS) { LANES } else { 1 };
        for (function, own) in plan.functions.entries() {
            for (id, planned) in own.counters.entries() {
                let bound = match planned.site {
                    Site::Launches | Site::Signature => continue,
                    Site::Door => 1,
                    _ if planned.repeats => u32::MAX,
                    _ => bounds[function].max(1),
                };
                let counter = (function, id);
                if bound > LARGEST_BOUND {
                    let variable = declare(true);
                    slots.wide.push((variable, counter));
                    slots.of.insert(counter, Slot::Wide(variable));
                    continue;
                }
                let bits = (bound * lanes).ilog2() + 1;
                if used + bits > u32::BITS {
                    slots.words.push((declare(false), Vec::new()));
                    used = 0;
                }
                if let Some((word, fields)) = slots.words.last_mut() {
                    fields.push(Field { counter, shift: used, bits });
                    slots.of.insert(counter, Slot::Field { word: *word, shift: used });
                }
                used += bits;
            }
        }
        slots
    }
}
