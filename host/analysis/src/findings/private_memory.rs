//! Much of the traffic is in private memory.

use bbprof_counters::Space;
use bbprof_text::units::{bytes, percent, share};

use super::{Finding, worst_line};
use crate::kernel::KernelFigures;
use crate::work::{Work, total};

pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
    let of = |work: &Work| work.space(Space::Private).bytes();
    let all = total(kernel.work.traffic.values().map(|traffic| traffic.bytes()));
    let part = share(of(&kernel.work), all);
    // Without optimisation, every variable lives there.
    (part >= 0.25 && !kernel.listing.unoptimised).then(|| Finding {
        at: worst_line(kernel, of),
        message: format!(
            "{} of bytes ({}) move in private memory",
            percent(part),
            bytes(of(&kernel.work))
        ),
        weight: part / 2.0,
    })
}
