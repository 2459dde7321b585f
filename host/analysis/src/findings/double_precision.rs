//! Some of the arithmetic is in double precision.

use bbprof_counters::{Precision, Unit};
use bbprof_text::units::{percent, share};

use super::{Finding, worst_line};
use crate::kernel::KernelFigures;
use crate::work::Work;

/// Doubles among narrower floats are often a literal without its `f`.
pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
    let of = |work: &Work| work.arithmetic(Precision::F64);
    let part = share(of(&kernel.work), kernel.work.flops_of(Unit::Arithmetic));
    (part >= 0.01).then(|| Finding {
        at: worst_line(kernel, of),
        message: format!("{} of flops are f64", percent(part)),
        weight: if part < 1.0 { 0.5 + part / 2.0 } else { 0.28 },
    })
}
