//! Code that finds a counter in the buffer, and code that records a launch there.

use bbprof_counters::{CounterId, FunctionId, OwnerId, Site};

use super::{Buffer, Splicer};
use crate::edit::emit;

/// Scratch registers. None holds a value from one added sequence to the next.
pub(super) const SCRATCH: &str = ".reg .pred %__bb_p<2>; .reg .b32 %__bb_t<6>, %__bb_s<8>; .reg .b64 %__bb_d<4>, %__bb_v<8>, %__bb_blocks;";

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
        if self.cancels_blocks {
            self.measure_block(out);
            self.record(out, (kernel, owner), Site::Door, "%__bb_d0");
        }
        self.leave_unless_first_block(out, "$__bb_recorded");
        self.record_size(out, kernel, owner);
        emit!(out, "$__bb_recorded:");
    }

    pub(super) fn leave_unless_first_block(&self, out: &mut String, label: &str) {
        is_first(out, "ctaid");
        emit!(out, "@!%__bb_p0 bra.uni {label};");
    }

    /// The first block's part of [`record_launch`](Self::record_launch). It also sets `%__bb_blocks`.
    pub(super) fn record_size(&self, out: &mut String, kernel: FunctionId, owner: Owner) {
        multiply(out, "%__bb_blocks", "nctaid");
        self.measure_block(out);
        emit!(out, "mul.lo.u64 %__bb_d0, %__bb_d0, %__bb_blocks;");
        self.record(out, (kernel, owner), Site::Launches, "1");
        self.record(out, (kernel, owner), Site::Signature, &self.plan.layout.signature.to_string());
        if !self.cancels_blocks {
            self.record(out, (kernel, owner), Site::Door, "%__bb_d0");
        }
    }

    /// Puts the threads of a block in `%__bb_d0`, and readies its first one to [`record`](Self::record).
    fn measure_block(&self, out: &mut String) {
        multiply(out, "%__bb_d0", "ntid");
        self.first_shard(out, "%__bb_d1");
        is_first(out, "tid");
        // This adds 0. Given a uniform address, ptxas would write a sum over the warp for each add.
        emit!(out, "mad.wide.u32 %__bb_d1, %__bb_t0, 8, %__bb_d1;");
    }

    fn record(
        &self,
        out: &mut String,
        (kernel, owner): (FunctionId, Owner),
        site: Site,
        amount: &str,
    ) {
        if let Some(counter) = self.plan.functions[kernel].entry_counter(site) {
            let offset = self.offset(kernel, owner, counter);
            emit!(out, "@%__bb_p0 red.global.add.u64 [%__bb_d1+{offset}], {amount};");
        }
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

/// Sets `%__bb_p0`, and zeroes `%__bb_t0`, if the special register `index` is 0 along all axes.
fn is_first(out: &mut String, index: &str) {
    emit!(
        out,
        "mov.u32 %__bb_t0, %{index}.x; mov.u32 %__bb_t1, %{index}.y; mov.u32 %__bb_t2, %{index}.z;",
        "or.b32 %__bb_t0, %__bb_t0, %__bb_t1; or.b32 %__bb_t0, %__bb_t0, %__bb_t2;",
        "setp.eq.u32 %__bb_p0, %__bb_t0, 0;",
    );
}

/// Sets `register` to the product of the axes of `sizes`. That of y and z always fits in 32 bits.
fn multiply(out: &mut String, register: &str, sizes: &str) {
    emit!(
        out,
        "mov.u32 %__bb_t0, %{sizes}.x; mov.u32 %__bb_t1, %{sizes}.y; mov.u32 %__bb_t2, %{sizes}.z;",
        "mul.lo.u32 %__bb_t1, %__bb_t1, %__bb_t2; mul.wide.u32 {register}, %__bb_t0, %__bb_t1;",
    );
}
