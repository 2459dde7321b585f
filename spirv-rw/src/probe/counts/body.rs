//! Rewrites the original functions: their signatures, their calls, and the sites in them.

use bbprof_counters::{BlockId, FunctionId, Site, Target};
use spirv::{FunctionControl, Op};

use super::{Context, Owner, Splice};
use crate::Id;
use crate::probe::hazards::Hazards;
use crate::probe::memory::Recorder;

impl Splice<'_> {
    pub(super) fn rewrite_function(&mut self, id: FunctionId) {
        self.rewrite_header(id);
        if !self.is_counted(id) {
            return self.call_wrappers(id);
        }
        let plan = &self.plan.functions[id];
        let mut context = self.add_parameters(id);
        let owns_frame = !plan.frame.is_nested() && !plan.frame.slots.is_empty();
        let mut variable = None;
        if owns_frame {
            let entry = self.description.spans[id][BlockId::ENTRY];
            let declared = self.declare_frame(plan.frame.slots.len());
            variable = Some(declared.0);
            self.out.insert(entry.label + 1);
            context.frame = self.open_frame(id, declared);
            self.out.insert(entry.start);
        }
        if let (Some(tracer), Some(recorder)) = (&mut self.tracer, context.recorder) {
            tracer.splice(&mut self.out, id, recorder);
        }
        self.count_sites(id, context);
        self.extend_calls(id, context);
        if owns_frame {
            for at in self.returns(id) {
                let context = self.for_flush(variable, context);
                self.flush(&plan.frame.slots, context);
                self.out.insert(at);
            }
        }
    }

    /// The positions of the instructions that return from `id`.
    fn returns(&self, id: FunctionId) -> Vec<usize> {
        let edges = self.description.listing.functions[id].edges.iter();
        let returning = edges.filter(|edge| edge.to == Target::Return);
        returning.map(|edge| self.description.spans[id][edge.from].last).collect()
    }

    /// The types of the original parameters of `id`.
    pub(super) fn parameter_types(&self, id: FunctionId) -> Vec<Id> {
        self.index.parameters(id).map(|parameter| parameter.id(0)).collect()
    }

    /// `control`, for a function that runs the code of `id`.
    pub(super) fn control(&self, id: FunctionId, control: FunctionControl) -> FunctionControl {
        let (listing, hazards) = (&self.description.listing, self.hazards[id]);
        // llvm-spirv makes a kernel of two functions with one name, of which one calls the other.
        let is_kernel = || {
            listing
                .kernels
                .iter()
                .any(|kernel| kernel.function == id || kernel.name == listing.functions[id].name)
        };
        let stays_a_call = control.contains(FunctionControl::DONT_INLINE);
        if hazards.contains(Hazards::GROUP_OPERATION)
            || hazards.contains(Hazards::IRREDUCIBLE_LOOP) && stays_a_call && is_kernel()
        {
            (control - FunctionControl::DONT_INLINE - FunctionControl::OPT_NONE_EXT)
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
        let owner = Owner::Passed(take(plan.uses_owner));
        let recorder =
            self.tracer.is_some().then(|| Recorder { area: take(true), column: take(true) });
        Context { frame, buffer, owner, recorder }
    }

    fn count_sites(&mut self, id: FunctionId, context: Context) {
        let mut on_edges = Vec::new();
        for (counter, planned) in self.plan.functions[id].counters.entries() {
            match planned.site {
                // This is the check. Counted last, it also shows work-items that share a frame.
                Site::Block(BlockId::ENTRY) if self.plan.functions[id].frame.is_nested() => {
                    for at in self.returns(id) {
                        self.count(id, counter, context);
                        self.out.insert(at);
                    }
                }
                Site::Block(block) => {
                    self.count(id, counter, context);
                    self.out.insert(self.description.spans[id][block].start);
                }
                Site::Edge(edge) => on_edges.push((edge, counter)),
                // Nothing branches to a function's first block, and no instruction has a guard.
                _ => {}
            }
        }
        self.add_blocks(id, &on_edges, context);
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
