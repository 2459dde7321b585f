//! A launch that has found its device.

use std::time::Duration;

use bbprof_counters::{KernelTimes, SizeTimes, TimeSource};
use bbprof_pipeline::{Loadable, Module, Options, Target};
use bbprof_runtime::{Argument, Counted, Device, Error, Grid, KernelHandle, LaunchMode, Session};

use super::error::LaunchError;
use super::options::{LaunchOptions, padded};
use crate::verify::KernelCode;

/// All that it takes to run a kernel, any number of times.
pub(super) struct Job<'a> {
    pub(super) device: &'a Device,
    pub(super) module: &'a Module,
    pub(super) kernel: &'a str,
    pub(super) arguments: &'a [Argument],
    pub(super) grid: &'a Grid,
    pub(super) options: &'a LaunchOptions,
}

impl Job<'_> {
    pub(super) fn work_items(&self) -> u64 {
        padded(&self.grid.global).into_iter().fold(1, u64::saturating_mul)
    }

    /// The device, with the arguments on it.
    pub(super) fn open(&self) -> Result<Box<dyn Session>, LaunchError> {
        let (mut session, offset) = (self.device.open(self.arguments)?, &self.options.offset);
        session.set_offset([0, 1, 2].map(|axis| offset.get(axis).copied().unwrap_or(0)));
        Ok(session)
    }

    /// Loads the kernel with `counters`, or else the original.
    pub(super) fn load(
        &self,
        session: &mut dyn Session,
        counters: Option<Options>,
    ) -> Result<(KernelHandle, Loadable), LaunchError> {
        let (module, kernel, constants) = (self.module, self.kernel, &self.options.constants);
        let loaded = match counters {
            Some(options) => {
                let target = &self.target();
                Counted { module, kernel, options, target, constants }.load(session, self.grid)
            }
            None => {
                let original = module.original();
                session.load(&original, kernel, constants).map(|handle| (handle, original))
            }
        };
        loaded.map_err(LaunchError::Load)
    }

    pub(super) fn launch(
        &self,
        session: &mut dyn Session,
        kernel: KernelHandle,
    ) -> Result<Duration, Error> {
        match self.options.cooperative {
            true => session.launch_as(&[kernel], self.grid, LaunchMode::Cooperative),
            false => session.launch(kernel, self.grid),
        }
    }

    pub(super) fn prints(&self) -> Result<bool, LaunchError> {
        Ok(KernelCode::find(&self.module.describe()?, self.kernel)
            .is_some_and(|code| code.prints()))
    }

    /// Runs the original once, on fresh arguments.
    pub(super) fn time_original(&self) -> Result<KernelTimes, LaunchError> {
        let (mut session, mut times, mut size) =
            (self.open()?, KernelTimes::default(), SizeTimes::default());
        let (original, _) = self.load(&mut *session, None)?;
        size.add([[1, self.launch(&mut *session, original)?.as_nanos() as u64]]);
        (size.global, size.local) =
            (padded(&self.grid.global), self.grid.local.as_deref().map(padded));
        let is_cuda = matches!(self.device.target, Target::Cuda { .. });
        times.sources.insert(if is_cuda {
            TimeSource::CudaEvents
        } else {
            TimeSource::OpenclEvents
        });
        (times.kernel, times.sizes) = (self.kernel.into(), vec![size]);
        Ok(times)
    }

    /// The device, without the local memory that the arguments take.
    fn target(&self) -> Target {
        let mut target = self.device.target.clone();
        for argument in self.arguments {
            if let (Target::OpenCl(facts), Argument::Local(bytes)) = (&mut target, argument) {
                facts.local_bytes = facts.local_bytes.saturating_sub(*bytes as u64);
            }
        }
        target
    }
}
