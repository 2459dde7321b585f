//! The options that the application gives the driver's compiler, which counted code gets too.

use std::ffi::{c_int, c_uint};

use bbprof_driver::cuda::{JitOption, out};

use super::driver::CUDA;

pub(super) const MAX_REGISTERS: c_int = 0;
/// The number of symbols that are to stand for addresses on the host.
const BOUND_SYMBOLS: c_int = 19;

#[derive(Clone, Default)]
pub(super) struct Jit(pub(super) Vec<JitOption>);

/// Whether the `CUjit_option` is a number that bears on the code. The others are logs, times and
/// lists of names.
fn shapes_code(option: c_int) -> bool {
    matches!(option, 0 | 1 | 7..=11 | 13..=16 | BOUND_SYMBOLS..=24 | 30..=33)
}

impl Jit {
    /// Call this ahead of the driver, which writes to some values.
    ///
    /// # Safety
    /// Each array is null, or has `count` entries.
    pub(super) unsafe fn read(count: c_uint, names: *const c_int, values: *const usize) -> Self {
        let count = if names.is_null() || values.is_null() { 0 } else { count as usize };
        // SAFETY: by the caller.
        let all = (0..count).map(|at| unsafe { (*names.add(at), *values.add(at)) });
        Self(all.filter(|&(name, _)| shapes_code(name)).collect())
    }

    pub(super) fn binds_symbols(&self) -> bool {
        self.0.iter().any(|&(name, count)| name == BOUND_SYMBOLS && count as u32 > 0)
    }

    /// These options, and one that has the compiler use all processors, if the driver knows it.
    pub(super) fn in_parallel(&self) -> Vec<JitOption> {
        const SPLIT_COMPILE: JitOption = (34, 0);
        const FIRST_VERSION: c_int = 13_000;
        // SAFETY: it only writes its result.
        let version = out(|version| unsafe { CUDA.cuDriverGetVersion(version) });
        let split = version.is_ok_and(|own| own >= FIRST_VERSION).then_some(SPLIT_COMPILE);
        self.0.iter().copied().chain(split).collect()
    }

    /// These options, with `registers` in place of their own limit.
    pub(super) fn within(&self, registers: Option<usize>) -> Vec<JitOption> {
        let kept = self.0.iter().filter(|(name, _)| registers.is_none() || *name != MAX_REGISTERS);
        kept.copied().chain(registers.map(|most| (MAX_REGISTERS, most))).collect()
    }
}
