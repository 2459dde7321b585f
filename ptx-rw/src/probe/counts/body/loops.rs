//! Keeps the counters in loops from taking two registers and a 64-bit add each.

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{BlockId, EdgeId, FunctionPlan, LoopId, Site, Table};

use super::Body;
use crate::edit::emit;
use crate::probe::counts::storage::{BYTE_CARRY, Place};
use crate::probe::counts::trips::{Counted, Trips};

/// Bytes cost a test in each trip. That pays for so many counters in a loop, or in a function.
const MANY_IN_LOOP: usize = 3;
const MANY_IN_FUNCTION: usize = 8;

/// How a counter in a loop is kept.
#[derive(Clone, Copy)]
pub(super) enum Shortcut<'a> {
    /// It is read off the induction variable when the loop is left.
    Derived(Counted<'a>),
    /// It counts in `%__bb_n{slot}`, which is added to its 64-bit register when the loop is left.
    Narrow,
    /// It is a byte, whose top bit is carried to the buffer at the start of each trip.
    Byte,
}

/// For each slot of the frame that has a shortcut: its loop, and which. `is_plain` tells the slots
/// that may have one.
pub(super) fn shortcuts<'a>(
    flow: &Flow,
    loops: &Loops,
    plan: &FunctionPlan,
    trips: &Trips<'a>,
    is_plain: impl Fn(usize) -> bool,
) -> Vec<Option<(LoopId, Shortcut<'a>)>> {
    let mut all = vec![None; plan.frame.slots.len()];
    let (mut others, mut crowds) = (Vec::new(), Table::<LoopId, usize>::filled(0, loops.all.len()));
    for counter in plan.counters.iter() {
        let around = match counter.site {
            Site::Block(block) | Site::Warp(block) => loops.of_block[block],
            Site::Guard(guard) => loops.of_block[flow.function.guards[guard]],
            Site::Edge(edge) => loops.of_edge[edge],
            _ => None,
        };
        let Some((slot, id)) = counter.slot.filter(|&slot| is_plain(slot)).zip(around) else {
            continue;
        };
        match trips.of(id).filter(|counted| counted.block.map(Site::Block) == Some(counter.site)) {
            Some(counted) => all[slot] = Some((id, Shortcut::Derived(counted))),
            None => {
                others.push((slot, id));
                crowds[id] += 1;
            }
        }
    }
    // Only then does a counter fire at most once between two visits of its loop's header.
    let can_carry = !plan.frame.is_nested() && loops.is_reducible(flow);
    for &(slot, id) in &others {
        all[slot] = if can_carry && (crowds[id] >= MANY_IN_LOOP || others.len() >= MANY_IN_FUNCTION)
        {
            Some((id, Shortcut::Byte))
        } else {
            trips.of(id).filter(|counted| counted.is_short).map(|_| (id, Shortcut::Narrow))
        };
    }
    all
}

impl<'a> Body<'a> {
    fn shortcuts_in(
        &self,
        id: Option<LoopId>,
    ) -> impl Iterator<Item = (usize, LoopId, Shortcut<'a>)> {
        let all = self.shortcuts.iter().enumerate().filter_map(|(slot, one)| Some((slot, (*one)?)));
        all.map(|(slot, (around, own))| (slot, around, own)).filter(move |own| Some(own.1) == id)
    }

    pub(super) fn declare_shortcuts(&self, out: &mut String) {
        for (slot, shortcut) in self.shortcuts.iter().enumerate() {
            match shortcut {
                Some((id, Shortcut::Derived(counted))) => counted.declare(out, *id),
                Some((_, Shortcut::Narrow)) => emit!(out, ".reg .b32 %__bb_n{slot};"),
                _ => {}
            }
        }
    }

    /// The innermost loop around `block`, unless `edge` is inside it.
    pub(super) fn crossed(&self, edge: EdgeId, block: Option<BlockId>) -> Option<LoopId> {
        self.loops.of_block[block?].filter(|&id| self.loops.of_edge[edge] != Some(id))
    }

    pub(super) fn leave_loop(&self, out: &mut String, edge: EdgeId) {
        let from = self.flow.function.edges[edge].from;
        for (slot, id, shortcut) in self.shortcuts_in(self.crossed(edge, Some(from))) {
            let sum = format!("%__bb_c{slot}");
            match shortcut {
                Shortcut::Derived(counted) => self.trips.add_visits(out, id, counted, from, &sum),
                Shortcut::Narrow => emit!(
                    out,
                    "cvt.u64.u32 %__bb_d0, %__bb_n{slot}; add.u64 {sum}, {sum}, %__bb_d0;"
                ),
                Shortcut::Byte => {}
            }
        }
    }

    pub(super) fn enter_loop(&self, out: &mut String, edge: EdgeId) {
        let to = self.flow.function.edges[edge].to.block();
        for (slot, id, shortcut) in self.shortcuts_in(self.crossed(edge, to)) {
            match shortcut {
                Shortcut::Derived(counted) => counted.enter(out, id),
                Shortcut::Narrow => emit!(out, "mov.u32 %__bb_n{slot}, 0;"),
                Shortcut::Byte => {}
            }
        }
    }

    /// If `block` is the header of a loop, moves the top bits of that loop's bytes to the buffer.
    pub(super) fn carry_bytes(&self, out: &mut String, block: BlockId) {
        let headed = self.loops.of_block[block].filter(|&id| self.loops.all[id].header == block);
        let bytes = Vec::from_iter(self.shortcuts_in(headed).filter_map(|(slot, ..)| {
            let Place::Byte { word, byte } = self.storage.slots[slot] else { return None };
            Some((slot, word, BYTE_CARRY << (8 * byte)))
        }));
        if bytes.is_empty() {
            return;
        }
        emit!(out, "mov.u32 %__bb_t1, 0;");
        for same in bytes.chunk_by(|a, b| a.1 == b.1) {
            let (word, bits) = (same[0].1, same.iter().map(|own| own.2).sum::<u32>());
            emit!(
                out,
                "and.b32 %__bb_t0, %__bb_w{word}, {bits:#x}; or.b32 %__bb_t1, %__bb_t1, %__bb_t0;"
            );
        }
        let label = format!("$__bb_carried{}", block.0);
        emit!(out, "setp.eq.u32 %__bb_p0, %__bb_t1, 0; @%__bb_p0 bra {label};");
        self.splicer.shard(out, "%__bb_d3");
        self.splicer.row(out, self.id, self.owner, "%__bb_d3", "%__bb_d3");
        for (slot, word, bit) in bytes {
            let offset =
                self.splicer.offset(self.id, self.owner, self.plan.frame.slots[slot].counter);
            emit!(
                out,
                "and.b32 %__bb_t0, %__bb_w{word}, {bit:#x}; xor.b32 %__bb_w{word}, %__bb_w{word}, %__bb_t0;",
                "setp.ne.u32 %__bb_p0, %__bb_t0, 0; @%__bb_p0 red.global.add.u64 [%__bb_d3+{offset}], {BYTE_CARRY};",
            );
        }
        emit!(out, "{label}:");
    }
}
