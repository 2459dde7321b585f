//! Code that writes a batch to the log, in the blocks that are traced.

use bbprof_counters::trace::Kind;
use bbprof_counters::trace::area::{COLUMN_BITS, LOG, RECORD_BITS, ROOM, Region, UPPER_MASK, tag};
use bbprof_counters::{EventId, Space};

use super::Body;
use crate::edit::emit;

/// Whatever another launch may have written to the header, no index leaves the log.
const INDEX_MASK: u32 = (1 << RECORD_BITS) - 1;

/// Points `result` at the record whose index is in `index`, less [`LOG`].
fn locate(out: &mut String, result: &str, index: &str) {
    emit!(
        out,
        "and.b32 %__bt_t5, {index}, {INDEX_MASK}; mad.wide.u32 {result}, %__bt_t5, 8, %__bt_area;"
    );
}

/// Writes `%__bt_t0` and `%__bt_t1` as the next record, at the index `%__bt_t2`.
fn append(out: &mut String) {
    emit!(out, "add.u32 %__bt_t2, %__bt_t2, %__bt_t3;");
    locate(out, "%__bt_d0", "%__bt_t2");
    emit!(out, "@%__bt_p0 st.global.v2.u32 [%__bt_d0+{LOG}], {{%__bt_t0, %__bt_t1}};");
}

impl Body<'_> {
    /// Every branch here is taken by all active lanes or by none.
    pub(super) fn log(&self, out: &mut String, batch: &[EventId], may_leave: bool) {
        let (event, label, length) = (self.tracer.plan.events[batch[0]], batch[0].0, batch.len());
        let (step, rank, head, blocks) = (event.step, event.rank, tag(batch[0]), LOG + 4);
        emit!(out, "@!%__bt_traced bra.uni $__bt_logged{label};");
        if event.point.kind == Kind::Block {
            emit!(out, "add.u32 %__bt_blocks, %__bt_blocks, 1;");
        }
        if may_leave {
            locate(out, "%__bt_d2", "%__bt_column");
            emit!(
                out,
                "red.global.add.u32 [%__bt_d2+{blocks}], %__bt_blocks; mov.u32 %__bt_blocks, 0;"
            );
        }
        emit!(
            out,
            "mad.lo.s32 %__bt_t1, %__bt_share, {step}, {rank}; setp.le.s32 %__bt_p0, %__bt_cursor, %__bt_t1;",
            "activemask.b32 %__bt_t0; vote.sync.any.pred %__bt_p1, %__bt_p0, %__bt_t0;",
            "@!%__bt_p1 bra $__bt_logged{label};",
            "ld.global.u32 %__bt_t4, [%__bt_area+{ROOM}]; ld.global.u32 %__bt_t3, [%__bt_area+{COLUMN_BITS}];",
        );
        locate(out, "%__bt_d2", "%__bt_column");
        if self.shares_log {
            emit!(
                out,
                "ld.global.u32 %__bt_cursor, [%__bt_d2+{LOG}]; sub.s32 %__bt_cursor, %__bt_cursor, %__bt_t4;",
                "setp.le.s32 %__bt_p0, %__bt_cursor, %__bt_t1;",
            );
        }
        emit!(
            out,
            "add.s32 %__bt_t4, %__bt_t4, %__bt_cursor; shl.b32 %__bt_t2, %__bt_t4, %__bt_t3;",
            "add.u32 %__bt_t2, %__bt_t2, %__bt_column; shl.b32 %__bt_t3, 1, %__bt_t3;",
            "add.u32 %__bt_t4, %__bt_t4, {length}; @%__bt_p0 st.global.u32 [%__bt_d2+{LOG}], %__bt_t4;",
            "@%__bt_p0 add.s32 %__bt_cursor, %__bt_cursor, {length}; mov.u32 %__bt_t1, {head};",
        );
        append(out);
        for (slot, ((id, access), address, _)) in self.accesses(batch).enumerate() {
            let [global, local, other] = [Region::Global, Region::Local, Region::Other]
                .map(|region| tag(id) | region.bits());
            let (offset, nothing) = (address.offset, tag(id));
            emit!(
                out,
                "add.s64 %__bt_d0, %__bt_a{slot}, {offset}; mov.b64 {{%__bt_t0, %__bt_t1}}, %__bt_d0;"
            );
            match access.space {
                Space::Local => emit!(out, "mov.u32 %__bt_t1, {local};"),
                Space::Global => emit!(
                    out,
                    "and.b32 %__bt_t1, %__bt_t1, {UPPER_MASK}; or.b32 %__bt_t1, %__bt_t1, {global};"
                ),
                _ => emit!(
                    out,
                    "isspacep.global %__bt_p1, %__bt_d0; selp.u32 %__bt_t4, {global}, {other}, %__bt_p1;",
                    "isspacep.shared %__bt_p1, %__bt_d0; selp.u32 %__bt_t4, {local}, %__bt_t4, %__bt_p1;",
                    "and.b32 %__bt_t1, %__bt_t1, {UPPER_MASK}; or.b32 %__bt_t1, %__bt_t1, %__bt_t4;",
                ),
            }
            if address.condition.is_some() {
                emit!(out, "selp.u32 %__bt_t1, %__bt_t1, {nothing}, %__bt_q{slot};");
            }
            append(out);
        }
        emit!(out, "$__bt_logged{label}:");
    }
}
