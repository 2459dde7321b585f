//! A rough model of a GPU, which only ranks findings: the cycles of one multiprocessor.

use bbprof_counters::{Precision, Space, Unit};

use crate::kernel::KernelFigures;
use crate::memory::{AccessRow, Verb};
use crate::work::Work;

/// It issues so many warp instructions in a cycle, and serves a sector or a wavefront in each.
const ISSUED: f64 = 4.0;
/// Its share of the bandwidth of DRAM.
const BYTES: f64 = 13.0;
/// Atomics on one address take turns, each of so many cycles.
const TURN: f64 = 4.0;
/// Its flops in single precision.
const FLOPS: f64 = 256.0;
/// Double precision is 2 to 64 times slower. This stands in where the device's peaks are not known.
const F64_SLOWDOWN: f64 = 16.0;

pub(super) fn of(kernel: &KernelFigures) -> f64 {
    let work = &kernel.work;
    let memory = match kernel.footprint() {
        Some(bytes) => {
            let pieces =
                [Space::Global, Space::Local].map(|space| work.requests_to(space).pieces as f64);
            bytes as f64 / BYTES
                + pieces.iter().sum::<f64>()
                + kernel.accesses.iter().map(turns).sum::<f64>()
        }
        None => {
            work.space(Space::Global).bytes() as f64 / 32.0
                + work.space(Space::Local).bytes() as f64 / 128.0
        }
    };
    (issue(work, work.lane_slots().max(work.instructions))
        + memory
        + private(work)
        + doubles(kernel, work))
    .max(1.0)
}

/// Those of so many lanes of instructions, active or not.
pub(super) fn issue(work: &Work, slots: u128) -> f64 {
    slots as f64 / work.lanes() as f64 / ISSUED
}

/// Those that atomics wait for others of their request.
pub(super) fn turns(row: &AccessRow) -> f64 {
    if row.verb == Verb::Atomic {
        TURN * row.requests.crowds.saturating_sub(row.requests.count) as f64
    } else {
        0.0
    }
}

pub(super) fn private(work: &Work) -> f64 {
    work.space(Space::Private).bytes() as f64 / 32.0
}

/// Those of the arithmetic and the math calls in double precision.
pub(super) fn doubles(kernel: &KernelFigures, work: &Work) -> f64 {
    /// The flops of a math function.
    const CALL: f64 = 20.0;
    let measured = kernel
        .peaks
        .and_then(|peaks| Some(peaks.f32_flops as f64 / peaks.f64_flops?.max(1) as f64));
    let calls = work.flops.get(&(Unit::Math, Precision::F64)).copied().unwrap_or(0);
    (work.arithmetic(Precision::F64) as f64 + CALL * calls as f64)
        * measured.unwrap_or(F64_SLOWDOWN)
        / FLOPS
}
