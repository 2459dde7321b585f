//! Decides which counters are private to a work-item, and which call flushes them.
//!
//! A function's frame holds its own private counters and then the frames of its guests: callees
//! that count into their caller's frame, so that a call in a hot loop flushes nothing.

use super::FunctionPlan;
use super::weights::Weighted;
use crate::graph::CallGraph;
use crate::{CounterId, FunctionId, Table, Target};

/// Bounds above this save too few bits to be worth keeping.
const LARGEST_BOUND: u32 = 1 << 12;

/// The most private counters of a recursive function, whose frame is on the stack at each level.
const RECURSIVE_CAPACITY: usize = 4;

/// The private counters of one call of a function.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The function's own counters, then those of its guests. A counter can occur twice, when two
    /// guests share a guest; the buffer gets the sum.
    pub slots: Vec<Slot>,
    /// Each guest, in the order of their ids, with the slot where its frame starts.
    pub guests: Vec<(FunctionId, usize)>,
    /// Whether every caller supplies the frame. Otherwise the function zeroes a frame of its own,
    /// and flushes it before each return and exit.
    pub is_guest: bool,
}

impl Frame {
    /// The slot where the frame of `callee` starts, if it is a guest.
    pub fn offset_of(&self, callee: FunctionId) -> Option<usize> {
        let at = self.guests.binary_search_by_key(&callee, |&(guest, _)| guest).ok()?;
        Some(self.guests[at].1)
    }
}

/// A private counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The function that it belongs to.
    pub function: FunctionId,
    /// Which of that function's counters it is.
    pub counter: CounterId,
    /// The most that it can reach in one call of the frame's function, if that is known.
    pub bound: Option<u32>,
}

/// What decides a function's frame.
#[derive(Default)]
pub(super) struct Needs {
    /// A frame would be lost if the work-item ended inside a callee.
    can_hold_frame: bool,
    can_be_guest: bool,
    is_kernel: bool,
    /// By callee, in the order of their ids.
    calls: Vec<Calls>,
}

struct Calls {
    callee: FunctionId,
    heat: f64,
    /// The most that one call of the caller makes.
    bound: Option<u32>,
}

impl Needs {
    pub(super) fn new(graph: &Weighted, can_be_guest: bool, is_kernel: bool) -> Self {
        let function = graph.flow.function;
        let has = |target| function.edges.iter().any(|edge| edge.to == target);
        let mut calls: Vec<Calls> = (function.calls())
            .map(|(block, _, callee)| {
                let bound = graph.loops.of_block[block].is_none().then_some(1);
                Calls { callee, heat: graph.blocks[block], bound }
            })
            .collect();
        calls.sort_by_key(|calls| calls.callee);
        calls.dedup_by(|later, first| {
            if later.callee == first.callee {
                first.heat += later.heat;
                first.bound = first.bound.zip(later.bound).map(|(a, b)| a + b);
            }
            later.callee == first.callee
        });
        let can_hold_frame = !has(Target::Escape);
        let can_be_guest = can_be_guest && can_hold_frame && !has(Target::Exit);
        Self { can_hold_frame, can_be_guest, is_kernel, calls }
    }
}

enum Tenant {
    Own(CounterId),
    Guest(FunctionId),
}

pub(super) fn assign(
    functions: &mut Table<FunctionId, FunctionPlan>,
    needs: &Table<FunctionId, Needs>,
    calls: &CallGraph,
    capacity: usize,
) {
    // First the hottest tenants of each frame are chosen. A callee that one caller has no room for
    // is nobody's guest, which only makes the frames chosen so far smaller.
    let mut is_guest: Table<FunctionId, bool> = needs.iter().map(|n| n.can_be_guest).collect();
    let mut chosen = Table::filled(Vec::new(), functions.len());
    let mut size_and_heat = Table::filled((0usize, 0f64), functions.len());
    for &id in calls.callees_first() {
        let counters = functions[id].counters.entries().filter(|(_, c)| c.site.is_in_body());
        let mut tenants: Vec<_> = (counters
            .filter(|(_, c)| c.repeats || needs[id].is_kernel || is_guest[id]))
        .map(|(counter, c)| (Tenant::Own(counter), 1, c.heat))
        .collect();
        for call in needs[id].calls.iter().filter(|call| is_guest[call.callee]) {
            let (size, heat) = size_and_heat[call.callee];
            tenants.push((Tenant::Guest(call.callee), size, heat * call.heat));
        }
        let worth = |size: usize, heat: f64| heat / size.max(1) as f64;
        tenants.sort_by(|a, b| worth(b.1, b.2).total_cmp(&worth(a.1, a.2)));
        let room = match (needs[id].can_hold_frame, calls.is_recursive(id)) {
            (false, _) => 0,
            (true, true) => capacity.min(RECURSIVE_CAPACITY),
            (true, false) => capacity,
        };
        let (mut used, mut total) = (0, 0f64);
        for (tenant, size, heat) in tenants {
            let fits = used + size <= room;
            if fits {
                (used, total) = (used + size, total + heat);
            }
            match tenant {
                Tenant::Own(counter) if fits => chosen[id].push(counter),
                Tenant::Guest(callee) if !fits => is_guest[callee] = false,
                _ => {}
            }
        }
        size_and_heat[id] = (used, total.min(1e30));
    }

    for &id in calls.callees_first() {
        let mut frame = Frame::default();
        chosen[id].sort_unstable();
        for &counter in &chosen[id] {
            let own = &mut functions[id].counters[counter];
            // A counter that fires once and is then flushed gains nothing from being private.
            if own.repeats || needs[id].is_kernel || is_guest[id] {
                own.slot = Some(frame.slots.len());
                let bound = (!own.repeats).then_some(1);
                frame.slots.push(Slot { function: id, counter, bound });
            }
        }
        for call in needs[id].calls.iter().filter(|call| functions[call.callee].frame.is_guest) {
            frame.guests.push((call.callee, frame.slots.len()));
            frame.slots.extend(functions[call.callee].frame.slots.iter().map(|&slot| {
                let bound = slot.bound.zip(call.bound).and_then(|(a, b)| a.checked_mul(b));
                Slot { bound: bound.filter(|&bound| bound <= LARGEST_BOUND), ..slot }
            }));
        }
        frame.is_guest = is_guest[id] && !frame.slots.is_empty();
        functions[id].frame = frame;
    }
}
