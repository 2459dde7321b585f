//! The lanes of a warp make atomic updates to one address, and so take turns.

use bbprof_text::units::mean;

use super::{Found, cycles, of_accesses};
use crate::kernel::KernelFigures;
use crate::memory::{AccessRow, Verb};

/// Random updates to a few hundred bins put two or three lanes on some address.
const CROWD: f64 = 6.0;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let is_crowded =
        |row: &AccessRow| row.verb == Verb::Atomic && row.each(row.requests.crowds) >= CROWD;
    of_accesses(
        kernel,
        |row| is_crowded(row).then(|| cycles::turns(row)),
        |row| {
            let lanes = kernel.work.marked(mean(row.each(row.requests.crowds)));
            let evidence = format!(
                "in each {}, {lanes} lanes of a warp take turns at one address",
                row.kind()
            );
            (
                evidence,
                "Sum within each work-item and each group first, and make one update for all",
            )
        },
    )
}
