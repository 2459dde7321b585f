//! The start of a function: it finds the area, and whether this thread has a column in the log.

use std::collections::BTreeMap;

use bbprof_counters::trace::area::*;
use bbprof_counters::{EventId, KernelId};

use super::{Anchor, Body};
use crate::edit::emit;

/// Sets `result` to the linear `%{index}`, and `count` to how many there are.
fn linear(out: &mut String, index: &str, result: &str, count: &str) {
    emit!(out, "mov.u32 {result}, %{index}.z; mov.u32 {count}, %n{index}.z;");
    for axis in ["y", "x"] {
        emit!(
            out,
            "mov.u32 %__bt_t0, %{index}.{axis}; mov.u32 %__bt_t1, %n{index}.{axis};",
            "mad.lo.u32 {result}, {result}, %__bt_t1, %__bt_t0; mul.lo.u32 {count}, {count}, %__bt_t1;",
        );
    }
}

/// Sets `result` to the logarithm of `count`, rounded up.
fn bits(out: &mut String, result: &str, count: &str) {
    emit!(
        out,
        "sub.u32 {result}, {count}, 1; clz.b32 {result}, {result}; sub.u32 {result}, 32, {result};"
    );
}

impl Body<'_> {
    /// `%__bt_cursor` is the records that this thread has written, less the room. `%__bt_area` is 0
    /// in a launch that is not recorded.
    pub(super) fn prologue(&self, ids: &[EventId], longest: usize, anchor: &Anchor) -> String {
        let (mut out, load, offset) = (
            String::new(),
            &anchor.loads[usize::from(self.kernel.is_none())],
            anchor.counter_bytes,
        );
        emit!(
            out,
            ".reg .pred %__bt_traced, %__bt_p<2>, %__bt_q<{longest}>;",
            ".reg .b32 %__bt_column, %__bt_cursor, %__bt_share, %__bt_blocks, %__bt_ceiling, %__bt_passes;",
            ".reg .b32 %__bt_t<6>, %__bt_bias<32>, %__bt_group, %__bt_groups, %__bt_items, %__bt_shift, %__bt_bits;",
            ".reg .b64 %__bt_area, %__bt_d<3>, %__bt_a<{longest}>;",
            "{load} add.u64 %__bt_area, %__bt_area, {offset};",
        );
        if self.tracer.plan.options.on_demand {
            emit!(
                out,
                "ld.global.u64 %__bt_d0, [%__bt_area]; setp.ne.u64 %__bt_p0, %__bt_d0, 0;",
                "sub.u64 %__bt_d0, %__bt_d0, {offset}; add.u64 %__bt_d0, %__bt_d0, %__bt_area;",
                "selp.u64 %__bt_area, %__bt_d0, 0, %__bt_p0;",
            );
        }
        emit!(
            out,
            "setp.ne.u64 %__bt_traced, %__bt_area, 0; mov.u32 %__bt_t0, 32; mov.u32 %__bt_passes, 0;",
            "@%__bt_traced ld.global.u32 %__bt_t0, [%__bt_area+{KNOWN_FLOOR}];",
            "shr.u32 %__bt_ceiling, 0xffffffff, %__bt_t0;",
        );
        let marked =
            self.accesses(ids).map(|((_, access), ..)| access).filter(|one| one.is_marked());
        for (class, access) in BTreeMap::from_iter(marked.map(|access| (access.class, access))) {
            let factor = access.multiplier().wrapping_neg();
            self.load_base(&mut out, access.base);
            emit!(
                out,
                "cvt.u32.u64 %__bt_t0, %__bt_d1; mul.lo.u32 %__bt_bias{class}, %__bt_t0, {factor};"
            );
        }
        self.find_column(&mut out);
        out
    }

    fn find_column(&self, out: &mut String) {
        linear(out, "ctaid", "%__bt_group", "%__bt_groups");
        linear(out, "tid", "%__bt_column", "%__bt_items");
        bits(out, "%__bt_t2", "%__bt_items");
        if self.kernel.is_some() {
            let bbprof_counters::trace::Budget { whole_bits, sample_bits, .. } =
                self.tracer.plan.needs[self.function].budget();
            bits(out, "%__bt_t3", "%__bt_groups");
            emit!(
                out,
                "add.u32 %__bt_bits, %__bt_t2, %__bt_t3; sub.u32 %__bt_shift, %__bt_bits, {sample_bits};",
                "min.u32 %__bt_shift, %__bt_shift, %__bt_t3; setp.gt.u32 %__bt_p0, %__bt_bits, {whole_bits};",
                "selp.u32 %__bt_shift, %__bt_shift, 0, %__bt_p0;",
            );
        } else {
            emit!(
                out,
                "mov.u32 %__bt_shift, 0; @%__bt_traced ld.global.u32 %__bt_shift, [%__bt_area+{SHIFT}];",
                "setp.ne.u32 %__bt_traced, %__bt_shift, 0; sub.u32 %__bt_shift, %__bt_shift, 1;",
            );
        }
        // Each stretch of groups has its own choice, which falls in step with no row of the grid.
        emit!(
            out,
            "shr.u32 %__bt_t3, %__bt_group, %__bt_shift; mul.lo.u32 %__bt_t0, %__bt_t3, {GOLDEN};",
            "sub.u32 %__bt_t1, 32, %__bt_shift; shr.u32 %__bt_t0, %__bt_t0, %__bt_t1;",
            "shl.b32 %__bt_t1, %__bt_t3, %__bt_shift; add.u32 %__bt_t0, %__bt_t0, %__bt_t1;",
            "@%__bt_traced setp.eq.u32 %__bt_traced, %__bt_t0, %__bt_group;",
            "@!%__bt_traced bra.uni $__bt_started;",
            "shl.b32 %__bt_t3, %__bt_t3, %__bt_t2; add.u32 %__bt_column, %__bt_column, %__bt_t3;",
        );
        match self.kernel {
            Some(kernel) => self.write_header(out, kernel),
            None => emit!(
                out,
                "ld.global.u32 %__bt_t0, [%__bt_area+{ROOM}]; ld.global.u32 %__bt_share, [%__bt_area+{SHARE}];"
            ),
        }
        emit!(out, "neg.s32 %__bt_cursor, %__bt_t0; mov.u32 %__bt_blocks, 0;", "$__bt_started:");
    }

    /// Every traced thread writes the same, and so can read it. The room is left in `%__bt_t0`.
    fn write_header(&self, out: &mut String, kernel: KernelId) {
        let need = self.tracer.plan.needs[self.function];
        let (row_bits, taken, steps, number) =
            (need.budget().row_bits, need.ranks + 1, need.steps, kernel.0 + 1);
        let halves = 2 * steps;
        emit!(
            out,
            "sub.u32 %__bt_bits, %__bt_bits, %__bt_shift; sub.u32 %__bt_t0, {RECORD_BITS}, %__bt_bits;",
            "setp.eq.u32 %__bt_p0, %__bt_shift, 0; selp.u32 %__bt_t1, {MOST_ROW_BITS}, {row_bits}, %__bt_p0;",
            "min.u32 %__bt_t0, %__bt_t0, %__bt_t1; shl.b32 %__bt_t0, 1, %__bt_t0; sub.s32 %__bt_t0, %__bt_t0, {taken};",
            "max.s32 %__bt_share, %__bt_t0, 0; div.u32 %__bt_share, %__bt_share, {halves};",
            "mul.lo.u32 %__bt_t1, %__bt_share, {steps}; sub.s32 %__bt_t0, %__bt_t0, %__bt_t1;",
            "add.u32 %__bt_shift, %__bt_shift, 1; mov.u32 %__bt_t1, {number};",
            "setp.eq.u32 %__bt_p0, %__bt_column, 0; @%__bt_p0 red.global.add.u32 [%__bt_area+{LAUNCHES}], 1;",
        );
        let fields = [
            (KERNEL, "t1"),
            (SHIFT, "shift"),
            (COLUMN_BITS, "bits"),
            (ITEM_BITS, "t2"),
            (ROOM, "t0"),
            (SHARE, "share"),
            (ITEMS, "items"),
            (GROUPS, "groups"),
        ];
        for (field, register) in fields {
            emit!(out, "st.global.u32 [%__bt_area+{field}], %__bt_{register};");
        }
    }
}
