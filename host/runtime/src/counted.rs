//! Loads a kernel with counters such that it takes every launch that the original takes.

use bbprof_counters::Ir;
use bbprof_pipeline::{Loadable, Module, Options, Target, register_cap};

use crate::{Error, Grid, KernelHandle, Session, Specialisation};

/// Each quarter of an NVIDIA multiprocessor has this many registers for each timed.
const REGISTER_FILE: usize = 512;
/// A block of this many threads puts one warp on each quarter.
const ROUND_OF_WARPS: usize = 128;

/// A kernel, and what decides how it is instrumented and built.
#[derive(Clone, Copy, Debug)]
pub struct Counted<'a> {
    /// The original module.
    pub module: &'a Module,
    /// The kernel's name.
    pub kernel: &'a str,
    /// What the user chose.
    pub options: Options,
    /// The device.
    pub target: &'a Target,
    /// The values of specialisation constants.
    pub constants: &'a [Specialisation],
}

impl Counted<'_> {
    /// Instruments the module and loads the kernel into `session`, to be launched with `grid`.
    /// Its registers are capped if counters would otherwise cost it occupancy.
    pub fn load(
        &self,
        session: &mut dyn Session,
        grid: &Grid,
    ) -> Result<(KernelHandle, Loadable), Error> {
        let Self { module, kernel, options, target, constants } = *self;
        let load = |session: &mut dyn Session, cap: Option<u32>| {
            let caps = cap.map(|cap| (kernel.into(), cap)).into_iter().collect();
            let loadable = module.instrument_within(options, target, caps)?;
            Ok((session.load(&loadable, kernel, constants)?, loadable))
        };
        if let (Ir::Ptx, Target::OpenCl(_)) = (module.ir(), target) {
            // OpenCL tells no register count, but the group's size bounds the original's.
            let threads =
                grid.local.iter().flatten().fold(1, |all: usize, &size| all.saturating_mul(size));
            let rounds = threads.div_ceil(ROUND_OF_WARPS);
            return load(
                session,
                (rounds > 2).then(|| (REGISTER_FILE / rounds / 8 * 8).max(32) as u32),
            );
        }
        let free = load(session, None)?;
        let Some(needed) = session.registers(free.0).filter(|&used| used > register_cap(0)) else {
            return Ok(free);
        };
        let original = session.load(&module.original(), kernel, constants)?;
        match session.registers(original).map(register_cap).filter(|&cap| needed > cap) {
            Some(cap) => load(session, Some(cap)),
            None => Ok(free),
        }
    }
}
