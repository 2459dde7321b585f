//! A class whose instructions each cost many times an addition is common.

use bbprof_counters::Class;
use bbprof_text::units::{percent, share};

use super::{Finding, worst_line};
use crate::kernel::KernelFigures;
use crate::work::Work;

pub(super) fn atomics(kernel: &KernelFigures) -> Option<Finding> {
    find(kernel, |work| work.atomics, "atomics", 0.02)
}

pub(super) fn barriers(kernel: &KernelFigures) -> Option<Finding> {
    find(kernel, |work| work.barriers, "barriers or fences", 0.05)
}

pub(super) fn math(kernel: &KernelFigures) -> Option<Finding> {
    find(kernel, |work| work.class(Class::Math), "math functions", 0.1)
}

pub(super) fn conversions(kernel: &KernelFigures) -> Option<Finding> {
    find(kernel, |work| work.class(Class::Convert), "conversions", 0.25)
}

fn find(
    kernel: &KernelFigures,
    measure: fn(&Work) -> u128,
    name: &str,
    threshold: f64,
) -> Option<Finding> {
    let part = share(measure(&kernel.work), kernel.work.instructions);
    (part >= threshold).then(|| Finding {
        at: worst_line(kernel, measure),
        message: format!("{} of instructions are {name}", percent(part)),
        weight: (0.2 * part / threshold).min(0.9),
    })
}
