//! Splices one function: its prologue, its blocks, its edges and its epilogues.

mod branches;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{
    BlockId, CounterId, EdgeId, FunctionId, FunctionPlan, KernelId, LoopId, OwnerId, Site, Target,
};
use rustc_hash::FxHashMap;

use super::buffer::{Owner, SCRATCH};
use super::exits::Exits;
use super::linking::{ARGUMENT, Arguments};
use super::storage::{Place, Storage};
use super::trips::{Counted, Trips};
use super::{Buffer, Splicer};
use crate::describe::{Call, Condition, Mask, Shape};
use crate::edit::Span;
use crate::edit::{Edits, emit};

pub(super) fn splice(
    splicer: &Splicer,
    id: FunctionId,
    kernel: Option<OwnerId>,
    trips: &Trips,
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
        let mut body = Body::new(splicer, id, owner, &flow, trips);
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

/// How a counter in a counted loop avoids a 64-bit add in each trip.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortcut {
    /// It is read off the induction variable when the loop is left.
    Derived,
    /// It counts in `%__bb_n{slot}`, which is added to its 64-bit register when the loop is left.
    Narrow,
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
    storage: Storage,
    exits: Exits,
    counters: FxHashMap<Site, CounterId>,
    /// For each slot that has a shortcut: its loop, and which.
    shortcuts: Vec<Option<(LoopId, Counted<'a>, Shortcut)>>,
    labels: u32,
}

impl<'a> Body<'a> {
    fn new(
        splicer: &'a Splicer,
        id: FunctionId,
        owner: Owner,
        flow: &'a Flow,
        trips: &'a Trips,
    ) -> Self {
        let plan = &splicer.plan.functions[id];
        let (loops, storage) = (Loops::new(flow), Storage::new(id, plan));
        let shortcut = |(slot, &place): (&bbprof_counters::Slot, &Place)| {
            let site = (place == Place::Register).then(|| plan.counters[slot.counter].site)?;
            let around = match site {
                Site::Block(block) | Site::Warp(block) => loops.of_block[block],
                Site::Guard(guard) => loops.of_block[flow.function.guards[guard]],
                Site::Edge(edge) => loops.of_edge[edge],
                _ => None,
            }?;
            let counted = trips.of(around)?;
            if Some(site) == counted.block.map(Site::Block) {
                return Some((around, counted, Shortcut::Derived));
            }
            counted.is_short.then_some((around, counted, Shortcut::Narrow))
        };
        Self {
            splicer,
            id,
            owner,
            shape: &splicer.description.shapes[id],
            plan,
            flow,
            trips,
            exits: Exits::new(&splicer.description.listing, flow, plan),
            counters: plan.counters.entries().map(|(id, counter)| (counter.site, id)).collect(),
            shortcuts: plan.frame.slots.iter().zip(&storage.slots).map(shortcut).collect(),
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
        if shape.routine.is_kernel {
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

        let mut guards = shape.guards.entries().peekable();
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
            while let Some((id, &(at, condition))) =
                guards.next_if(|(_, (at, _))| *at < cut.statements.end)
            {
                edits.before(
                    shape.routine.statements[at].span,
                    &self.count_guard(Site::Guard(id), condition),
                );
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
        for (slot, shortcut) in self.shortcuts.iter().enumerate() {
            match shortcut {
                Some((id, counted, Shortcut::Derived)) => counted.declare(out, *id),
                Some((.., Shortcut::Narrow)) => emit!(out, ".reg .b32 %__bb_n{slot};"),
                None => {}
            }
        }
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
            Some((.., Shortcut::Derived)) => {}
            Some((.., Shortcut::Narrow)) => {
                emit!(out, "{guard}add.u32 %__bb_n{slot}, %__bb_n{slot}, 1;")
            }
            None => self.storage.bump(out, slot, guard),
        }
    }

    fn enter_block(&self, out: &mut String, block: BlockId) {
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

    fn count_guard(&self, site: Site, condition: Condition) -> String {
        let mut out = String::new();
        let held = match (condition.mask, condition.predicate) {
            (None, predicate) => predicate.map(|(name, not)| guard(name, not)).unwrap_or_default(),
            (Some(mask), predicate) => {
                match mask {
                    Mask::Size(size) => emit!(out, "setp.ne.b32 %__bb_p0, {size}, 0;"),
                    Mask::Ignore(ignore) => emit!(out, "not.pred %__bb_p0, {ignore};"),
                }
                if let Some((name, negated)) = predicate {
                    let unless = guard(name, !negated);
                    emit!(out, "{unless}mov.pred %__bb_p0, 0;");
                }
                guard("%__bb_p0", false)
            }
        };
        self.bump(&mut out, site, &held);
        if self.counters.contains_key(&site) { out } else { String::new() }
    }

    /// The loop that `edge` leaves and the loop that it enters, as far as they are innermost.
    fn crossing(&self, edge: EdgeId) -> [Option<LoopId>; 2] {
        let ends = self.flow.function.edges[edge];
        let crossed = |block: BlockId| {
            self.loops.of_block[block].filter(|&id| self.loops.of_edge[edge] != Some(id))
        };
        [crossed(ends.from), ends.to.block().and_then(crossed)]
    }

    fn shortcuts_in(
        &self,
        id: Option<LoopId>,
    ) -> impl Iterator<Item = (usize, (LoopId, Counted<'a>, Shortcut))> {
        let all = self.shortcuts.iter().enumerate().filter_map(|(slot, one)| Some((slot, (*one)?)));
        all.filter(move |(_, (around, ..))| Some(*around) == id)
    }

    /// All that runs on `edge`. It ends in a jump if the edge is routed to an epilogue.
    fn on_edge(&self, edge: EdgeId) -> String {
        let (edges, mut out) = (&self.flow.function.edges, String::new());
        let [left, entered] = self.crossing(edge);
        for (slot, (id, counted, shortcut)) in self.shortcuts_in(left) {
            let sum = format!("%__bb_c{slot}");
            match shortcut {
                Shortcut::Derived => {
                    self.trips.add_visits(&mut out, id, counted, edges[edge].from, &sum)
                }
                Shortcut::Narrow => emit!(
                    out,
                    "cvt.u64.u32 %__bb_d0, %__bb_n{slot}; add.u64 {sum}, {sum}, %__bb_d0;"
                ),
            }
        }
        self.bump(&mut out, Site::Edge(edge), "");
        for (slot, (id, counted, shortcut)) in self.shortcuts_in(entered) {
            match shortcut {
                Shortcut::Derived => counted.enter(&mut out, id),
                Shortcut::Narrow => emit!(out, "mov.u32 %__bb_n{slot}, 0;"),
            }
        }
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
                self.splicer.flush(&mut out, &frame.slots, &self.storage, live, self.owner, &label);
            }
            out += if end == Target::Exit { "\n\texit;\n" } else { "\n\tret;\n" };
        }
        out
    }
}
