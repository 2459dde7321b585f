//! The new functions through which kernels are launched and old signatures are called.

use bbprof_counters::{Delivery, FunctionId, KernelId, Pointer, Site, Table};
use rustc_hash::FxHashMap;
use spirv::{Decoration, ExecutionModel, FunctionControl, Op, StorageClass};

use super::counting::Helper;
use super::editor::{Suspended, literal, words};
use super::group::Sum;
use super::{Context, Owner, Splice};
use crate::index::Section;
use crate::{Id, Inst, grammar};

const POINTER: &str = "bbprof_counters";

/// A kernel's door, and the local memory that it adds.
struct Entrance {
    door: Id,
    scratch: Vec<Id>,
}

impl Splice<'_> {
    /// Decides which functions need a door with their old signature.
    pub(super) fn reserve_stand_ins(&mut self) {
        let ways = &self.boundary.functions;
        let mut wanted: Table<FunctionId, bool> =
            ways.iter().map(|ways| ways.is_exported).collect();
        for id in wanted.ids().filter(|&id| !self.is_counted(id)) {
            self.index.calls(id).for_each(|(_, callee)| wanted[callee] = true);
        }
        for id in wanted.ids() {
            if ways[id].is_open || wanted[id] && !self.extra_parameters(id).is_empty() {
                self.stand_ins[id] = Some(self.out.fresh());
                self.buffer_can_be_null |= ways[id].is_open || self.plan.functions[id].uses_buffer;
            }
        }
        let is_enqueued = self.description.origins.iter().any(|origin| origin.is_enqueued);
        if is_enqueued || !self.plan.layout.open.is_empty() {
            let null = self.out.constant(Op::ConstantNull, self.types.buffer, &[]);
            let id = self.out.variable(StorageClass::CrossWorkgroup, self.types.buffer, Some(null));
            self.out.name(id, POINTER);
            self.pointer = Some(id);
        }
    }

    pub(super) fn add_doors(&mut self) -> Delivery {
        for id in self.stand_ins.ids() {
            if let Some(door) = self.stand_ins[id] {
                self.write_stand_in(id, door);
            }
            self.step_aside(id);
        }
        let sums = self.choose_sums();
        let entrances = sums.entries().map(|(id, &sum)| self.write_kernel(id, sum)).collect();
        self.move_entry_points(&entrances);
        self.move_references(&entrances);
        self.extend_argument_types();
        let pointer = self.pointer.map(|pointer| self.describe_pointer(pointer));
        Delivery::Argument { pointer }
    }

    /// Starts `door`, with the parameters of `id` and then `extra`, and with a frame if `id` is a
    /// guest.
    fn begin_door(&mut self, door: Id, id: FunctionId, extra: &[Id]) -> (Vec<Id>, Id, Suspended) {
        let function = &self.index.functions[id];
        let returns = self.index.type_of(function.id);
        let types = [&self.parameter_types(id)[..], extra].concat();
        let (values, outer) = self.out.begin(door, FunctionControl::NONE, returns, &types);
        for (parameter, &value) in self.index.parameters(id).zip(&values) {
            self.copy_notes(parameter.id(1), value, |_| true);
        }
        let (frame, mut first_slot) = (&self.plan.functions[id].frame, Id::default());
        if frame.is_guest {
            let declared = self.declare_frame(frame.slots.len());
            first_slot = self.open_frame(declared);
        }
        (values, first_slot, outer)
    }

    /// Calls `id` from its door, and returns its result if it has one.
    fn call_original(&mut self, id: FunctionId, values: &[Id], context: Context) -> Option<Id> {
        let function = self.index.functions[id].id;
        let returns = self.index.type_of(function);
        let mut operands: Vec<u32> = [function].iter().chain(values).map(|id| id.0).collect();
        operands.extend(self.extra_arguments(id, context, 0));
        let result = self.out.value(Op::FunctionCall, returns, &operands);
        (returns != self.types.void).then_some(result)
    }

    /// Gives `to` those names, decorations and execution modes of `from` that `keep` accepts.
    fn copy_notes(&mut self, from: Id, to: Id, keep: impl Fn(Inst) -> bool) {
        for note in self.index.notes(from).filter(|&note| keep(note)) {
            let Some(op) = note.op() else { continue };
            let (section, operands) = match op {
                Op::GroupDecorate => (Section::Decorations, vec![note.word(0), to.0]),
                _ => {
                    let section =
                        if op == Op::Name { Section::Names } else { Section::Decorations };
                    let rest = note.operands.get(1..).unwrap_or(&[]);
                    (if is_mode(note) { Section::Modes } else { section }, [&[to.0], rest].concat())
                }
            };
            self.out.append(section, op, &operands);
        }
    }

    fn write_stand_in(&mut self, id: FunctionId, door: Id) {
        let (ways, plan) = (self.boundary.functions[id], &self.plan.functions[id]);
        let (values, frame, outer) = self.begin_door(door, id, &[]);
        let buffer = match self.pointer.filter(|_| ways.is_open) {
            Some(pointer) => self.out.value(Op::Load, self.types.buffer, words![pointer]),
            None => self.out.constant(Op::ConstantNull, self.types.buffer, &[]),
        };
        let context =
            Context { frame, buffer, owner: Owner::Known(self.plan.layout.outside_owner) };
        if let Some(counter) = plan.door_counter(Site::Door).filter(|_| ways.is_open) {
            self.count(id, counter, context);
        }
        let result = self.call_original(id, &values, context);
        if ways.is_open && plan.frame.is_guest {
            self.flush(&plan.frame.slots, context);
        }
        self.out.end(result, outer);
        let is_identity = |note: Inst| is_linkage(note) || note.is(Op::Name);
        let keep = |note: Inst| !is_mode(note) && (!ways.is_namesake || !is_identity(note));
        self.copy_notes(self.index.functions[id].id, door, keep);
    }

    /// Takes from the original `id` what now belongs to its doors.
    fn step_aside(&mut self, id: FunctionId) {
        let is_replaced = self.stand_ins[id].is_some() || self.boundary.functions[id].is_namesake;
        let is_changed = is_replaced || !self.extra_parameters(id).is_empty();
        for note in self.index.notes(self.index.functions[id].id) {
            if is_mode(note) || is_replaced && is_linkage(note) {
                self.out.replace(note.at);
            } else if is_changed && note.is(Op::Name) {
                // Readers know some functions by name: `spirv.llvm_fshl_i32` becomes an intrinsic.
                let name = literal(&format!("counted.{}", note.string(1).0));
                self.out.rewrite(note, &[&[note.word(0)], &name[..]].concat());
            }
        }
    }

    fn write_kernel(&mut self, id: KernelId, sum: Sum) -> Entrance {
        let (kernel, origin) =
            (&self.description.listing.kernels[id], self.description.origins[id]);
        let (door, plan) = (self.out.fresh(), &self.plan.functions[kernel.function]);
        let extra: &[Id] = if origin.is_enqueued { &[] } else { &[self.types.buffer] };
        let (mut values, frame, outer) = self.begin_door(door, kernel.function, extra);
        let mut buffer = Id::default();
        if let Some(argument) = values.pop_if(|_| !origin.is_enqueued) {
            buffer = argument;
            self.out.name(buffer, "bbprof_buffer");
            self.pointer.inspect(|&pointer| self.out.emit(Op::Store, words![pointer, buffer]));
        } else if let Some(pointer) = self.pointer {
            buffer = self.out.value(Op::Load, self.types.buffer, words![pointer]);
        }
        if self.plan.layout.shards > 1 {
            buffer = self.call(Helper::Shard, words![buffer]);
        }
        let context = Context { frame, buffer, owner: Owner::Known(id.into()) };
        let slots = if plan.frame.is_guest { &plan.frame.slots[..] } else { &[] };
        if !matches!(sum, Sum::Group(_)) {
            self.record_launch(id, buffer);
        }
        // Behind a barrier, the record does not stop a CPU runtime from vectorising the kernel.
        if slots.is_empty() && !plan.uses_buffer && self.options.local_memory != Some(0) {
            self.barrier();
        }
        let result = self.call_original(kernel.function, &values, context);
        let scratch = self.flush_kernel(id, slots, sum, context);
        self.out.end(result, outer);

        let entry = origin.entry_point.map(|at| self.index.module.inst(at).id(1));
        let original = entry.unwrap_or(self.index.functions[kernel.function].id);
        self.copy_notes(original, door, |note| !is_linkage(note) && !note.is(Op::Name));
        Entrance { door, scratch }
    }

    /// From version 1.4 an entry point lists every variable that it uses, and before that only
    /// its inputs.
    fn interface(&self, others: impl IntoIterator<Item = Id>) -> Vec<u32> {
        let lists_all = self.index.module.version() >= (1, 4);
        let is_input = |&id: &Id| {
            self.index.definition(id).is_none_or(|inst| inst.word(2) == StorageClass::Input as u32)
        };
        let built_ins = self.built_ins.iter().map(|&(_, id)| id);
        let built_ins = built_ins.filter(|id| lists_all || is_input(id));
        built_ins.chain(others.into_iter().filter(|_| lists_all)).map(u32::from).collect()
    }

    fn move_entry_points(&mut self, entrances: &Table<KernelId, Entrance>) {
        for (id, entrance) in entrances.entries() {
            let Some(at) = self.description.origins[id].entry_point else { continue };
            let entry = self.index.module.inst(at);
            let listed = entry.operands.get(entry.string(2).1..).unwrap_or(&[]);
            let added = self.interface(entrance.scratch.iter().copied().chain(self.pointer));
            let mut operands = entry.operands.to_vec();
            operands[1] = entrance.door.0;
            operands.extend(added.into_iter().filter(|id| !listed.contains(id)));
            self.out.rewrite(entry, &operands);
        }
    }

    /// Points enqueues at the doors of their blocks, and function pointers at stand-ins.
    fn move_references(&mut self, entrances: &Table<KernelId, Entrance>) {
        let kernels = self.description.listing.kernels.entries();
        let blocks: FxHashMap<FunctionId, Id> = kernels
            .filter(|&(id, _)| self.description.origins[id].is_enqueued)
            .map(|(id, kernel)| (kernel.function, entrances[id].door))
            .collect();
        for &inst in &self.index.references {
            let Some(n) = grammar::function_reference(inst) else { continue };
            let Some(function) = self.index.function(inst.id(n)) else { continue };
            let door = match inst.is(Op::ConstantFunctionPointerINTEL) {
                true => self.stand_ins[function],
                false => blocks.get(&function).copied(),
            };
            if let Some(door) = door {
                let mut operands = inst.operands.to_vec();
                operands[n] = door.0;
                self.out.rewrite(inst, &operands);
            }
        }
    }

    /// llvm-spirv can keep the source's argument types in strings, with one entry for each.
    fn extend_argument_types(&mut self) {
        let kernels = self.description.listing.kernels.entries();
        let extended: rustc_hash::FxHashSet<&str> = kernels
            .filter(|&(id, _)| !self.description.origins[id].is_enqueued)
            .map(|(_, kernel)| kernel.name.as_str())
            .collect();
        for inst in self.index.section(Section::Strings).filter(|inst| inst.is(Op::String)) {
            let text = inst.string(1).0;
            let entry = match text.splitn(3, '.').collect::<Vec<_>>()[..] {
                ["kernel_arg_type", kernel, _] if extended.contains(kernel) => "uint*,",
                ["kernel_arg_type_qual", kernel, _] if extended.contains(kernel) => ",",
                _ => continue,
            };
            self.out.rewrite(inst, &[&[inst.word(0)], &literal(&(text + entry))[..]].concat());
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

fn is_mode(note: Inst) -> bool {
    note.is(Op::ExecutionMode) || note.is(Op::ExecutionModeId)
}

fn is_linkage(note: Inst) -> bool {
    note.is(Op::Decorate) && note.word(1) == Decoration::LinkageAttributes as u32
}
