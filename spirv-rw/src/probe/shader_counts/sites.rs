//! The code in the original functions: it counts blocks and edges, and flushes where an invocation ends.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use bbprof_counters::graph::Flow;
use bbprof_counters::{BlockId, Edge, FunctionId, Site, Table, Target};
use spirv::Op;

use super::Splice;
use super::slots::{Counter, Slot};
use crate::describe::Span;
use crate::edit::words;
use crate::probe::memory::Recorder;
use crate::{Features, Id};

impl Splice<'_> {
    pub(super) fn count_sites(&mut self, id: FunctionId) {
        let (function, spans) =
            (&self.description.listing.functions[id], &self.description.spans[id]);
        if !self.plan.functions[id].is_reached || function.uncounted.is_some() {
            return;
        }
        let plan = &self.plan.functions[id];
        let counters = || plan.counters.entries();
        let mut arrivals = BTreeMap::<BlockId, Vec<(BlockId, Counter)>>::new();
        for (counter, planned) in counters() {
            if let Site::Edge(edge) = planned.site
                && let Edge { from, to: Target::Block(to) } = function.edges[edge]
            {
                arrivals.entry(to).or_default().push((from, (id, counter)));
            }
        }
        // These come first, since each starts with a phi.
        let flow = LazyCell::new(|| Flow::new(function));
        for (to, counted) in arrivals {
            self.count_arrivals(&flow, spans, to, &counted);
        }
        if let Some(first) = spans.first().filter(|_| self.tracer.is_some()) {
            let recorder =
                Recorder { area: self.load(self.state.area), column: self.load(self.state.column) };
            self.out.insert(first.start);
            self.tracer.iter_mut().for_each(|own| own.splice(&mut self.out, id, recorder));
        }
        for (counter, planned) in counters() {
            if let Site::Block(block) = planned.site {
                self.count((id, counter), None);
                self.out.insert(spans[block].start);
            }
        }
        for edge in function.edges.iter().filter(|edge| edge.to == Target::Exit) {
            self.call(self.flush, &[]);
            self.out.insert(spans[edge.from].last);
        }
    }

    /// Counts edges at their end, where a phi tells which was taken. A compiler that threads jumps
    /// can then move the add onto its edge, and often out of a loop.
    fn count_arrivals(
        &mut self,
        flow: &Flow,
        spans: &Table<BlockId, Span>,
        to: BlockId,
        counted: &[(BlockId, Counter)],
    ) {
        let mut operands = Vec::new();
        for &edge in flow.incoming(to) {
            let from = flow.function.edges[edge].from;
            operands.extend([
                self.out.u32(from.0).0,
                self.index.module.inst(spans[from].label).word(0),
            ]);
        }
        let source = self.out.value(Op::Phi, self.u32, &operands);
        self.out.insert(spans[to].label + 1);
        for &(from, counter) in counted {
            let own = self.out.u32(from.0);
            let is_taken = self.out.compare(Op::IEqual, words![source, own]);
            self.count(counter, Some(is_taken));
        }
        self.out.insert(spans[to].start);
    }

    /// Adds 1, if there is no `condition` or it holds.
    pub(super) fn count(&mut self, counter: Counter, condition: Option<Id>) {
        let slot = self.slots.of.get(&counter).copied();
        let one = if let Some(Slot::Field { shift, .. }) = slot { 1 << shift } else { 1 };
        let step = match condition {
            Some(holds) => self.or_zero(holds, one),
            None => self.out.u32(one),
        };
        match slot {
            None => self.add_to_buffer(counter, step, None),
            Some(Slot::Field { word, .. }) => {
                let old = self.load(word);
                let new = self.op(Op::IAdd, old, step);
                self.store(word, new);
            }
            Some(Slot::Wide(variable)) if self.features.contains(Features::INT64) => {
                let old = self.out.value(Op::Load, self.count, words![variable]);
                let step = self.out.value(Op::UConvert, self.count, words![step]);
                let new = self.out.value(Op::IAdd, self.count, words![old, step]);
                self.store(variable, new);
            }
            Some(Slot::Wide(variable)) => {
                let [lower, upper] = self.halves(variable);
                let lower = self.op(Op::IAdd, lower, step);
                let upper = self.carry_into(upper, lower, step);
                let new = self.out.value(Op::CompositeConstruct, self.count, words![lower, upper]);
                self.store(variable, new);
            }
        }
    }
}
