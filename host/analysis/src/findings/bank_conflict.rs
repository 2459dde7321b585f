//! The lanes of a warp touch different words of one bank of local memory.

use bbprof_counters::{Pattern, Space};
use bbprof_text::units::mean;

use super::{Found, of_accesses};
use crate::kernel::KernelFigures;
use crate::memory::AccessRow;

fn is_conflicted(row: &AccessRow) -> bool {
    row.space == Space::Local && row.waste() > 0 && row.waste() >= row.requests.pieces / 3
}

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    of_accesses(
        kernel,
        |row| is_conflicted(row).then(|| row.waste() as f64),
        |row| {
            let sums = [row.requests.pieces, row.requests.pieces.saturating_sub(row.waste())];
            let [wavefronts, free] = sums.map(|sum| kernel.work.marked(mean(row.each(sum))));
            let evidence = format!(
                "each {} takes {wavefronts} wavefronts where {free} would do: {}",
                row.kind(),
                row.spell_pattern()
            );
            let cure = match row.pattern {
                Some(Pattern::Strided(_)) => {
                    "Make that stride odd, as by padding each row with one element"
                }
                _ => {
                    "Pad or swizzle the array, so that neighbouring work-items fall into different banks"
                }
            };
            (evidence, cure)
        },
    )
}
