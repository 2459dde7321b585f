//! The lanes of a warp touch more sectors of global memory than their bytes need.

use bbprof_counters::{Pattern, Space};
use bbprof_text::units::mean;

use super::{Found, of_accesses};
use crate::kernel::KernelFigures;
use crate::memory::AccessRow;

/// A start that is not aligned, or a warp that spans two rows of a tile, costs less than this.
fn is_wasteful(row: &AccessRow) -> bool {
    row.space == Space::Global
        && row.each(row.waste()) >= 2.0
        && row.requests.pieces / 3 >= row.requests.ideal / 2
}

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    of_accesses(
        kernel,
        |row| is_wasteful(row).then(|| row.waste() as f64),
        |row| {
            let [sectors, ideal] = [row.requests.pieces, row.requests.ideal]
                .map(|sum| kernel.work.marked(mean(row.each(sum))));
            let evidence = format!(
                "each {} touches {sectors} sectors where {ideal} would do: {}",
                row.kind(),
                row.spell_pattern()
            );
            let cure = match row.pattern {
                Some(Pattern::Strided(step)) if step.unsigned_abs() <= 64 => {
                    "Keep each field in an array of its own, or move the whole struct as a vector"
                }
                Some(Pattern::Strided(_)) => {
                    "Give neighbouring work-items neighbouring addresses: swap the indices, or go through a tile in local memory"
                }
                Some(Pattern::Scattered) => {
                    "Sort the indices, or have neighbouring work-items share one row"
                }
                _ => {
                    "Keep neighbouring work-items active together, in groups as wide as a warp, and rows a multiple of 32 bytes"
                }
            };
            (evidence, cure)
        },
    )
}
