//! One launch, from its device to its profile.

use bbprof_counters::{Profile, Size};
use bbprof_pipeline::{Loadable, Target};
use bbprof_protocol::SkipCode;
use bbprof_runtime::{self as runtime, Argument, Device, Grid, Machine, Session};

use super::choose::FoundKernel;
use super::error::LaunchError;
use super::job::Job;
use super::options::{LaunchOptions, padded};
use super::signature::{self, Value};
use super::verify::verify;
use crate::host_check::{Enqueued, skip_failing};
use crate::peaks::add_peaks;
use crate::progress::Progress;
use crate::reasons;
use crate::resources::resources;
use crate::verify::{Verdict, notes};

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
        let (arguments, grid) = (&self.arguments, &self.grid);
        let job = Job { device, module, kernel: name, arguments, grid, options };
        let verifies = options.verify && !options.time_only;
        let verdict = verifies.then(|| verify(&job, options.counters, progress)).transpose()?;
        let uncounted = match &verdict {
            Some(Verdict::Rejected(reason)) => Some(reason.clone()),
            _ => options.time_only.then(reasons::time_only),
        };
        let mut session = job.open()?;

        progress.step(&format!("building for {device}"));
        let counters = uncounted.is_none().then_some(options.counters);
        let (handle, loadable) = job.load(&mut *session, counters)?;

        progress.step(&format!("running {name}"));
        let time =
            job.launch(&mut *session, handle).map_err(|error| self.failure(error, device))?;

        let mut profile = counts(&job, &loadable, &session.read_counters(handle)?)?;
        profile.skipped.extend(uncounted.map(|reason| reasons::skipped(name, 1, &reason)));
        if options.verify {
            profile.notes.extend(notes(verdict.map(|verdict| (name.as_str(), verdict))));
        }
        profile.devices.push(device.to_string());
        record(&mut profile, name, grid, time.as_nanos() as u64);
        let original = if counters.is_some() {
            job.load(&mut *session, None).map(|own| own.0).ok()
        } else {
            Some(handle)
        };
        let usage = original.and_then(|original| session.usage(original));
        profile.resources.extend(usage.map(|usage| resources(name.clone(), Vec::new(), usage)));
        if !profile.kernels.is_empty()
            && (options.time_pass || options.counters.memory && !job.prints()?)
        {
            progress.step(&format!("timing the original of {name}"));
            profile.times.push(job.time_original()?);
            add_peaks(&mut profile, progress);
        }
        Ok(Launched { profile, session })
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

/// The profile that `counters` make. It is empty for an original.
fn counts(job: &Job, loadable: &Loadable, counters: &[u8]) -> Result<Profile, LaunchError> {
    let Some(map) = &loadable.map else { return Ok(Profile::default()) };
    // Our own launch gives counters that fit the map, unless the kernel strays.
    let mut profile =
        map.decode_each(counters).map_err(|_| LaunchError::FailedCheck)?.into_profile(map);
    if profile.kernels.is_empty() && profile.skipped.is_empty() {
        return Err(LaunchError::NoCounts(loadable.ir));
    }
    // On CUDA, a kernel can launch itself.
    let is_opencl = matches!(job.device.target, Target::OpenCl(_));
    let enqueued = Enqueued { launches: 1, work_items: job.work_items(), has_unknown_sizes: false };
    skip_failing(&mut profile, |counts| match is_opencl && counts.name == job.kernel {
        true => enqueued.check(counts),
        false => Ok(()),
    });
    let own = profile.skipped.iter_mut().filter(|skipped| is_opencl && skipped.name == job.kernel);
    own.for_each(|skipped| skipped.launches = enqueued.launches);
    Ok(profile)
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
