//! Sums a kernel's private counters over a work-group or a subgroup before they reach the buffer.

use bbprof_counters::{FunctionId, KernelId, ParameterKind, Slot, Space, Table};
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Capability, GroupOperation, MemorySemantics, Op, Scope, StorageClass};

use super::editor::words;
use super::{Context, Splice};
use crate::arrival::may_diverge_at_barriers;
use crate::{Features, Id};

/// Half of the local memory that OpenCL's full profile guarantees.
const DEFAULT_LOCAL_BYTES: u64 = 16 << 10;
/// The sizes of group that local memory is set aside for, if there is room.
const GROUP_SIZES: [u32; 7] = [4096, 2048, 1024, 512, 256, 128, 64];
/// No device has larger subgroups than it has work-groups.
const LARGEST_SUBGROUP: u32 = 8192;

/// How a kernel's private counters are summed.
#[derive(Clone, Copy)]
pub(super) enum Sum {
    /// Not at all: each work-item adds its own.
    None,
    Subgroup,
    /// Through local memory, with room for this many work-items.
    Group(u32),
}

/// Slots that are summed together, each in bits of its own.
struct Word {
    /// The slot, its lowest bit, and its number of bits.
    fields: Vec<(usize, u32, u32)>,
    bits: u32,
}

impl Word {
    fn width(&self) -> u32 {
        if self.bits <= 32 { 32 } else { 64 }
    }
}

/// Packs `slots` into words, so that no field overflows in a sum over `items` work-items.
fn pack(slots: &[Slot], items: u32) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    for (at, slot) in slots.iter().enumerate() {
        let most = slot.bound.map_or(u64::MAX, |bound| u64::from(bound) * u64::from(items));
        let bits = most.max(1).ilog2() + 1;
        match words.iter_mut().find(|word| word.bits + bits <= 64) {
            Some(word) => {
                word.fields.push((at, word.bits, bits));
                word.bits += bits;
            }
            None => words.push(Word { fields: vec![(at, 0, bits)], bits }),
        }
    }
    words
}

