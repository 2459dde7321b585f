//! The code in the original functions: it counts blocks and edges, and flushes where an invocation ends.

use bbprof_counters::{Edge, FunctionId, Site, Target};
use spirv::Op;

use super::Splice;
use super::slots::{Counter, Slot};
use crate::describe::targets;
use crate::edit::words;
use crate::probe::memory::Recorder;
use crate::{Features, Id, Inst};

impl Splice<'_> {
    pub(super) fn count_sites(&mut self, id: FunctionId) {
        let (function, spans) =
            (&self.description.listing.functions[id], &self.description.spans[id]);
        if !self.plan.functions[id].is_reached || function.uncounted.is_some() {
            return;
        }
        if let Some(first) = spans.first().filter(|_| self.tracer.is_some()) {
            let recorder =
                Recorder { area: self.load(self.state.area), column: self.load(self.state.column) };
            self.out.insert(first.start);
            self.tracer.iter_mut().for_each(|own| own.splice(&mut self.out, id, recorder));
        }
        for (counter, planned) in self.plan.functions[id].counters.entries() {
            match planned.site {
                Site::Block(block) => {
                    self.count((id, counter), None);
                    self.out.insert(spans[block].start);
                }
                Site::Edge(edge) => {
                    let Edge { from, to: Target::Block(to) } = function.edges[edge] else {
                        continue;
                    };
                    let [branch, label] =
                        [spans[from].last, spans[to].label].map(|at| self.index.module.inst(at));
                    let is_taken = self.leads_to(branch, label.id(0));
                    self.count((id, counter), Some(is_taken));
                    // Nothing may come between a merge and its branch.
                    let before = self
                        .index
                        .module
                        .range(spans[from].label..branch.at)
                        .rfind(|&own| !self.index.is_debug(own));
                    let merge =
                        before.filter(|own| own.is(Op::SelectionMerge) || own.is(Op::LoopMerge));
                    self.out.insert(merge.unwrap_or(branch).at);
                }
                _ => {}
            }
        }
        for edge in function.edges.iter().filter(|edge| edge.to == Target::Exit) {
            self.call(self.flush, &[]);
            self.out.insert(spans[edge.from].last);
        }
    }

    /// Whether `branch` goes to `label`.
    fn leads_to(&mut self, branch: Inst, label: Id) -> Id {
        let (selector, boolean) = (branch.id(0), self.out.ty(Op::TypeBool, &[]));
        if branch.is(Op::BranchConditional) {
            return if branch.id(1) == label {
                selector
            } else {
                self.out.compare(Op::LogicalNot, words![selector])
            };
        }
        // The default is taken unless a case leads elsewhere.
        let (is_default, labels) =
            (branch.id(1) == label, targets(self.index, branch).unwrap_or_default());
        let mut any = self.out.constant(Op::ConstantFalse, boolean, &[]);
        for pair in labels.windows(2).filter(|pair| (branch.id(pair[1]) == label) != is_default) {
            let literal = branch.operands.get(pair[0] + 1..pair[1]).unwrap_or_default();
            let case = self.out.constant(Op::Constant, self.index.type_of(selector), literal);
            let equals = self.out.compare(Op::IEqual, words![selector, case]);
            any = self.out.compare(Op::LogicalOr, words![any, equals]);
        }
        if is_default { self.out.compare(Op::LogicalNot, words![any]) } else { any }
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
