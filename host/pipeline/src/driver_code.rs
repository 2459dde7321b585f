//! The last step to a driver: lowering, where the device needs it.

use bbprof_counters::Ir;
use bbprof_ptx_rw as ptx;

use crate::module::{Error, Loadable};
use crate::target::Target;

/// Exactly what a device's driver is given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverCode {
    /// Its IR, which is PTX if it was lowered.
    pub ir: Ir,
    /// Its bytes. PTX has no NUL at its end.
    pub bytes: Vec<u8>,
    /// The specialisation constants that the driver has yet to set, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// Whether it was SPIR-V, and so follows the conventions of `bbprof-lower`.
    pub is_lowered: bool,
    /// Whether it must be linked with CUDA's device runtime.
    pub enqueues: bool,
    /// See [`Loadable::needs_more_stack`].
    pub needs_more_stack: bool,
}

impl DriverCode {
    /// The name that the driver knows `kernel` by.
    pub fn entry(&self, kernel: &str) -> String {
        if self.is_lowered { bbprof_lower::entry_name(kernel) } else { kernel.into() }
    }

    /// Puts PTX into a fatbin that gives CUDA's compiler `options`, if there are any.
    pub fn with_compiler_options(mut self, options: &str) -> Result<Self, Error> {
        if !options.is_empty() {
            self.bytes = ptx::Fatbin::of_ptx(&ptx::Module::parse(&self.bytes)?, options);
        }
        Ok(self)
    }
}

impl Loadable {
    /// This module for the driver of `target`, with specialisation `constants` by id. If only one
    /// `kernel` will run, the others may be left out.
    pub fn for_driver(
        &self,
        target: &Target,
        kernel: Option<&str>,
        constants: Vec<(u32, Vec<u8>)>,
    ) -> Result<DriverCode, Error> {
        let lowering = target.lowering().filter(|_| self.ir == Ir::Spirv);
        let (is_lowered, needs_more_stack) = (lowering.is_some(), self.needs_more_stack());
        let (ir, bytes, constants, enqueues) = match lowering {
            Some(mut options) => {
                (options.kernel, options.constants) = (kernel.map(Into::into), constants);
                let lowered = self.lower(options)?;
                (Ir::Ptx, lowered.ptx.into(), Vec::new(), lowered.enqueues)
            }
            None => (self.ir, self.code.clone(), constants, false),
        };
        Ok(DriverCode { ir, bytes, constants, is_lowered, enqueues, needs_more_stack })
    }
}
