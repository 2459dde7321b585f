//! Code that marks a sample of the global addresses of a batch, in all blocks.

use bbprof_counters::EventId;
use bbprof_counters::trace::Recorded;
use bbprof_counters::trace::area::*;

use super::Body;
use super::addresses::Address;
use crate::edit::emit;

/// A thread asks for the floor at one in so many of its passes, since all ask at one address.
const PASSES: u32 = 16;

/// Sets `%__bt_t0` to the hash of the access in `slot`.
fn hash(out: &mut String, slot: usize, access: &Recorded, address: &Address) {
    let (class, factor) = (access.class, access.multiplier());
    let step = (address.offset as u32).wrapping_mul(factor);
    emit!(
        out,
        "cvt.u32.u64 %__bt_t0, %__bt_a{slot}; mad.lo.u32 %__bt_t0, %__bt_t0, {factor}, %__bt_bias{class};",
        "add.u32 %__bt_t0, %__bt_t0, {step};",
    );
}

/// Goes to `label` unless `%__bt_p0` holds in some active lane.
fn skip_unless_any(out: &mut String, label: &str) {
    emit!(
        out,
        "activemask.b32 %__bt_t5; vote.sync.any.pred %__bt_p1, %__bt_p0, %__bt_t5;",
        "@!%__bt_p1 bra {label};"
    );
}

impl Body<'_> {
    pub(super) fn mark(&self, out: &mut String, batch: &[EventId]) {
        let marked =
            || self.accesses(batch).enumerate().filter(|(_, ((_, access), ..))| access.is_marked());
        if marked().next().is_none() {
            return;
        }
        let (done, mask) = (format!("$__bt_marked{}", batch[0].0), PASSES - 1);
        emit!(out, "mov.u32 %__bt_t1, 0xffffffff;");
        for (slot, ((_, access), address, _)) in marked() {
            hash(out, slot, &access, address);
            let guard = address.condition.map_or(String::new(), |_| format!("@%__bt_q{slot} "));
            emit!(out, "{guard}min.u32 %__bt_t1, %__bt_t1, %__bt_t0;");
        }
        emit!(out, "setp.le.u32 %__bt_p0, %__bt_t1, %__bt_ceiling;");
        skip_unless_any(out, &done);
        emit!(
            out,
            "setp.eq.u64 %__bt_p0, %__bt_area, 0; @%__bt_p0 bra.uni {done};",
            "and.b32 %__bt_t0, %__bt_passes, {mask}; add.u32 %__bt_passes, %__bt_passes, 1;",
            "setp.eq.u32 %__bt_p0, %__bt_t0, 0; mov.u32 %__bt_t0, 0;",
            "@%__bt_p0 ld.volatile.global.u32 %__bt_t0, [%__bt_area+{FLOOR}];",
            "shr.u32 %__bt_t1, 0xffffffff, %__bt_t0; setp.lt.u32 %__bt_p0, %__bt_t1, %__bt_ceiling;",
            "@%__bt_p0 st.global.u32 [%__bt_area+{KNOWN_FLOOR}], %__bt_t0; min.u32 %__bt_ceiling, %__bt_ceiling, %__bt_t1;",
        );
        for (slot, ((id, access), address, _)) in marked() {
            self.mark_one(out, slot, id, &access, address);
        }
        emit!(out, "{done}:");
    }

    fn mark_one(
        &self,
        out: &mut String,
        slot: usize,
        id: EventId,
        access: &Recorded,
        address: &Address,
    ) {
        let (done, offset, [first, second]) =
            (format!("$__bt_marked{}", id.0), address.offset, MIXERS);
        let (top, spare, last, bit) = (LEVELS - 1, 32 - WORD_BITS, FULL - 1, 1u32 << access.class);
        let (base, size, bits) =
            (CLASSES + 16 * access.class, CLASSES + 16 * access.class + 8, size_bits(access.bytes));
        hash(out, slot, access, address);
        emit!(out, "setp.le.u32 %__bt_p0, %__bt_t0, %__bt_ceiling;");
        if address.condition.is_some() {
            emit!(out, "and.pred %__bt_p0, %__bt_p0, %__bt_q{slot};");
        }
        skip_unless_any(out, &done);
        self.load_base(out, access.base);
        emit!(
            out,
            "add.s64 %__bt_d0, %__bt_a{slot}, {offset}; sub.s64 %__bt_d0, %__bt_d0, %__bt_d1;",
            "mov.b64 {{%__bt_t2, %__bt_t1}}, %__bt_d0; and.b32 %__bt_t1, %__bt_t1, {UPPER_MASK};",
            "add.u32 %__bt_t1, %__bt_t1, %__bt_t0; mul.lo.u32 %__bt_t1, %__bt_t1, {first};",
            "shr.u32 %__bt_t2, %__bt_t1, 15; xor.b32 %__bt_t1, %__bt_t1, %__bt_t2;",
            "mul.lo.u32 %__bt_t1, %__bt_t1, {second}; shr.u32 %__bt_t1, %__bt_t1, {spare};",
            "clz.b32 %__bt_t0, %__bt_t0; min.u32 %__bt_t0, %__bt_t0, {top};",
            "shl.b32 %__bt_t2, %__bt_t0, {WORD_BITS}; add.u32 %__bt_t1, %__bt_t1, %__bt_t2;",
            "mad.wide.u32 %__bt_d0, %__bt_t1, 4, %__bt_area; mov.u32 %__bt_t1, {bit};",
            "@%__bt_p0 ld.global.u32 %__bt_t1, [%__bt_d0+{MARKS}];",
            "and.b32 %__bt_t2, %__bt_t1, {bit}; setp.eq.u32 %__bt_p0, %__bt_t2, 0;",
        );
        skip_unless_any(out, &done);
        emit!(
            out,
            "@%__bt_p0 atom.global.or.b32 %__bt_t1, [%__bt_d0+{MARKS}], {bit};",
            "and.b32 %__bt_t2, %__bt_t1, {bit}; setp.eq.u32 %__bt_p0, %__bt_t2, 0; mov.u32 %__bt_t2, {bits};",
            "@%__bt_p0 st.global.u64 [%__bt_area+{base}], %__bt_d1; @%__bt_p0 st.global.u32 [%__bt_area+{size}], %__bt_t2;",
            "setp.eq.u32 %__bt_p0, %__bt_t1, 0; mad.wide.u32 %__bt_d0, %__bt_t0, 4, %__bt_area;",
            "mov.u32 %__bt_t1, 0; @%__bt_p0 atom.global.add.u32 %__bt_t1, [%__bt_d0+{FILLED}], 1;",
            "setp.eq.u32 %__bt_p0, %__bt_t1, {last}; add.u32 %__bt_t0, %__bt_t0, 1;",
            "@%__bt_p0 red.global.max.u32 [%__bt_area+{FLOOR}], %__bt_t0;",
            "{done}:",
        );
    }
}
