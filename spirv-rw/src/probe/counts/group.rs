//! Sums a kernel's private counters over a work-group or a subgroup before they reach the buffer.

use std::cell::LazyCell;

use bbprof_counters::{FunctionId, KernelId, Slot, Table};
use spirv::{BuiltIn, Capability, GroupOperation, MemorySemantics, Op, Scope, StorageClass};

use super::{Context, Splice};
use crate::edit::words;
use crate::env::opencl::LocalMemory;
use crate::probe::arrival::may_diverge_at_barriers;
use crate::probe::hazards::Hazards;
use crate::{Features, Id};

/// The sizes of group that local memory is set aside for, if there is room.
const GROUP_SIZES: [u32; 7] = [4096, 2048, 1024, 512, 256, 128, 64];
/// No device has larger work-groups, and so none has larger subgroups.
const LARGEST_GROUP: u32 = 8192;

/// How a kernel's private counters are summed.
#[derive(Clone, Copy)]
pub(super) enum Sum {
    /// Not at all: each work-item adds its own.
    None,
    Subgroup,
    /// Through local memory, with room for this many work-items.
    Group(u32),
}

/// Slots that travel together, each in bits of its own.
struct Word {
    fields: Vec<Field>,
    bits: u32,
}

#[derive(Clone, Copy)]
struct Field {
    slot: usize,
    lowest: u32,
    bits: u32,
}

impl Word {
    fn width(&self) -> u32 {
        if self.bits <= 32 { 32 } else { 64 }
    }
}

/// Packs `slots` into words, so that no field overflows in a sum over `items` work-items. Words
/// stay within 32 bits where they can, since wider ones halve the lanes of a vector.
fn pack(slots: &[Slot], items: u32) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    for (slot, Slot { bound, .. }) in slots.iter().enumerate() {
        let most = bound.map_or(u64::MAX, |bound| u64::from(bound) * u64::from(items));
        let bits = most.max(1).ilog2() + 1;
        match words.iter_mut().find(|word| word.bits + bits <= 32) {
            Some(word) => {
                word.fields.push(Field { slot, lowest: word.bits, bits });
                word.bits += bits;
            }
            None => words.push(Word { fields: vec![Field { slot, lowest: 0, bits }], bits }),
        }
    }
    words
}

