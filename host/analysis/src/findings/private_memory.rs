//! An array of a work-item is indexed at run time, and so lives in memory.

use bbprof_counters::Space;
use bbprof_text::units::bytes;

use super::{Found, cycles, worst_line};
use crate::kernel::KernelFigures;
use crate::work::Work;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let of = |work: &Work| work.space(Space::Private).bytes();
    let is_in_registers = kernel.spill_bytes() == Some(0);
    // Without optimisation, every variable lives there.
    let found = (!kernel.listing.unoptimised && !is_in_registers).then(|| Found {
        at: worst_line(kernel, of),
        evidence: format!("{} move in private memory, which on a GPU is as slow as global", bytes(of(&kernel.work))),
        cure: "Index such an array only with constants, as by unrolling, or keep it in local memory",
        weight: cycles::private(&kernel.work) / cycles::of(kernel),
    });
    found.into_iter().collect()
}
