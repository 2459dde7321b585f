//! Decides which counters are private to a work-item, and which call flushes them.
//!
//! A function's frame holds its own private counters and then the nested frames of its callees, so
//! that a call in a hot loop flushes nothing.

use super::weights::Weighted;
use super::{Counter, FunctionPlan, Site};
use crate::graph::CallGraph;
use crate::{BlockId, CounterId, FunctionId, Table, Target};

/// Bounds above this save too few bits to be worth keeping.
const LARGEST_BOUND: u32 = 1 << 12;

/// The most private counters of a recursive function, whose frame is on the stack at each level.
const RECURSIVE_CAPACITY: usize = 4;

/// The private counters of one call of a function.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The function's own counters, then the nested frames. A counter can occur twice, when two
    /// callees share a callee; the buffer gets the sum.
    pub slots: Vec<Slot>,
    /// Each callee whose frame is nested here, in the order of their ids, with its first slot.
    pub guests: Vec<(FunctionId, usize)>,
    /// See [`is_nested`](Self::is_nested).
    pub is_guest: bool,
}

impl Frame {
    /// Whether every caller supplies the frame. Otherwise the function zeroes a frame of its own,
    /// and flushes it before each return and exit.
    pub fn is_nested(&self) -> bool {
        self.is_guest
    }

    /// The slot where the frame of `callee` starts, if it is nested here.
    pub fn offset_of(&self, callee: FunctionId) -> Option<usize> {
        let at = self.guests.binary_search_by_key(&callee, |&(id, _)| id).ok()?;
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
    can_nest: bool,
    is_kernel: bool,
    /// Whether the frame also counts the calls that it was flushed after.
    pub(super) is_checked: bool,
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
    pub(super) fn new(graph: &Weighted, can_nest: bool, is_kernel: bool) -> Self {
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
        let can_nest = can_nest && can_hold_frame && !has(Target::Exit);
        Self { can_hold_frame, can_nest, is_kernel, is_checked: false, calls }
    }
}

/// What may take room in a frame.
enum Candidate {
    Own(CounterId),
    Callee(FunctionId),
}

pub(super) fn assign(
    functions: &mut Table<FunctionId, FunctionPlan>,
    needs: &Table<FunctionId, Needs>,
    calls: &CallGraph,
    capacity: usize,
) {
    // First the hottest candidates of each frame are chosen. A callee that one caller has no room for
    // is nested nowhere, which only makes the frames chosen so far smaller.
    let mut is_nested: Table<FunctionId, bool> = needs.iter().map(|n| n.can_nest).collect();
    let mut chosen = Table::filled(Vec::new(), functions.len());
    let mut size_and_heat = Table::filled((0usize, 0f64), functions.len());
    for &id in calls.callees_first() {
        let counters = functions[id].counters.entries().filter(|(_, c)| c.site.is_in_body());
        let mut candidates: Vec<_> = (counters
            .filter(|(_, c)| c.repeats || needs[id].is_kernel || is_nested[id]))
        .map(|(counter, c)| (Candidate::Own(counter), 1, c.heat))
        .collect();
        for call in needs[id].calls.iter().filter(|call| is_nested[call.callee]) {
            let (size, heat) = size_and_heat[call.callee];
            candidates.push((Candidate::Callee(call.callee), size, heat * call.heat));
        }
        let worth = |size: usize, heat: f64| heat / size.max(1) as f64;
        candidates.sort_by(|a, b| worth(b.1, b.2).total_cmp(&worth(a.1, a.2)));
        let room = match (needs[id].can_hold_frame, calls.is_recursive(id)) {
            (false, _) => 0,
            (true, true) => capacity.min(RECURSIVE_CAPACITY),
            (true, false) => capacity,
        };
        let (mut used, mut total) = (0, 0f64);
        for (candidate, size, heat) in candidates {
            let fits = used + size <= room;
            if fits {
                (used, total) = (used + size, total + heat);
            }
            match candidate {
                Candidate::Own(counter) if fits => chosen[id].push(counter),
                Candidate::Callee(callee) if !fits => is_nested[callee] = false,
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
            if own.repeats || needs[id].is_kernel || is_nested[id] {
                own.slot = Some(frame.slots.len());
                let bound = (!own.repeats).then_some(1);
                frame.slots.push(Slot { function: id, counter, bound });
            }
        }
        for call in needs[id].calls.iter().filter(|call| functions[call.callee].frame.is_nested()) {
            frame.guests.push((call.callee, frame.slots.len()));
            frame.slots.extend(functions[call.callee].frame.slots.iter().map(|&slot| {
                let bound = slot.bound.zip(call.bound).and_then(|(a, b)| a.checked_mul(b));
                Slot { bound: bound.filter(|&bound| bound <= LARGEST_BOUND), ..slot }
            }));
        }
        frame.is_guest = is_nested[id] && !frame.slots.is_empty();
        if frame.is_nested() && needs[id].is_checked {
            let (site, slot) = (Site::Block(BlockId::ENTRY), Some(frame.slots.len()));
            let counter =
                functions[id].counters.push(Counter { site, repeats: false, slot, heat: 1.0 });
            frame.slots.push(Slot { function: id, counter, bound: Some(1) });
        }
        functions[id].frame = frame;
    }
}
