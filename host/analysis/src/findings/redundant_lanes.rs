//! The lanes of an OpenMP thread repeat each other.

use bbprof_counters::Unit;
use bbprof_text::units::{percent, share};

use super::Found;
use crate::kernel::KernelFigures;

/// Judged by flops where there are any, since setting up a short loop is redundant too.
pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let Some(lanes) = &kernel.lanes else { return Vec::new() };
    let part = match kernel.work.flops_of(Unit::Arithmetic) {
        0 => share(lanes.redundant.instructions, kernel.work.instructions),
        flops => share(lanes.redundant.all_flops(), flops),
    };
    let what = if lanes.redundant.flops.is_empty() { "instructions" } else { "flops" };
    let found = (part >= 0.5).then(|| Found {
        at: None,
        evidence: format!(
            "{} of {what} are redundant: outside `simd`, all 32 lanes do the work of one thread",
            percent(part)
        ),
        cure: "Add `simd` to the innermost loop",
        weight: part,
    });
    found.into_iter().collect()
}
