//! The compiler has run out of registers.

use bbprof_text::units::bytes;

use super::{Found, worst_line};
use crate::kernel::KernelFigures;

/// How often spilled values move is not known, so they are weighed against those in registers.
pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let registers = kernel.resources.and_then(|resources| resources.registers);
    let found = kernel.spill_bytes().zip(registers).map(|(spilled, registers)| Found {
        at: worst_line(kernel, |work| work.instructions),
        evidence: format!("each work-item spills {} beyond its {registers} registers", bytes(spilled)),
        cure: "Allow more registers, by launch bounds or smaller groups, or keep fewer values alive",
        weight: spilled as f64 / (spilled as f64 + 4.0 * f64::from(registers)).max(1.0),
    });
    found.into_iter().collect()
}
