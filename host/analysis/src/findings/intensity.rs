//! Memory outweighs arithmetic, or the reverse.

use bbprof_counters::{Space, Unit};
use bbprof_text::units::{decimal, share};

use super::Finding;
use crate::kernel::KernelFigures;

/// A GPU does some 5 to 100 flops in the time that it moves a byte. Only kernels well outside
/// that range are judged, with a math function taken as no more than 20 flops.
pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
    let work = &kernel.work;
    let intensity = work.intensity().filter(|_| kernel.counts.uncounted.is_empty())?;
    let math = 20.0 * share(work.flops_of(Unit::Math), work.space(Space::Global).bytes());
    let (bound, verdict) = match (intensity + math, work.global_is_incomplete()) {
        _ if intensity == 0.0 => return None,
        (..1.0, true) => ("at most ", "memory outweighs arithmetic"),
        (..1.0, false) => ("only ", "memory outweighs arithmetic"),
        (_, false) if intensity > 150.0 && work.flops_of(Unit::Tensor) == 0 => {
            ("", "arithmetic outweighs memory")
        }
        _ => return None,
    };
    let message = format!("{bound}{} flops per global byte: {verdict}", decimal(intensity));
    Some(Finding { at: None, message, weight: 0.3 })
}
