//! Code that finds a counter in the buffer, and code that records a launch there.

use bbprof_counters::{CounterId, FunctionId, OwnerId, Site};

use super::{Buffer, Splicer};
use crate::edit::emit;

/// Scratch registers. None holds a value from one added sequence to the next.
pub(super) const SCRATCH: &str =
    ".reg .pred %__bb_p<2>; .reg .b32 %__bb_t<6>, %__bb_s<8>; .reg .b64 %__bb_d<4>, %__bb_v<8>;";

/// Whom a function's counts are credited to.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Known(OwnerId),
    /// The caller says, in `%__bb_owner`.
    Passed,
}

impl Splicer<'_> {
    /// Points `register` at the buffer.
    fn first_shard(&self, out: &mut String, register: &str) {
        let variable = &self.variable;
        match self.options.buffer {
            Buffer::Variable => emit!(out, "mov.u64 {register}, {variable};"),
            Buffer::Argument => emit!(out, "mov.u64 {register}, %__bb_buffer;"),
        }
    }

    /// Points `register` at this multiprocessor's shard.
    pub(super) fn shard(&self, out: &mut String, register: &str) {
        self.first_shard(out, register);
        let (mask, bytes) = (self.plan.layout.shards - 1, self.plan.layout.shard_words * 8);
        if mask > 0 {
            emit!(
                out,
                "mov.u32 %__bb_t0, %smid;",
                "and.b32 %__bb_t0, %__bb_t0, {mask};",
                "mad.wide.u32 {register}, %__bb_t0, {bytes}, {register};",
            );
        }
    }

    /// Sets `register` to what [`offset`](Self::offset) is relative to, given a shard in `shard`.
    pub(super) fn row(
        &self,
        out: &mut String,
        function: FunctionId,
        owner: Owner,
        register: &str,
        shard: &str,
    ) {
        let rows = &self.plan.layout.functions[function];
        let (count, bytes) = (rows.rows, rows.sites.len() * 8);
        if matches!(owner, Owner::Passed) && count > 1 {
            emit!(
                out,
                "rem.u32 %__bb_t0, %__bb_owner, {count};",
                "mad.wide.u32 {register}, %__bb_t0, {bytes}, {shard};",
            );
        } else if register != shard {
            emit!(out, "mov.u64 {register}, {shard};");
        }
    }

    pub(super) fn offset(&self, function: FunctionId, owner: Owner, counter: CounterId) -> u32 {
        let owner = match owner {
            Owner::Known(owner) => owner,
            Owner::Passed => OwnerId(0),
        };
        self.plan.layout.functions[function].word(owner, counter) * 8
    }

    /// Makes the grid's first thread record the launch. The only branch is uniform, so the warp
    /// stays converged for whatever follows.
    pub(super) fn record_launch(&self, out: &mut String, kernel: FunctionId, owner: Owner) {
        let is_first = |out: &mut String, index: &str| {
            emit!(
                out,
                "mov.u32 %__bb_t0, %{index}.x; mov.u32 %__bb_t1, %{index}.y; mov.u32 %__bb_t2, %{index}.z;",
                "or.b32 %__bb_t0, %__bb_t0, %__bb_t1; or.b32 %__bb_t0, %__bb_t0, %__bb_t2;",
                "setp.eq.u32 %__bb_p0, %__bb_t0, 0;",
            );
        };
        let multiply = |out: &mut String, sizes: &str| {
            for axis in ["x", "y", "z"] {
                emit!(
                    out,
                    "mov.u32 %__bb_t1, %{sizes}.{axis}; cvt.u64.u32 %__bb_d1, %__bb_t1; mul.lo.u64 %__bb_d0, %__bb_d0, %__bb_d1;"
                );
            }
        };
        let add = |out: &mut String, site, amount: &str| {
            if let Some(counter) = self.plan.functions[kernel].entry_counter(site) {
                let offset = self.offset(kernel, owner, counter);
                emit!(out, "@%__bb_p0 red.global.add.u64 [%__bb_d1+{offset}], {amount};");
            }
        };
        let count_block = |out: &mut String| {
            is_first(out, "tid");
            emit!(out, "mov.u64 %__bb_d0, 1;");
            multiply(out, "ntid");
        };
        if self.cancels_blocks {
            count_block(out);
            self.first_shard(out, "%__bb_d1");
            add(out, Site::Door, "%__bb_d0");
        }
        is_first(out, "ctaid");
        emit!(out, "@!%__bb_p0 bra.uni $__bb_recorded;");
        count_block(out);
        multiply(out, "nctaid");
        self.first_shard(out, "%__bb_d1");
        add(out, Site::Launches, "1");
        add(out, Site::Signature, &self.plan.layout.signature.to_string());
        if !self.cancels_blocks {
            add(out, Site::Door, "%__bb_d0");
        }
        emit!(out, "$__bb_recorded:");
    }

    /// Declares the scratch registers, and counts one call of `function` from outside.
    pub(super) fn count_outside_call(&self, out: &mut String, function: FunctionId) {
        let variable = &self.variable;
        emit!(out, "{SCRATCH}");
        if self.has_pointer() {
            emit!(out, ".reg .b64 %__bb_buffer;", "ld.global.u64 %__bb_buffer, [{variable}];");
        }
        if let Some(counter) = self.plan.functions[function].entry_counter(Site::Door) {
            let offset =
                self.offset(function, Owner::Known(self.plan.layout.outside_owner), counter);
            self.shard(out, "%__bb_d0");
            emit!(out, "red.global.add.u64 [%__bb_d0+{offset}], 1;");
        }
    }
}
