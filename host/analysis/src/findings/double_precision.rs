//! Floats are widened, worked on as doubles, and narrowed again at once.

use bbprof_counters::{Class, Ir, Precision, Unit};
use bbprof_text::units::count;

use super::{Found, cycles, worst_line};
use crate::kernel::KernelFigures;
use crate::work::{Work, total};

/// A sum that is kept in double precision on purpose is narrowed less often than once in so many flops.
const FLOPS: u128 = 16;
/// The cycles of a warp's conversion from or to double precision.
const CONVERSION: f64 = 2.0;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let doubles = |work: &Work| {
        total(
            [Unit::Arithmetic, Unit::Math]
                .map(|unit| work.flops.get(&(unit, Precision::F64)).copied().unwrap_or(0)),
        )
    };
    let (all, narrowed) = (doubles(&kernel.work), narrowings(kernel));
    if all == 0 || narrowed.saturating_mul(FLOPS) < all {
        return Vec::new();
    }
    let conversions = 2.0 * CONVERSION * narrowed as f64 / kernel.work.lanes() as f64;
    vec![Found {
        at: worst_line(kernel, doubles),
        evidence: format!(
            "{} operations are in f64, and their results are narrowed to f32 {} times",
            count(all),
            count(narrowed)
        ),
        cure: "Give literals their `f`, and call the float versions of functions",
        weight: (cycles::doubles(kernel, &kernel.work) + conversions)
            / (cycles::of(kernel) + conversions),
    }]
}

/// How often a double became a float.
fn narrowings(kernel: &KernelFigures) -> u128 {
    let blocks = kernel.functions.iter().flat_map(|body| {
        body.function.blocks.entries().map(|(id, block)| (block, body.counts.blocks[id]))
    });
    total(blocks.flat_map(|(block, visits)| {
        let narrowing = block.instructions.iter().filter(|instruction| {
            let operation = &kernel.listing.operations[instruction.operation];
            operation.class == Class::Convert
                && match kernel.listing.ir {
                    Ir::Ptx => operation.opcode.ends_with(".f32.f64"),
                    Ir::Spirv => instruction.text.contains("OpFConvert f32"),
                }
        });
        narrowing.map(move |_| visits)
    }))
}
