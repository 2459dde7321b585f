//! Splices one function: its prologue, its blocks, its edges and its epilogues.

mod branches;
mod first_block;
mod loops;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{
    BlockId, CounterId, EdgeId, FunctionId, FunctionPlan, GuardId, Id, KernelId, LoopId, OwnerId,
    Site, Target,
};
use rustc_hash::FxHashMap;

use super::buffer::{Owner, SCRATCH};
use super::exits::Exits;
use super::flush::{Flush, Weight};
use super::invariance::Invariance;
use super::linking::{ARGUMENT, Arguments};
use super::storage::{SlotSet, Storage};
use super::trips::Trips;
use super::{Buffer, Savings, Splicer};
use crate::describe::{Call, Condition, Mask, Shape};
use crate::edit::Span;
use crate::edit::{Edits, emit};
use loops::Shortcut;

/// Each way out has its own copy of what the first thread block repeats.
const MOST_COPIES: usize = 4;

pub(super) fn splice(
    splicer: &Splicer,
    id: FunctionId,
    kernel: Option<OwnerId>,
    savings: &Savings,
    edits: &mut Edits,
) {
    let (function, shape) =
        (&splicer.description.listing.functions[id], &splicer.description.shapes[id]);
    let plan = &splicer.plan.functions[id];
    let Some(inside) = shape.routine.body else { return };
    let owner = match kernel {
        Some(owner) => Owner::Known(owner),
        None if plan.uses_owner => Owner::Passed,
        None => Owner::Known(OwnerId(0)),
    };
    let mut prologue = String::new();
    if let Some(kernel) = kernel {
        emit!(prologue, "{SCRATCH}");
        receive_buffer(splicer, &mut prologue, KernelId(kernel.0));
    }
    if function.uncounted.is_some() {
        if kernel.is_some() {
            splicer.record_launch(&mut prologue, id, owner);
        } else if splicer.description.calls.open[id] && !splicer.is_wrapped(id) {
            splicer.count_outside_call(&mut prologue, id);
        }
        edits.insert(inside.start, prologue);
    } else if !plan.is_reached {
        // It never runs, but its calls must still fit their callees.
        for (_, call, callee) in calls(splicer, shape) {
            splicer.redirect(edits, &call, callee, &Arguments { buffer: "0", owner, frame: "0" });
        }
    } else {
        let flow = Flow::new(function);
        let mut body = Body::new(splicer, id, owner, &flow, savings);
        if kernel.is_none() && (plan.uses_buffer || !plan.frame.slots.is_empty()) {
            emit!(prologue, "{SCRATCH}");
        }
        body.splice(edits, inside, prologue);
    }
}

fn receive_buffer(splicer: &Splicer, out: &mut String, kernel: KernelId) {
    if splicer.options.buffer == Buffer::Argument {
        emit!(out, ".reg .b64 %__bb_buffer; ld.param.u64 %__bb_buffer, [{ARGUMENT}];");
    }
    let (variable, outside) = (&splicer.variable, &splicer.plan.layout.outside);
    if splicer.has_pointer() && outside.kernels.binary_search(&kernel).is_ok() {
        emit!(out, "st.global.u64 [{variable}], %__bb_buffer;");
    }
}

/// The direct calls of a function, each with its statement's span.
fn calls<'a>(
    splicer: &'a Splicer,
    shape: &'a Shape,
) -> impl Iterator<Item = (Span, Call<'a>, FunctionId)> {
    shape.routine.instructions().filter_map(|(at, instruction)| {
        let call = Call::new(splicer.code, instruction)?;
        let callee = splicer.description.calls.defined(call.target)?;
        Some((shape.routine.statements[at].span, call, callee))
    })
}

/// `@p ` or `@!p `.
fn guard(name: &str, negated: bool) -> String {
    format!("@{}{name} ", if negated { "!" } else { "" })
}

/// Gives the guard under which `condition` holds, after any code that this takes.
fn test(out: &mut String, condition: Condition) -> String {
    let Some(mask) = condition.mask else {
        return condition.predicate.map(|(name, not)| guard(name, not)).unwrap_or_default();
    };
    match mask {
        Mask::Size(size) => emit!(out, "setp.ne.b32 %__bb_p0, {size}, 0;"),
        Mask::Ignore(ignore) => emit!(out, "not.pred %__bb_p0, {ignore};"),
    }
    if let Some((name, negated)) = condition.predicate {
        let unless = guard(name, !negated);
        emit!(out, "{unless}mov.pred %__bb_p0, 0;");
    }
    guard("%__bb_p0", false)
}

