//! The wrapper of each entry point, which takes over its name, its modes and its interface.

use bbprof_counters::{KernelId, Site, Stage};
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, ExecutionMode, FunctionControl, Op};

use super::Splice;
use crate::edit::{Section, words};
use crate::env::vulkan::{self, BuiltIns, DepthTests, Size};
use crate::{Id, Inst};

const LATE_TESTS: &str = "Counters turn off early depth and stencil tests for this shader, so its counts \
    include any fragments that those would have spared it.";

impl Splice<'_> {
    /// Gives what a reader of the counts should know.
    pub(super) fn wrap_entry_points(&mut self) -> Option<String> {
        let (index, listing) = (self.index, &self.description.listing);
        let (mut has_late_tests, mut moved) = (false, FxHashSet::default());
        for (kernel, &entry) in listing.kernels.ids().zip(&index.entry_points) {
            let (wrapper, mut built_ins) = (self.out.fresh(), BuiltIns::new(entry));
            let stage = vulkan::stage(entry)?;
            self.write_wrapper(wrapper, kernel, entry, stage, &mut built_ins);
            let mut operands =
                entry.operands.get(..entry.string(2).1).unwrap_or(entry.operands).to_vec();
            operands[1] = wrapper.0;
            let added = self.variables.iter().filter(|_| index.module.version() >= (1, 4));
            operands.extend(built_ins.interface.iter().chain(added).map(|id| id.0));
            self.out.rewrite(entry, &operands);
            for mode in index.notes(entry.id(1)) {
                let Some(op @ (Op::ExecutionMode | Op::ExecutionModeId)) = mode.op() else {
                    continue;
                };
                let rest = mode.operands.get(1..).unwrap_or_default();
                self.out.append(Section::Modes, op, &[&[wrapper.0], rest].concat());
                if moved.insert(mode.at) {
                    self.out.replace(mode.at);
                }
            }
            if stage == Stage::Fragment {
                match vulkan::depth_tests(
                    index,
                    listing,
                    &self.plan.calls,
                    entry,
                    listing.kernels[kernel].function,
                ) {
                    DepthTests::Unchanged => {}
                    DepthTests::MayBeEarly if self.options.early_tests => {
                        let mode = ExecutionMode::EarlyFragmentTests as u32;
                        self.out.append(Section::Modes, Op::ExecutionMode, words![wrapper, mode]);
                    }
                    _ => has_late_tests = true,
                }
            }
        }
        has_late_tests.then(|| LATE_TESTS.into())
    }

    fn write_wrapper(
        &mut self,
        id: Id,
        kernel: KernelId,
        entry: Inst,
        stage: Stage,
        built_ins: &mut BuiltIns,
    ) {
        let (void, function) =
            (self.out.ty(Op::TypeVoid, &[]), self.description.listing.kernels[kernel].function);
        let (_, outer) = self.out.begin(id, FunctionControl::NONE, void, &[]);
        let owner = self.out.u32(kernel.0);
        self.store(self.state.owner, owner);
        self.prepare_flush(stage, built_ins);
        if stage == Stage::Fragment {
            let is_helper = built_ins.is_helper(&mut self.out);
            let is_done = self.or_zero(is_helper, 1);
            self.store(self.state.is_done, is_done);
        }
        match vulkan::group_size(self.index, entry.id(1)).filter(|_| stage == Stage::Compute) {
            Some(sizes) => self.start_group(kernel, sizes, built_ins),
            None => {
                let door = self.plan.functions[function].entry_counter(Site::Door);
                door.inspect(|&door| self.count((function, door), None));
            }
        }
        self.call(entry.id(1), &[]);
        // The first values would hold registers for the whole shader.
        self.prepare_flush(stage, built_ins);
        self.call(self.flush, &[]);
        self.out.end(None, outer);
    }

    fn prepare_flush(&mut self, stage: Stage, built_ins: &mut BuiltIns) {
        if let Some(variable) = self.state.lane {
            let lane = built_ins.read(&mut self.out, BuiltIn::SubgroupLocalInvocationId, 0);
            self.store(variable, lane);
        }
        self.choose_shard(stage, built_ins);
    }

    fn choose_shard(&mut self, stage: Stage, built_ins: &mut BuiltIns) {
        let layout = &self.plan.layout;
        let (which, axes, shift) = match stage {
            _ if layout.shards == 1 => return,
            Stage::Compute | Stage::Task | Stage::Mesh => (BuiltIn::WorkgroupId, 2, 0),
            Stage::Fragment => (BuiltIn::FragCoord, 2, 3),
            Stage::Vertex => (BuiltIn::VertexIndex, 1, 5),
            _ => return,
        };
        let mut sum = self.out.u32(0);
        for axis in 0..axes {
            let place = built_ins.read(&mut self.out, which, axis);
            let coarse = self.op_with(Op::ShiftRightLogical, place, shift);
            let spread = self.op_with(Op::IMul, coarse, 1 + 10 * axis);
            sum = self.op(Op::IAdd, sum, spread);
        }
        let shard = self.op_with(Op::BitwiseAnd, sum, layout.shards - 1);
        let start = self.op_with(Op::IMul, shard, layout.shard_words);
        self.store(self.state.shard, start);
    }

    /// The first invocation of each group counts them all, and that of the first group the launch.
    fn start_group(&mut self, kernel: KernelId, sizes: [Size; 3], built_ins: &mut BuiltIns) {
        let function = self.description.listing.kernels[kernel].function;
        let mut items = self.out.u32(1);
        for size in sizes {
            items = match size {
                Size::Literal(size) => self.op_with(Op::IMul, items, size),
                Size::Constant(size) => self.op(Op::IMul, items, size),
            };
        }
        let add = |this: &mut Self, site, count| {
            let counter = this.plan.functions[function].entry_counter(site);
            counter.inspect(|&counter| this.add_to_buffer((function, counter), count, None));
        };
        let item = built_ins.read(&mut self.out, BuiltIn::LocalInvocationIndex, 0);
        let group = [0, 1, 2].map(|axis| built_ins.read(&mut self.out, BuiltIn::WorkgroupId, axis));
        let mut ends = vec![self.when(Op::IEqual, item)];
        add(self, Site::Door, items);
        if !self.options.host_counts_launches {
            let any = self.op(Op::BitwiseOr, group[0], group[1]);
            let any = self.op(Op::BitwiseOr, any, group[2]);
            ends.push(self.when(Op::IEqual, any));
            for (site, count) in
                [(Site::Launches, 1), (Site::Signature, self.plan.layout.signature)]
            {
                let count = self.out.u32(count);
                add(self, site, count);
            }
        }
        ends.into_iter().rev().for_each(|end| self.out.join(end));
        if let Some(tracer) = &mut self.tracer {
            let groups =
                [0, 1, 2].map(|axis| built_ins.read(&mut self.out, BuiltIn::NumWorkgroups, axis));
            let [zero, one] = [0, 1].map(|number| self.out.u32(number));
            let place = [group, groups, [item, zero, zero], [items, one, one]];
            let recorder = tracer.start(
                &mut self.out,
                (kernel, function),
                (zero, self.plan.layout.bytes()),
                place,
            );
            self.store(self.state.area, recorder.area);
            self.store(self.state.column, recorder.column);
        }
    }
}