impl Splice<'_> {
    pub(super) fn choose_sums(&self) -> Table<KernelId, Sum> {
        let kernels = &self.description.listing.kernels;
        let has_frame = |function: FunctionId| self.plan.functions[function].frame.is_guest;
        if !self.has(Features::INT64) || !kernels.iter().any(|kernel| has_frame(kernel.function)) {
            return Table::filled(Sum::None, kernels.len());
        }
        let diverges = may_diverge_at_barriers(self.index, self.description, &self.plan.calls);
        let locals = self.local_variables();
        let choose = |id: KernelId| {
            let kernel = &kernels[id];
            if !has_frame(kernel.function) || diverges[kernel.function] {
                return Sum::None;
            }
            let room = (self.options.local_memory.map(u64::from))
                .unwrap_or_else(|| self.default_local_bytes(id, &locals));
            let slots = &self.plan.functions[kernel.function].frame.slots;
            let fits = |&items: &u32| {
                let bits: u32 = pack(slots, items).iter().map(Word::width).sum();
                items > 0 && u64::from(bits / 8) * u64::from(items) <= room
            };
            let required =
                kernel.required_group.map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul));
            match required.into_iter().chain(GROUP_SIZES).find(fits) {
                Some(items) => Sum::Group(items),
                None if self.has(Features::SUBGROUPS) => Sum::Subgroup,
                None => Sum::None,
            }
        };
        kernels.ids().map(choose).collect()
    }

    /// The module-scope variables in local memory that each function names.
    fn local_variables(&self) -> Table<FunctionId, Vec<Id>> {
        let index = self.index;
        let is_local = |&id: &Id| {
            let class = index.types.get(index.type_of(id)).pointer.map(|(class, _)| class);
            class == Some(StorageClass::Workgroup)
                && index
                    .definition(id)
                    .is_some_and(|inst| inst.at < index.functions[FunctionId(0)].body)
        };
        // A literal that happens to equal such an id only makes the estimate larger.
        let named = |id| index.body(id).flat_map(|inst| inst.operands).map(|&word| Id(word));
        let wanted = self.options.local_memory.is_none();
        let of = |id| named(id).take_while(|_| wanted).filter(is_local).collect();
        index.functions.ids().map(of).collect()
    }

    /// What is left of the default budget by the local memory that the kernel has already.
    fn default_local_bytes(&self, id: KernelId, locals: &Table<FunctionId, Vec<Id>>) -> u64 {
        let (index, kernel) = (self.index, &self.description.listing.kernels[id]);
        let is_local =
            |kind: &_| matches!(kind, ParameterKind::Pointer { space: Space::Local, .. });
        if kernel.parameters.iter().any(|parameter| is_local(&parameter.kind)) {
            return 0;
        }
        let reached = self.plan.calls.reach([kernel.function]);
        let used: FxHashSet<Id> = reached.into_iter().flat_map(|f| &locals[f]).copied().collect();
        let bytes = |id: Id| {
            // A constant expression over a variable does not show which one it is.
            index.definition(id).filter(|inst| inst.is(Op::Variable))?;
            Some(index.types.get(index.types.get(index.type_of(id)).pointer?.1).layout?.0)
        };
        let left =
            used.into_iter().try_fold(DEFAULT_LOCAL_BYTES, |left, id| left.checked_sub(bytes(id)?));
        left.unwrap_or(0)
    }

    /// Flushes the frame of a kernel, and returns the variables in local memory that this adds.
    pub(super) fn flush_kernel(
        &mut self,
        kernel: &str,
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
        let count = self.types.count;
        let mut packed = self.count_constant(0);
        for &(slot, lowest, _) in &word.fields {
            let (value, lowest) = (self.load_slot(frame, slot), self.count_constant(lowest));
            let field = self.out.value(Op::ShiftLeftLogical, count, words![value, lowest]);
            packed = self.out.value(Op::BitwiseOr, count, words![packed, field]);
        }
        self.convert(packed, count, self.word_type(word))
    }

    /// Adds each field of `sum` to its counter in the buffer.
    fn scatter(&mut self, word: &Word, sum: Id, slots: &[Slot], context: Context) {
        let count = self.types.count;
        let sum = self.convert(sum, self.word_type(word), count);
        for &(slot, lowest, bits) in &word.fields {
            let [up, down] = [64 - lowest - bits, 64 - bits].map(|by| self.count_constant(by));
            let top = self.out.value(Op::ShiftLeftLogical, count, words![sum, up]);
            let field = self.out.value(Op::ShiftRightLogical, count, words![top, down]);
            self.add(slots[slot].function, slots[slot].counter, field, context);
        }
    }

    fn sum_over_subgroup(&mut self, slots: &[Slot], context: Context) {
        self.out.require(Capability::Groups);
        let packed = pack(slots, LARGEST_SUBGROUP);
        let scope = self.out.u32(Scope::Subgroup as u32);
        let mut sums = Vec::new();
        for word in &packed {
            let operands =
                words![scope, GroupOperation::Reduce as u32, self.gather(word, context.frame)];
            sums.push(self.out.value(Op::GroupIAdd, self.word_type(word), operands));
        }
        let lane = self.load_built_in(BuiltIn::SubgroupLocalInvocationId, self.types.u32);
        let zero = self.out.u32(0);
        let is_first = self.out.compare(Op::IEqual, words![lane, zero]);
        let after = self.out.when(is_first);
        packed.iter().zip(sums).for_each(|(word, sum)| self.scatter(word, sum, slots, context));
        self.out.join(after);
    }

    fn sum_over_group(
        &mut self,
        kernel: &str,
        slots: &[Slot],
        room: u32,
        context: Context,
    ) -> Vec<Id> {
        let (packed, size_t) = (pack(slots, room), self.size_type());
        let mut scratch = Vec::new();
        for (n, word) in packed.iter().enumerate() {
            let array = self.out.array(self.word_type(word), room);
            scratch.push(self.out.variable(StorageClass::Workgroup, array, None));
            // PoCL knows a kernel's local variables by this prefix.
            self.out.name(scratch[n], &format!("{kernel}.bbprof.{n}"));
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

        let (store, alone, stored) = (self.out.fresh(), self.out.fresh(), self.out.fresh());
        self.out.emit(Op::BranchConditional, words![fits, store, alone]);
        self.out.label(store);
        for (word, &array) in packed.iter().zip(&scratch) {
            let (value, place) =
                (self.gather(word, context.frame), self.element(word, array, item));
            self.out.emit(Op::Store, words![place, value]);
        }
        self.out.emit(Op::Branch, words![stored]);
        self.out.label(alone);
        self.flush(slots, context);
        self.out.join(stored);

        let scope = self.out.u32(Scope::Workgroup as u32);
        let order = MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
        let order = self.out.u32(order.bits());
        self.out.emit(Op::ControlBarrier, words![scope, scope, order]);

        let after_first = self.when_first(BuiltIn::LocalInvocationId);
        let after_fits = self.out.when(fits);
        for (word, &array) in packed.iter().zip(&scratch) {
            let sum = self.sum_array(word, array, items);
            self.scatter(word, sum, slots, context);
        }
        self.out.join(after_fits);
        self.out.join(after_first);
        scratch
    }

    fn element(&mut self, word: &Word, array: Id, index: Id) -> Id {
        let pointer = self.out.pointer(StorageClass::Workgroup, self.word_type(word));
        let zero = self.out.u32(0);
        self.out.value(Op::InBoundsPtrAccessChain, pointer, words![array, zero, index])
    }

    /// Sums the first `items` elements of `array`, of which there is at least one.
    fn sum_array(&mut self, word: &Word, array: Id, items: Id) -> Id {
        let (ty, size_t) = (self.word_type(word), self.size_type());
        let [zero, start] = [ty, size_t].map(|ty| self.out.constant(Op::ConstantNull, ty, &[]));
        let one = self.out.u32(1);
        let one = self.convert(one, self.types.u32, size_t);
        let before = self.out.block();
        let [body, after, next, sum] = std::array::from_fn(|_| self.out.fresh());
        self.out.join(body);
        let index = self.out.value(Op::Phi, size_t, words![start, before, next, body]);
        let partial = self.out.value(Op::Phi, ty, words![zero, before, sum, body]);
        let place = self.element(word, array, index);
        let value = self.out.value(Op::Load, ty, words![place]);
        self.out.emit(Op::IAdd, words![ty, sum, partial, value]);
        self.out.emit(Op::IAdd, words![size_t, next, index, one]);
        let more = self.out.compare(Op::ULessThan, words![next, items]);
        self.out.emit(Op::BranchConditional, words![more, body, after]);
        self.out.label(after);
        sum
    }
}