/// A bit for each of `slots`.
fn bits(slots: impl Iterator<Item = usize>) -> SlotSet {
    slots.fold(0, |bits, slot| bits | 1 << slot)
}

struct Body<'a> {
    splicer: &'a Splicer<'a>,
    id: FunctionId,
    owner: Owner,
    shape: &'a Shape<'a>,
    plan: &'a FunctionPlan,
    flow: &'a Flow<'a>,
    loops: Loops,
    trips: &'a Trips<'a>,
    /// Set if the first thread block counts anything for all.
    alike: Option<&'a Invariance>,
    storage: Storage,
    exits: Exits,
    counters: FxHashMap<Site, CounterId>,
    /// For each slot that has a shortcut: its loop, and which.
    shortcuts: Vec<Option<(LoopId, Shortcut<'a>)>>,
    labels: u32,
}

impl<'a> Body<'a> {
    fn new(
        splicer: &'a Splicer,
        id: FunctionId,
        owner: Owner,
        flow: &'a Flow,
        Savings { trips, invariance }: &'a Savings,
    ) -> Self {
        let plan = &splicer.plan.functions[id];
        let (loops, exits) =
            (Loops::new(flow), Exits::new(&splicer.description.listing, flow, plan));
        let alike =
            invariance.as_ref().filter(|_| (1..=MOST_COPIES).contains(&exits.epilogues.len()));
        let is_invariant = |site| alike.is_some_and(|own| own.holds_at(site, flow));
        let invariants =
            bits(plan.counters.iter().filter_map(|c| c.slot.filter(|_| is_invariant(c.site))));
        let shortcuts =
            loops::shortcuts(flow, &loops, plan, trips, |slot| invariants >> slot & 1 == 0);
        let is_byte = |&slot: &usize| matches!(shortcuts[slot], Some((_, Shortcut::Byte)));
        let storage =
            Storage::new(id, plan, invariants, bits((0..shortcuts.len()).filter(is_byte)));
        Self {
            splicer,
            id,
            owner,
            shape: &splicer.description.shapes[id],
            plan,
            flow,
            trips,
            alike: alike.filter(|_| invariants != 0),
            exits,
            counters: plan.counters.entries().map(|(id, counter)| (counter.site, id)).collect(),
            shortcuts,
            loops,
            storage,
            labels: 0,
        }
    }

    fn splice(&mut self, edits: &mut Edits, inside: Span, mut prologue: String) {
        let (splicer, shape) = (self.splicer, self.shape);
        self.declare(&mut prologue);
        // Recording the launch at the end of the first block lets ptxas overlap it with real work.
        let mut launch = String::new();
        if shape.routine.is_kernel && self.alike.is_none() {
            let first = &shape.cuts[BlockId::ENTRY];
            let ends_in_call =
                first.taken.is_empty() && self.flow.outgoing(BlockId::ENTRY).len() > 1;
            let can_wait = self.flow.incoming(BlockId::ENTRY).is_empty() && !ends_in_call;
            splicer.record_launch(
                if can_wait { &mut launch } else { &mut prologue },
                self.id,
                self.owner,
            );
        }
        edits.insert(inside.start, prologue);

        for (block, cut) in shape.cuts.entries().filter(|&(block, _)| self.flow.is_reachable(block))
        {
            if self.exits.bypassed[block] {
                continue;
            }
            let statements = &shape.routine.statements[cut.statements.clone()];
            let (mut top, bottom) = (String::new(), std::mem::take(&mut launch));
            self.enter_block(&mut top, block);
            let (Some(first), Some(last)) = (statements.first(), statements.last()) else {
                let onward = cut.onward.map(|edge| self.on_edge(edge)).unwrap_or_default();
                edits.insert(inside.end, top + &bottom + &onward);
                continue;
            };
            edits.before(first.span, &top);
            for id in self.guards_of(block) {
                let (at, condition) = shape.guards[id];
                edits.before(shape.routine.statements[at].span, &self.count_guard(id, condition));
            }
            match last.instruction().filter(|_| !cut.taken.is_empty()) {
                Some(branch) => {
                    edits.before(last.span, &bottom);
                    self.branch(edits, block, last.span, branch);
                }
                None => {
                    let onward = cut.onward.map(|edge| self.on_edge(edge)).unwrap_or_default();
                    edits.insert(last.span.end, bottom + &onward);
                }
            }
        }
        for (span, call, callee) in calls(splicer, shape) {
            if let Some(slot) = self.plan.frame.offset_of(callee) {
                edits.before(
                    span,
                    &format!("add.u64 %__bb_d0, %__bb_frame, {};", self.storage.offset(slot)),
                );
            }
            let arguments =
                Arguments { buffer: "%__bb_buffer", owner: self.owner, frame: "%__bb_d0" };
            splicer.redirect(edits, &call, callee, &arguments);
        }
        edits.insert(inside.end, self.epilogues());
    }

