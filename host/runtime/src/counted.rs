//! Loads a kernel with counters such that it takes every launch that the original takes.

use bbprof_counters::Ir;
use bbprof_pipeline::{Loadable, Module, Options, Registers, Target};

use crate::{Error, Grid, KernelHandle, Session, Specialisation};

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
        let load = |session: &mut dyn Session, original: Option<Registers>| {
            let caps = Registers::caps(original.map(|original| (kernel.into(), original)));
            let loadable = module.instrument_within(options, target, caps)?;
            Ok((session.load(&loadable, kernel, constants)?, loadable))
        };
        if let (Ir::Ptx, Target::OpenCl(_)) = (module.ir(), target) {
            let threads =
                grid.local.iter().flatten().fold(1, |all: usize, &size| all.saturating_mul(size));
            return load(session, Some(Registers::ForGroupOf(threads)));
        }
        let free = load(session, None)?;
        let needed = session.registers(free.0);
        let is_too_tight =
            |original: &Registers| original.cap().is_some_and(|cap| needed > Some(cap));
        // The original need not be loaded if even the tightest cap would not matter.
        if !is_too_tight(&Registers::PerThread(0)) {
            return Ok(free);
        }
        let original = session.load(&module.original(), kernel, constants)?;
        match session.registers(original).map(Registers::PerThread).filter(is_too_tight) {
            None => Ok(free),
            original => load(session, original),
        }
    }
}
