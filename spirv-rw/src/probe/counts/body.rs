//! Rewrites the original functions: their signatures, their calls, and the sites in them.

use bbprof_counters::{BlockId, CounterId, EdgeId, FunctionId, Site, Target};
use rustc_hash::FxHashMap;
use spirv::{FunctionControl, Op};

use super::{Context, Owner, Splice};
use crate::Id;
use crate::describe::targets;
use crate::edit::words;
use crate::probe::hazards::Hazards;

/// The new block on each split edge, by the labels of the edge's ends.
type Splits = FxHashMap<(Id, Id), Id>;

impl Splice<'_> {
    pub(super) fn rewrite_function(&mut self, id: FunctionId) {
        self.rewrite_header(id);
        if !self.is_counted(id) {
            return self.call_wrappers(id);
        }
        let plan = &self.plan.functions[id];
        let mut context = self.add_parameters(id);
        let owns_frame = !plan.frame.is_nested() && !plan.frame.slots.is_empty();
        if owns_frame {
            let entry = self.description.spans[id][BlockId::ENTRY];
            let declared = self.declare_frame(plan.frame.slots.len());
            self.out.insert(entry.label + 1);
            context.frame = self.open_frame(declared);
            self.out.insert(entry.start);
        }
        self.count_sites(id, context);
        self.extend_calls(id, context);
        if owns_frame {
            let edges = self.description.listing.functions[id].edges.iter();
            for edge in edges.filter(|edge| edge.to == Target::Return) {
                self.flush(&plan.frame.slots, context);
                self.out.insert(self.description.spans[id][edge.from].last);
            }
        }
    }

    /// The types of the original parameters of `id`.
    pub(super) fn parameter_types(&self, id: FunctionId) -> Vec<Id> {
        self.index.parameters(id).map(|parameter| parameter.id(0)).collect()
    }

    /// `control`, for a function that runs the code of `id`.
    pub(super) fn control(&self, id: FunctionId, control: FunctionControl) -> FunctionControl {
        if self.hazards[id].contains(Hazards::GROUP_OPERATION) {
            control - FunctionControl::DONT_INLINE - FunctionControl::OPT_NONE_EXT
                | FunctionControl::INLINE
        } else {
            control
        }
    }

    fn rewrite_header(&mut self, id: FunctionId) {
        let header = self.index.module.inst(self.index.functions[id].range.start);
        let mut control = self.control(id, FunctionControl::from_bits_retain(header.word(2)));
        let (extra, mut ty) = (self.extra_parameters(id), header.id(3));
        if !extra.is_empty() {
            // It now writes counters, so no call of it may be dropped or merged with another.
            control -= FunctionControl::PURE | FunctionControl::CONST;
            let types = [&[header.id(0)], &self.parameter_types(id)[..], &extra].concat();
            ty = self.out.ty(Op::TypeFunction, &Vec::from_iter(types.iter().map(|ty| ty.0)));
        }
        self.out.rewrite(header, &[&header.operands[..2], &[control.bits(), ty.0]].concat());
    }

    fn add_parameters(&mut self, id: FunctionId) -> Context {
        let (definition, plan) = (&self.index.functions[id], &self.plan.functions[id]);
        let extra = self.extra_parameters(id);
        let values: Vec<Id> =
            extra.into_iter().map(|ty| self.out.value(Op::FunctionParameter, ty, &[])).collect();
        let last = self.index.parameters(id).last();
        self.out.insert(last.map_or(definition.range.start, |parameter| parameter.at) + 1);
        let mut values = values.into_iter();
        let mut take = |wanted: bool| wanted.then(|| values.next()).flatten().unwrap_or_default();
        let (frame, buffer) = (take(plan.frame.is_nested()), take(plan.uses_buffer));
        Context { frame, buffer, owner: Owner::Passed(take(plan.uses_owner)) }
    }

    fn count_sites(&mut self, id: FunctionId, context: Context) {
        let mut splits = Splits::default();
        let mut ends = Vec::new();
        for (counter, planned) in self.plan.functions[id].counters.entries() {
            match planned.site {
                Site::Block(block) => {
                    self.count(id, counter, context);
                    self.out.insert(self.description.spans[id][block].start);
                }
                Site::Edge(edge) => {
                    ends.extend(self.split(id, edge, counter, context, &mut splits))
                }
                // Nothing branches to a function's first block, and no instruction has a guard.
                _ => {}
            }
        }
        let (mut sources, mut targets): (Vec<BlockId>, Vec<BlockId>) = ends.into_iter().unzip();
        for blocks in [&mut sources, &mut targets] {
            blocks.sort_unstable();
            blocks.dedup();
        }
        sources.into_iter().for_each(|block| self.redirect_branch(id, block, &splits));
        targets.into_iter().for_each(|block| self.redirect_phis(id, block, &splits));
    }

    fn label(&self, id: FunctionId, block: BlockId) -> Id {
        self.index.module.inst(self.description.spans[id][block].label).id(0)
    }

    /// Adds a block that counts `edge`, right after its source, and returns the edge's ends.
    fn split(
        &mut self,
        id: FunctionId,
        edge: EdgeId,
        counter: CounterId,
        context: Context,
        splits: &mut Splits,
    ) -> Option<(BlockId, BlockId)> {
        let edge = self.description.listing.functions[id].edges[edge];
        let (from, to) = (edge.from, edge.to.block()?);
        let (between, target) = (self.out.fresh(), self.label(id, to));
        self.out.label(between);
        self.count(id, counter, context);
        self.out.emit(Op::Branch, words![target]);
        self.out.insert(self.description.spans[id][from].last + 1);
        splits.insert((self.label(id, from), target), between);
        Some((from, to))
    }

    fn redirect_branch(&mut self, id: FunctionId, block: BlockId, splits: &Splits) {
        let branch = self.index.module.inst(self.description.spans[id][block].last);
        let (from, mut operands) = (self.label(id, block), branch.operands.to_vec());
        for n in targets(self.index, branch).unwrap_or_default() {
            if let Some(between) = splits.get(&(from, branch.id(n))) {
                operands[n] = between.0;
            }
        }
        self.out.rewrite(branch, &operands);
    }

    fn redirect_phis(&mut self, id: FunctionId, block: BlockId, splits: &Splits) {
        let (span, to) = (self.description.spans[id][block], self.label(id, block));
        for phi in self.index.module.range(span.label..span.start).filter(|inst| inst.is(Op::Phi)) {
            // A parent that branches here twice may be listed twice, but its new block does not.
            let mut seen = rustc_hash::FxHashSet::default();
            let mut operands: Vec<u32> = phi.operands.iter().copied().take(2).collect();
            for &[value, parent] in phi.operands.get(2..).unwrap_or(&[]).as_chunks().0 {
                match splits.get(&(Id(parent), to)) {
                    Some(between) if seen.insert(parent) => operands.extend([value, between.0]),
                    Some(_) => {}
                    None => operands.extend([value, parent]),
                }
            }
            self.out.rewrite(phi, &operands);
        }
    }

    fn extend_calls(&mut self, id: FunctionId, context: Context) {
        for (call, callee) in self.index.calls(id) {
            let offset = self.plan.functions[id].frame.offset_of(callee).unwrap_or(0);
            let extra = self.extra_arguments(callee, context, offset);
            if !extra.is_empty() {
                self.out.rewrite(call, &[call.operands, &extra].concat());
            }
        }
    }

    /// Makes a function that is left as it is call the wrappers that keep the old signatures.
    fn call_wrappers(&mut self, id: FunctionId) {
        for (call, callee) in self.index.calls(id) {
            if let Some(wrapper) = self.wrappers[callee] {
                self.out.rewrite(
                    call,
                    &[&call.operands[..2], &[wrapper.0], &call.operands[3..]].concat(),
                );
            }
        }
    }
}
