//! The wrappers that take the place of kernels, and all that must then name them.

use bbprof_counters::{Delivery, FunctionId, KernelId, Pointer, Table};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, ExecutionModel, FunctionControl, Op, StorageClass};

use super::counting::Helper;
use super::group::Sum;
use super::wrappers::{Begun, POINTER, is_linkage};
use super::{Context, Owner, Splice};
use crate::Id;
use crate::edit::{Section, grammar, literal, words};
use crate::env::opencl::describe_added_argument;
use crate::probe::hazards::Hazards;
use crate::probe::memory::Recorder;

/// A kernel's wrapper, and the local memory that it adds.
struct Kernel {
    wrapper: Id,
    scratch: Vec<Id>,
}

impl Splice<'_> {
    pub(super) fn add_kernels(&mut self) -> Delivery {
        let sums = self.choose_sums();
        let written = sums.entries().map(|(id, &sum)| self.write_kernel(id, sum)).collect();
        self.move_entry_points(&written);
        self.move_references(&written);
        let kernels = self.description.listing.kernels.entries();
        let extended = kernels.filter(|&(id, _)| !self.description.origins[id].is_enqueued);
        describe_added_argument(&mut self.out, &extended.map(|(_, k)| k.name.as_str()).collect());
        let pointer = self.pointer.map(|pointer| self.describe_pointer(pointer));
        Delivery::Argument { pointer }
    }

    fn write_kernel(&mut self, id: KernelId, sum: Sum) -> Kernel {
        let (kernel, origin) =
            (&self.description.listing.kernels[id], self.description.origins[id]);
        let (wrapper, plan) = (self.out.fresh(), &self.plan.functions[kernel.function]);
        let extra: &[Id] = if origin.is_enqueued { &[] } else { &[self.types.buffer] };
        let Begun { mut values, variable, frame, outer } =
            self.begin_wrapper(wrapper, kernel.function, FunctionControl::NONE, extra);
        let mut buffer = Id::default();
        if let Some(argument) = values.pop_if(|_| !origin.is_enqueued) {
            buffer = argument;
            self.out.name(buffer, "bbprof_buffer");
            self.pointer.inspect(|&pointer| self.out.emit(Op::Store, words![pointer, buffer]));
        } else if let Some(pointer) = self.pointer {
            buffer = self.out.value(Op::Load, self.types.buffer, words![pointer]);
        }
        let recorder = (!origin.is_enqueued).then(|| self.start_recording(id, buffer)).flatten();
        if self.plan.layout.shards > 1 {
            buffer = self.call(Helper::Shard, words![buffer]);
        }
        let context = Context { frame, buffer, owner: Owner::Known(id.into()), recorder };
        let slots = if plan.frame.is_nested() { &plan.frame.slots[..] } else { &[] };
        let hazards = self.hazards[kernel.function];
        let is_plain = slots.is_empty() && !plan.uses_buffer && !hazards.contains(Hazards::OPAQUE);
        let mut after_guard = None;
        match sum {
            Sum::Group(_) => {
                if hazards.contains(Hazards::LOOP) && !hazards.contains(Hazards::GROUP_OPERATION) {
                    let holds = self.is_in_group();
                    after_guard = Some(self.out.when(holds));
                }
            }
            _ if self.options.is_for_gpu() => self.record_launch(id, buffer),
            // Behind a barrier, the record does not stop a CPU runtime from vectorising the kernel.
            _ if is_plain && self.options.local_memory != Some(0) => {
                self.record_launch(id, buffer);
                self.barrier();
            }
            _ => self.record_launch_by_call(id, buffer),
        }
        let result = self.call_original(kernel.function, &values, context);
        after_guard.inspect(|&after| self.out.join(after));
        let context = self.for_flush(variable, context);
        let scratch = self.flush_kernel(id, slots, sum, context);
        self.out.end(result, outer);

        let entry = origin.entry_point.map(|at| self.index.module.inst(at).id(1));
        let original = entry.unwrap_or(self.index.functions[kernel.function].id);
        self.copy_notes(original, wrapper, |note| !is_linkage(note) && !note.is(Op::Name));
        Kernel { wrapper, scratch }
    }

    fn start_recording(&mut self, id: KernelId, buffer: Id) -> Option<Recorder> {
        use BuiltIn::{GlobalSize, LocalInvocationId, NumWorkgroups, WorkgroupId, WorkgroupSize};
        self.tracer.as_ref()?;
        let [group, groups, item, own, all] =
            [WorkgroupId, NumWorkgroups, LocalInvocationId, WorkgroupSize, GlobalSize]
                .map(|built_in| self.dimensions(built_in, self.types.u32));
        // The last group of an uneven launch is smaller, and all must agree on the columns.
        let items = [0, 1, 2].map(|axis| self.enqueued_size([own[axis], groups[axis], all[axis]]));
        let place = [group, groups, item, items];
        let (kernel, bytes) =
            ((id, self.description.listing.kernels[id].function), self.plan.layout.bytes());
        Some(self.tracer.as_mut()?.start(&mut self.out, kernel, (buffer, bytes), place))
    }

    /// The size of a whole group along one axis. Intel has that built-in only from OpenCL C 2.0 on.
    fn enqueued_size(&mut self, [own, groups, all]: [Id; 3]) -> Id {
        let (out, u32) = (&mut self.out, self.types.u32);
        let [zero, one] = [0, 1].map(|number| out.u32(number));
        let if_alike = out.value(Op::IMul, u32, words![own, groups]);
        let excess = out.value(Op::ISub, u32, words![all, if_alike]);
        let others = out.value(Op::ISub, u32, words![groups, one]);
        let is_smaller = out.compare(Op::SGreaterThan, words![excess, zero]);
        let excess = out.value(Op::Select, u32, words![is_smaller, excess, zero]);
        let others = out.value(Op::Select, u32, words![is_smaller, others, one]);
        let lacking = out.value(Op::UDiv, u32, words![excess, others]);
        out.value(Op::IAdd, u32, words![own, lacking])
    }

    /// A condition that always holds, and that a compiler takes to depend on the work-item.
    pub(super) fn is_in_group(&mut self) -> Id {
        let size = self.size_type();
        let [item, ..] = self.dimensions(BuiltIn::LocalInvocationId, size);
        let [items, ..] = self.dimensions(BuiltIn::WorkgroupSize, size);
        self.out.compare(Op::ULessThan, words![item, items])
    }

    /// From version 1.4 an entry point lists every variable that it uses, and before that only
    /// its inputs.
    fn interface(&self, others: impl IntoIterator<Item = Id>) -> Vec<u32> {
        let lists_all = self.index.module.version() >= (1, 4);
        let is_input = |&id: &Id| {
            self.index.definition(id).is_none_or(|inst| inst.word(2) == StorageClass::Input as u32)
        };
        let built_ins = self.built_ins.variables().filter(|id| lists_all || is_input(id));
        built_ins.chain(others.into_iter().filter(|_| lists_all)).map(u32::from).collect()
    }

    fn move_entry_points(&mut self, written: &Table<KernelId, Kernel>) {
        for (id, kernel) in written.entries() {
            let Some(at) = self.description.origins[id].entry_point else { continue };
            let entry = self.index.module.inst(at);
            let listed = entry.operands.get(entry.string(2).1..).unwrap_or(&[]);
            let added = self.interface(kernel.scratch.iter().copied().chain(self.pointer));
            let mut operands = entry.operands.to_vec();
            operands[1] = kernel.wrapper.0;
            operands.extend(added.into_iter().filter(|id| !listed.contains(id)));
            self.out.rewrite(entry, &operands);
        }
    }

    /// Points enqueues at the wrappers of their blocks, and function pointers at their wrappers.
    fn move_references(&mut self, written: &Table<KernelId, Kernel>) {
        let kernels = self.description.listing.kernels.entries();
        let blocks: FxHashMap<FunctionId, Id> = kernels
            .filter(|&(id, _)| self.description.origins[id].is_enqueued)
            .map(|(id, kernel)| (kernel.function, written[id].wrapper))
            .collect();
        for &inst in &self.index.references {
            let Some(n) = grammar::function_reference(inst) else { continue };
            let Some(function) = self.index.function(inst.id(n)) else { continue };
            let wrapper = match inst.is(Op::ConstantFunctionPointerINTEL) {
                true => self.wrappers[function],
                false => blocks.get(&function).copied(),
            };
            if let Some(wrapper) = wrapper {
                let mut operands = inst.operands.to_vec();
                operands[n] = wrapper.0;
                self.out.rewrite(inst, &operands);
            }
        }
    }

    fn describe_pointer(&mut self, pointer: Id) -> Pointer {
        let mut how = "Each kernel of this module sets it from its last argument.".to_owned();
        let attach_kernel = self.boundary.outside.other_modules.then(|| {
            // Several instrumented libraries can be linked into one program.
            let name = format!("bbprof_attach_{:08x}", self.plan.layout.signature);
            let (kernel, types) = (self.out.fresh(), self.types);
            let (values, outer) =
                self.out.begin(kernel, FunctionControl::NONE, types.void, &[types.buffer]);
            self.out.emit(Op::Store, words![pointer, values[0]]);
            self.out.end(None, outer);
            let head = [ExecutionModel::Kernel as u32, kernel.0];
            let operands = [&head[..], &literal(&name), &self.interface([pointer])].concat();
            self.out.append(Section::EntryPoints, Op::EntryPoint, &operands);
            how = format!(
                "After linking, launch {name} with one work-item and the buffer as its argument. \
                 Until then, calls from other modules count nothing."
            );
            name
        });
        Pointer { variable: POINTER.into(), attach_kernel, how }
    }
}
