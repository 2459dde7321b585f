//! Too few warps fit on a multiprocessor to hide each other's waits.

use bbprof_counters::{Class, Unit};
use bbprof_text::units::{bytes, percent, share};

use super::{Found, first_line};
use crate::kernel::KernelFigures;
use crate::occupancy::Limit;

/// Most kernels gain nothing from more than this.
const ENOUGH: f64 = 0.5;
const LOW: f64 = 0.25;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let work = &kernel.work;
    // Matrix kernels trade warps for registers on purpose, and hide their waits otherwise.
    let is_dense = work.flops_of(Unit::Tensor) > 0
        || work.unsized_products > 0
        || share(work.class(Class::Float), work.instructions) > 0.6;
    let is_at_bound = kernel.roofline().is_some_and(|roofline| roofline.reached().is_some());
    let low = kernel
        .occupancy()
        .filter(|own| own.share <= LOW && own.waves > 1.0 && !is_dense && !is_at_bound);
    let found = low.zip(kernel.resources).map(|(occupancy, resources)| {
        let (cause, cure) = match occupancy.limit {
            Some(Limit::Registers) => (
                format!("{} registers for each work-item", resources.registers.unwrap_or(0)),
                "Keep fewer values alive, or cap the registers with launch bounds",
            ),
            Some(Limit::LocalMemory) => (
                format!("{} of local memory for each group", bytes(resources.local_bytes)),
                "Take less of it, or share it among larger groups",
            ),
            _ => ("the size of its groups".into(), "Try groups of 128 or 256"),
        };
        let evidence =
            format!("occupancy is at most {}, because of {cause}", percent(occupancy.share));
        Found {
            at: first_line(kernel),
            evidence,
            cure,
            weight: 0.8 * (1.0 - occupancy.share / ENOUGH),
        }
    });
    found.into_iter().collect()
}
