//! Code that reads the shape of the launch: to record it, and to choose a shard.

use bbprof_counters::{KernelId, Site};
use spirv::{BuiltIn, Capability, Op, OpenclStd100Op as Std};

use super::Splice;
use super::counting::Helper;
use crate::edit::words;
use crate::env::opencl::std_library;
use crate::{Features, Id};

/// A CPU runtime gives each thread a run of neighbouring groups. With one shard for so many, its cache
/// line stays with that core.
const RUN_OF_GROUPS: u32 = 32;

impl Splice<'_> {
    /// OpenCL's `size_t`.
    pub(super) fn size_type(&mut self) -> Id {
        if self.description.types.pointer_bytes == 4 {
            return self.types.u32;
        }
        self.out.require(Capability::Int64);
        self.out.ty(Op::TypeInt, &[64, 0])
    }

    /// `value`, which has the integer type `from`, as one of type `to`.
    pub(super) fn convert(&mut self, value: Id, from: Id, to: Id) -> Id {
        if from == to { value } else { self.out.value(Op::UConvert, to, words![value]) }
    }

    /// The three dimensions of `built_in`, as integers of type `ty`.
    pub(super) fn dimensions(&mut self, built_in: BuiltIn, ty: Id) -> [Id; 3] {
        let size = self.size_type();
        let vector = self.out.ty(Op::TypeVector, &[size.0, 3]);
        let loaded = self.built_ins.load(&mut self.out, built_in, vector);
        [0u32, 1, 2].map(|dimension| {
            let value = self.out.value(Op::CompositeExtract, size, words![loaded, dimension]);
            self.convert(value, size, ty)
        })
    }

    pub(super) fn fold(&mut self, op: Op, ty: Id, [x, y, z]: [Id; 3]) -> Id {
        let partial = self.out.value(op, ty, words![x, y]);
        self.out.value(op, ty, words![partial, z])
    }

    /// Starts code that runs only where all of `values` are 0.
    pub(super) fn when_all_zero(&mut self, values: &[Id]) -> Id {
        let size = self.size_type();
        let either = |a, b| self.out.value(Op::BitwiseOr, size, words![a, b]);
        let any = values.iter().copied().reduce(either).unwrap_or_default();
        self.when_zero(any, size)
    }

    pub(super) fn write_shard(&mut self, buffer: Id) -> Id {
        let (layout, u32) = (&self.plan.layout, self.types.u32);
        let elements = layout.shard_words * if self.has(Features::ATOMICS64) { 1 } else { 2 };
        let (mask, elements) = (self.out.u32(layout.shards - 1), self.out.u32(elements));
        let mut group = self.dimensions(BuiltIn::WorkgroupId, u32);
        if !self.options.is_for_gpu() {
            let shift = self.out.u32(RUN_OF_GROUPS.ilog2());
            group[0] = self.out.value(Op::ShiftRightLogical, u32, words![group[0], shift]);
        }
        let spread = self.fold(Op::IAdd, u32, group);
        let shard = self.out.value(Op::BitwiseAnd, u32, words![spread, mask]);
        let offset = self.out.value(Op::IMul, u32, words![shard, elements]);
        self.out.value(Op::InBoundsPtrAccessChain, self.types.buffer, words![buffer, offset])
    }

    fn launch_word(&mut self, kernel: KernelId) -> Option<Id> {
        let function = self.description.listing.kernels[kernel].function;
        let counter = self.plan.functions[function].entry_counter(Site::Launches)?;
        Some(self.out.u32(self.plan.layout.functions[function].word(kernel.into(), counter)))
    }

    pub(super) fn record_launch(&mut self, kernel: KernelId, buffer: Id) {
        if let Some(word) = self.launch_word(kernel) {
            self.call(Helper::Launch, words![buffer, word]);
        }
    }

    /// The same at the price of a call in each work-item, but with no branch in the kernel.
    pub(super) fn record_launch_by_call(&mut self, kernel: KernelId, buffer: Id) {
        let Some(word) = self.launch_word(kernel) else { return };
        let size = self.size_type();
        let [group, item] = [BuiltIn::WorkgroupId, BuiltIn::LocalInvocationId].map(|built_in| {
            let ids = self.dimensions(built_in, size);
            self.fold(Op::BitwiseOr, size, ids)
        });
        let position = self.out.value(Op::BitwiseOr, size, words![group, item]);
        let work_items = self.launch_size();
        self.call(Helper::LaunchAt, words![buffer, word, position, work_items]);
    }

    pub(super) fn write_launch(&mut self, buffer: Id, word: Id) {
        let size = self.size_type();
        let group = self.dimensions(BuiltIn::WorkgroupId, size);
        let after_group = self.when_all_zero(&group);
        // Adding 0 keeps compilers from merging the two tests. A CPU runtime loops over
        // work-items, and can then skip that loop in every other group.
        let ty = if self.has(Features::ATOMICS64) { self.types.count } else { self.types.u32 };
        let (first, zero) = (self.out.u32(0), self.out.constant(Op::ConstantNull, ty, &[]));
        self.atomic_add(buffer, first, zero, ty);
        let item = self.dimensions(BuiltIn::LocalInvocationId, size);
        let after_item = self.when_all_zero(&item);
        let work_items = self.launch_size();
        self.add_launch(buffer, word, work_items);
        self.out.join(after_item);
        self.out.join(after_group);
    }

    /// `word` is the first of the launch, signature and work-item counters, which are neighbours.
    pub(super) fn add_launch(&mut self, buffer: Id, word: Id, work_items: Id) {
        let [one, signature] = [1, self.plan.layout.signature].map(|n| self.count_constant(n));
        for (step, count) in (0..).zip([one, signature, work_items]) {
            let step = self.out.u32(step);
            let word = self.out.value(Op::IAdd, self.types.u32, words![word, step]);
            self.call(Helper::Add, words![buffer, word, count]);
        }
    }

    fn launch_size(&mut self) -> Id {
        let (u32, count) = (self.types.u32, self.types.count);
        if self.has(Features::INT64) {
            let sizes = self.dimensions(BuiltIn::GlobalSize, count);
            return self.fold(Op::IMul, count, sizes);
        }
        let library = std_library(&mut self.out);
        let [mut lower, y, z] = self.dimensions(BuiltIn::GlobalSize, u32);
        let mut upper = self.out.u32(0);
        for factor in [y, z] {
            let operands = words![library, Std::u_mul_hi as u32, lower, factor];
            let carry = self.out.value(Op::ExtInst, u32, operands);
            let scaled = self.out.value(Op::IMul, u32, words![upper, factor]);
            upper = self.out.value(Op::IAdd, u32, words![scaled, carry]);
            lower = self.out.value(Op::IMul, u32, words![lower, factor]);
        }
        self.compose(lower, upper)
    }
}