    fn declare(&self, out: &mut String) {
        self.storage.declare(out, self.plan.frame.is_nested());
        self.declare_shortcuts(out);
        if self.plan.counters.iter().any(|c| c.site.is_in_body() && c.slot.is_none()) {
            emit!(out, ".reg .b64 %__bb_row;");
            self.splicer.shard(out, "%__bb_row");
            self.splicer.row(out, self.id, self.owner, "%__bb_row", "%__bb_row");
        }
        if self.splicer.options.warps {
            emit!(out, ".reg .b32 %__bb_below; mov.u32 %__bb_below, %lanemask_lt;");
        }
        self.bump(out, Site::Entry, "");
    }

    /// Adds 1 to the counter at `site`, if there is one.
    fn bump(&self, out: &mut String, site: Site, guard: &str) {
        let Some(&counter) = self.counters.get(&site) else { return };
        let Some(slot) = self.plan.counters[counter].slot else {
            let offset = self.splicer.offset(self.id, self.owner, counter);
            return emit!(out, "{guard}red.global.add.u64 [%__bb_row+{offset}], 1;");
        };
        match self.shortcuts[slot] {
            _ if self.invariant_slot(site).is_some() => {}
            Some((_, Shortcut::Derived(_))) => {}
            Some((_, Shortcut::Narrow)) => {
                emit!(out, "{guard}add.u32 %__bb_n{slot}, %__bb_n{slot}, 1;")
            }
            _ => self.storage.bump(out, slot, guard),
        }
    }

    /// The slot of the counter at `site`, if the first thread block counts that for all.
    fn invariant_slot(&self, site: Site) -> Option<usize> {
        let slot = self.plan.counters[*self.counters.get(&site)?].slot;
        slot.filter(|slot| self.storage.invariants >> slot & 1 == 1)
    }

    fn guards_of(&self, block: BlockId) -> impl Iterator<Item = GuardId> + use<> {
        let guards = &self.flow.function.guards;
        (guards.partition_point(|&own| own < block)..guards.partition_point(|&own| own <= block))
            .map(GuardId::new)
    }

    fn enter_block(&self, out: &mut String, block: BlockId) {
        self.carry_bytes(out, block);
        self.bump(out, Site::Block(block), "");
        if self.counters.contains_key(&Site::Warp(block)) {
            emit!(
                out,
                "activemask.b32 %__bb_t0; and.b32 %__bb_t0, %__bb_t0, %__bb_below;",
                "setp.eq.u32 %__bb_p0, %__bb_t0, 0;",
            );
            self.bump(out, Site::Warp(block), "@%__bb_p0 ");
        }
    }

    fn count_guard(&self, id: GuardId, condition: Condition) -> String {
        let (site, mut out) = (Site::Guard(id), String::new());
        if self.counters.contains_key(&site) && self.invariant_slot(site).is_none() {
            let held = test(&mut out, condition);
            self.bump(&mut out, site, &held);
        }
        out
    }

    /// All that runs on `edge`. It ends in a jump if the edge is routed to an epilogue.
    fn on_edge(&self, edge: EdgeId) -> String {
        let (edges, mut out) = (&self.flow.function.edges, String::new());
        self.leave_loop(&mut out, edge);
        self.bump(&mut out, Site::Edge(edge), "");
        self.enter_loop(&mut out, edge);
        if let Some((rest, epilogue)) = self.exits.routes.get(&edge) {
            rest.iter().for_each(|&later| self.enter_block(&mut out, edges[later].from));
            emit!(out, "bra $__bb_leave{epilogue};");
        }
        out
    }

    fn epilogues(&self) -> String {
        let mut out = String::new();
        for (at, &(end, live)) in self.exits.epilogues.iter().enumerate() {
            let (frame, label) = (&self.plan.frame, format!("$__bb_leave{at}"));
            emit!(out, "{label}:");
            if frame.is_nested() {
                self.storage.hand_back(&mut out);
            } else {
                let (slots, storage) = (&frame.slots[..], &self.storage);
                let flush = Flush { slots, storage, owner: self.owner, weight: Weight::OneThread };
                self.splicer.flush(&mut out, flush, live & !storage.invariants, &label);
            }
            self.alike.inspect(|alike| self.count_for_all_blocks(&mut out, alike, &label));
            out += if end == Target::Exit { "\n\texit;\n" } else { "\n\tret;\n" };
        }
        out
    }
}