impl Splice<'_> {
    pub(super) fn choose_sums(&self) -> Table<KernelId, Sum> {
        let kernels = &self.description.listing.kernels;
        let has_frame = |function: FunctionId| self.plan.functions[function].frame.is_nested();
        if !self.has(Features::INT64) || !kernels.iter().any(|kernel| has_frame(kernel.function)) {
            return Table::filled(Sum::None, kernels.len());
        }
        let diverges = may_diverge_at_barriers(self.index, self.description, &self.plan.calls);
        let locals = LazyCell::new(|| LocalMemory::new(self.index, &self.description.types));
        let is_shader = self.index.has_capability(Capability::Shader);
        let choose = |id: KernelId| {
            let kernel = &kernels[id];
            if !has_frame(kernel.function) || diverges[kernel.function] {
                return Sum::None;
            }
            if self.options.is_for_gpu() {
                return Sum::Subgroup;
            }
            // Under Shader, the size of a group may only be read as a constant.
            if self.hazards[kernel.function].contains(Hazards::IRREDUCIBLE_LOOP) || is_shader {
                return Sum::None;
            }
            let room = (self.options.local_memory.map(u64::from))
                .unwrap_or_else(|| locals.spare_bytes(kernel, &self.plan.calls));
            let slots = &self.plan.functions[kernel.function].frame.slots;
            let fits = |&items: &u32| {
                let bits: u32 = pack(slots, 1).iter().map(Word::width).sum();
                (1..=LARGEST_GROUP).contains(&items)
                    && u64::from(bits / 8) * u64::from(items + 1) <= room
            };
            let required =
                kernel.required_group.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul));
            required.into_iter().chain(GROUP_SIZES).find(fits).map_or(Sum::None, Sum::Group)
        };
        kernels.ids().map(choose).collect()
    }

    /// Flushes the frame of a kernel, and returns the variables in local memory that this adds.
    pub(super) fn flush_kernel(
        &mut self,
        kernel: KernelId,
        slots: &[Slot],
        sum: Sum,
        context: Context,
    ) -> Vec<Id> {
        match sum {
            Sum::None => self.flush(slots, context),
            Sum::Subgroup => self.sum_over_subgroup(slots, context),
            Sum::Group(items) => return self.sum_over_group(kernel, slots, items, context),
        }
        Vec::new()
    }

    fn word_type(&self, word: &Word) -> Id {
        if word.width() == 32 { self.types.u32 } else { self.types.count }
    }

    /// This work-item's value of `word`.
    fn gather(&mut self, word: &Word, frame: Id) -> Id {
        let ty = self.word_type(word);
        let mut packed = None;
        for field in &word.fields {
            let value = self.load_slot(frame, field.slot);
            let value = self.convert(value, self.types.count, ty);
            packed = Some(packed.map_or(value, |lower: Id| {
                let lowest = self.out.u32(field.lowest);
                let shifted = self.out.value(Op::ShiftLeftLogical, ty, words![value, lowest]);
                self.out.value(Op::BitwiseOr, ty, words![lower, shifted])
            }));
        }
        packed.unwrap_or_default()
    }

    fn extract(&mut self, word: &Word, packed: Id, field: Field) -> Id {
        if word.fields.len() == 1 {
            return packed;
        }
        let (lowest, mask) = (self.out.u32(field.lowest), self.out.u32((1 << field.bits) - 1));
        let shifted = self.out.value(Op::ShiftRightLogical, self.types.u32, words![packed, lowest]);
        self.out.value(Op::BitwiseAnd, self.types.u32, words![shifted, mask])
    }

    fn sum_over_subgroup(&mut self, slots: &[Slot], context: Context) {
        self.out.require(Capability::Groups);
        let packed = pack(slots, LARGEST_GROUP);
        let scope = self.out.u32(Scope::Subgroup as u32);
        let mut sums = Vec::new();
        for word in &packed {
            let operands =
                words![scope, GroupOperation::Reduce as u32, self.gather(word, context.frame)];
            sums.push(self.out.value(Op::GroupIAdd, self.word_type(word), operands));
        }
        let lane =
            self.built_ins.load(&mut self.out, BuiltIn::SubgroupLocalInvocationId, self.types.u32);
        let after = self.when_zero(lane, self.types.u32);
        for (word, sum) in packed.iter().zip(sums) {
            for &field in &word.fields {
                let count = self.extract(word, sum, field);
                let count = self.convert(count, self.word_type(word), self.types.count);
                self.add(slots[field.slot].function, slots[field.slot].counter, count, context);
            }
        }
        self.out.join(after);
    }

    fn sum_over_group(
        &mut self,
        kernel: KernelId,
        slots: &[Slot],
        room: u32,
        context: Context,
    ) -> Vec<Id> {
        let (packed, size_t) = (pack(slots, 1), self.size_type());
        let mut scratch = Vec::new();
        for (n, word) in packed.iter().enumerate() {
            let array = self.out.array(self.word_type(word), room + 1);
            scratch.push(self.out.variable(StorageClass::Workgroup, array, None));
            // PoCL knows a kernel's local variables by this prefix.
            self.out.name(
                scratch[n],
                &format!("{}.bbprof.{n}", self.description.listing.kernels[kernel].name),
            );
        }
        let size = self.dimensions(BuiltIn::WorkgroupSize, size_t);
        let [x, y, z] = self.dimensions(BuiltIn::LocalInvocationId, size_t);
        let mut item = z;
        for (width, id) in [(size[1], y), (size[0], x)] {
            let row = self.out.value(Op::IMul, size_t, words![item, width]);
            item = self.out.value(Op::IAdd, size_t, words![row, id]);
        }
        let items = self.fold(Op::IMul, size_t, size);
        let room = self.out.u32(room);
        let room = self.convert(room, self.types.u32, size_t);
        let fits = self.out.compare(Op::ULessThanEqual, words![items, room]);

        // No branch may come between the kernel's code and the barrier. So a group that is too
        // large stores too, into the spare element, and flushes afterwards.
        let item = self.out.value(Op::Select, size_t, words![fits, item, room]);
        for (word, &array) in packed.iter().zip(&scratch) {
            let (value, place) =
                (self.gather(word, context.frame), self.element(word, array, item));
            self.out.emit(Op::Store, words![place, value]);
        }
        self.barrier();
        let is_too_large = self.out.compare(Op::LogicalNot, words![fits]);
        let after_flush = self.out.when(is_too_large);
        self.flush(slots, context);
        self.out.join(after_flush);

        let after_row = self.when_all_zero(&[y, z]);
        if let (Some(word), Some(&array)) = (packed.first(), scratch.first()) {
            // A store keeps compilers from merging the two tests. A CPU runtime loops over
            // work-items, and can then skip the other rows whole. Nothing reads the spare element.
            let zero = self.out.constant(Op::ConstantNull, self.word_type(word), &[]);
            let spare = self.element(word, array, room);
            self.out.emit(Op::Store, words![spare, zero]);
        }
        let after_item = self.when_zero(x, size_t);
        self.record_launch(kernel, context.buffer);
        let after = self.out.when(fits);
        for (word, &array) in packed.iter().zip(&scratch) {
            for (field, sum) in word.fields.iter().zip(self.sum_array(word, array, items)) {
                let sum = self.convert(sum, self.word_type(word), self.types.count);
                self.add(slots[field.slot].function, slots[field.slot].counter, sum, context);
            }
        }
        [after, after_item, after_row].into_iter().for_each(|end| self.out.join(end));
        scratch
    }

    pub(super) fn barrier(&mut self) {
        let scope = self.out.u32(Scope::Workgroup as u32);
        let order = MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
        let order = self.out.u32(order.bits());
        self.out.emit(Op::ControlBarrier, words![scope, scope, order]);
    }

    fn element(&mut self, word: &Word, array: Id, index: Id) -> Id {
        let pointer = self.out.pointer(StorageClass::Workgroup, self.word_type(word));
        let zero = self.out.u32(0);
        self.out.value(Op::InBoundsPtrAccessChain, pointer, words![array, zero, index])
    }

    /// Sums each field over the first `items` elements of `array`, of which there is at least one.
    fn sum_array(&mut self, word: &Word, array: Id, items: Id) -> Vec<Id> {
        let (ty, size_t) = (self.word_type(word), self.size_type());
        let [zero, start] = [ty, size_t].map(|ty| self.out.constant(Op::ConstantNull, ty, &[]));
        let one = self.out.u32(1);
        let one = self.convert(one, self.types.u32, size_t);
        let before = self.out.block();
        let [body, after, next] = std::array::from_fn(|_| self.out.fresh());
        self.out.join(body);
        let index = self.out.value(Op::Phi, size_t, words![start, before, next, body]);
        let sums: Vec<Id> = word.fields.iter().map(|_| self.out.fresh()).collect();
        let partial = |&sum: &Id| self.out.value(Op::Phi, ty, words![zero, before, sum, body]);
        let partials: Vec<Id> = sums.iter().map(partial).collect();
        let place = self.element(word, array, index);
        let value = self.out.value(Op::Load, ty, words![place]);
        for (&field, (&sum, partial)) in word.fields.iter().zip(sums.iter().zip(partials)) {
            let addend = self.extract(word, value, field);
            self.out.emit(Op::IAdd, words![ty, sum, partial, addend]);
        }
        self.out.emit(Op::IAdd, words![size_t, next, index, one]);
        let more = self.out.compare(Op::ULessThan, words![next, items]);
        self.out.emit(Op::BranchConditional, words![more, body, after]);
        self.out.label(after);
        sums
    }
}
