//! One launch, from its device to its profile.

use bbprof_counters::{Profile, Size};
use bbprof_pipeline::{Loadable, Module, Target};
use bbprof_protocol::SkipCode;
use bbprof_runtime::{
    self as runtime, Argument, Counted, Device, Grid, KernelHandle, LaunchMode, Machine, Session,
};

use super::choose::FoundKernel;
use super::error::LaunchError;
use super::options::{LaunchOptions, padded};
use super::signature::{self, Value};
use crate::progress::Progress;
use crate::reasons;

/// A kernel with arguments and sizes that fit it. No device has been opened yet.
#[derive(Debug)]
pub struct Launch {
    found: FoundKernel,
    arguments: Vec<Argument>,
    grid: Grid,
    options: LaunchOptions,
}

/// A launch that has finished. Its buffers are still on the device.
pub struct Launched {
    /// Its counts and its time.
    pub profile: Profile,
    session: Box<dyn Session>,
}

impl Launched {
    /// What the buffer that was argument `index` holds now. Other arguments hold nothing.
    pub fn read_buffer(&mut self, index: usize) -> Result<Vec<u8>, LaunchError> {
        Ok(self.session.read_argument(index)?)
    }
}

impl Launch {
    /// Checks `arguments` and `options` against the kernel.
    pub fn new(
        found: FoundKernel,
        arguments: Vec<Value>,
        options: LaunchOptions,
    ) -> Result<Self, LaunchError> {
        let grid = options.grid(&found.kernel)?;
        let mut arguments = signature::arguments(&found.kernel, arguments)?;
        arguments.extend(options.shared.map(Argument::Local));
        Ok(Self { found, arguments, grid, options })
    }

    /// Whether argument `index` will be in the device's memory, and so can be read back.
    pub fn is_buffer(&self, index: usize) -> bool {
        matches!(self.arguments.get(index), Some(Argument::Buffer(bytes)) if !bytes.is_empty())
    }

    /// Runs the kernel in this process. On a CPU, one that strays outside its buffers may end it.
    pub fn run(&self, progress: &dyn Progress) -> Result<Launched, LaunchError> {
        let (name, options) = (&self.found.kernel.name, &self.options);
        progress.step("opening the device");
        let machine = Machine::survey();
        let (device, module) = self.found.place(&machine, options.device.as_deref())?;
        options.check(module.ir(), &device.target)?;
        let mut session = device.open(&self.arguments)?;
        session.set_offset([0, 1, 2].map(|axis| options.offset.get(axis).copied().unwrap_or(0)));

        progress.step(&format!("building for {device}"));
        let loaded = self.load(&mut *session, module, &device.target);
        let (handle, loadable) = loaded.map_err(LaunchError::Load)?;

        progress.step(&format!("running {name}"));
        let time = match options.cooperative {
            true => session.launch_as(&[handle], &self.grid, LaunchMode::Cooperative),
            false => session.launch(handle, &self.grid),
        };
        let time = time.map_err(|error| self.failure(error, device))?;

        let mut profile = self.counts(&loadable, &session.read_counters(handle)?)?;
        profile.devices.push(device.to_string());
        record(&mut profile, name, &self.grid, time.as_nanos() as u64);
        Ok(Launched { profile, session })
    }

    fn load(
        &self,
        session: &mut dyn Session,
        module: &Module,
        target: &Target,
    ) -> Result<(KernelHandle, Loadable), runtime::Error> {
        let (kernel, constants) = (&self.found.kernel.name, &self.options.constants);
        if self.options.time_only {
            let original = module.original();
            return Ok((session.load(&original, kernel, constants)?, original));
        }
        let (options, target) =
            (self.options.counters, &less_local_memory(target, &self.arguments));
        Counted { module, kernel, options, target, constants }.load(session, &self.grid)
    }

    fn counts(&self, loadable: &Loadable, counters: &[u8]) -> Result<Profile, LaunchError> {
        let Some(map) = &loadable.map else {
            let mut profile = Profile::default();
            profile.skipped.push(reasons::skipped(
                &self.found.kernel.name,
                1,
                &reasons::time_only(),
            ));
            return Ok(profile);
        };
        // Our own launch gives counters that fit the map, unless the kernel strays.
        let profile = map.decode(counters).map_err(|_| LaunchError::FailedCheck)?;
        match profile.kernels.is_empty() && profile.skipped.is_empty() {
            true => Err(LaunchError::NoCounts(loadable.ir)),
            false => Ok(profile),
        }
    }

    fn failure(&self, error: runtime::Error, device: &Device) -> LaunchError {
        let runtime::Error::Trapped { code } = &error else { return error.into() };
        let reason = SkipCode::LaunchFailed.because(format!("the launch trapped ({code})"));
        let mut profile = Box::<Profile>::default();
        profile.devices.push(device.to_string());
        profile.skipped.push(reasons::skipped(&self.found.kernel.name, 1, &reason));
        LaunchError::Trapped { error, profile }
    }
}

/// `target`, without the local memory that `arguments` take.
fn less_local_memory(target: &Target, arguments: &[Argument]) -> Target {
    let mut target = target.clone();
    for argument in arguments {
        if let (Target::OpenCl(facts), Argument::Local(bytes)) = (&mut target, argument) {
            facts.local_bytes = facts.local_bytes.saturating_sub(*bytes as u64);
        }
    }
    target
}

/// Notes what the host saw of the launch of `name`.
fn record(profile: &mut Profile, name: &str, grid: &Grid, time_ns: u64) {
    let size = Size {
        global: padded(&grid.global),
        local: grid.local.as_deref().map(padded),
        launches: 1,
    };
    if let Some(kernel) = profile.kernels.iter_mut().find(|kernel| kernel.name == name) {
        (kernel.time_ns, kernel.sizes) = (Some(time_ns), vec![size]);
    }
    if let Some(kernel) = profile.skipped.iter_mut().find(|kernel| kernel.name == name) {
        (kernel.time_ns, kernel.sizes) = (Some(time_ns), vec![size]);
    }
    let mut launch = bbprof_counters::Launch::default();
    (launch.kernel, launch.duration_ns) = (name.into(), time_ns);
    (launch.global, launch.local) = (size.global, size.local);
    profile.timeline.push(launch);
}
