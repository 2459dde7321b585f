//! Loads and launches kernels on one CUDA device.

use std::ffi::{CString, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use bbprof_counters::Delivery;
use bbprof_driver::Usage;
use bbprof_driver::cuda::device_attribute::SHARED_BYTES;
use bbprof_driver::cuda::function_attribute::{MAX_DYNAMIC_SHARED, MAX_THREADS, REGISTERS};
use bbprof_driver::cuda::{Handle, Status, out};
use bbprof_lower::{LOCAL_ALIGNMENT, RANGE_VARIABLE};
use bbprof_pipeline::{Loadable, Target};

use super::blocks::blocks;
use super::driver::{CUDA, failed};
use super::resources::{Resources, Span, TimedStream};
use crate::error::Error;
use crate::session::{
    Argument, Grid, KernelHandle, LaunchMode, Session, Specialisation, for_driver,
};

const RUN: &str = "run the kernel";

/// An argument as the device has it.
enum OnDevice {
    Value(Vec<u8>),
    Buffer(Span),
    Local(usize),
}

struct Loaded {
    function: Handle,
    parameters: Vec<Vec<u8>>,
    shared_bytes: usize,
    /// Where a lowered kernel reads its offset and its number of dimensions.
    range: Option<Span>,
    counters: Option<Span>,
}

pub(super) struct Cuda {
    device: c_int,
    target: Target,
    resources: Resources,
    offset: [usize; 3],
    arguments: Vec<OnDevice>,
    kernels: Vec<Loaded>,
}

/// Keeps a stream busy while a launch and its events are queued behind, so that the time between
/// the events is the kernel's alone.
extern "C" fn hold(_: *mut c_void) {
    std::thread::sleep(Duration::from_micros(200));
}

fn attribute(function: Handle, attribute: c_int) -> u32 {
    // SAFETY: the function's module is loaded, and the call writes one number.
    out(|value| unsafe { CUDA.cuFuncGetAttribute(value, attribute, function) }).unwrap_or(0) as u32
}

impl Cuda {
    pub(super) fn open(
        device: c_int,
        target: &Target,
        arguments: &[Argument],
    ) -> Result<Self, Error> {
        let mut resources = Resources::new(device)?;
        resources.enter()?;
        let on_device = |argument: &Argument| match argument {
            Argument::Value(bytes) => Ok(OnDevice::Value(bytes.clone())),
            Argument::Local(bytes) => Ok(OnDevice::Local(*bytes)),
            Argument::Buffer(bytes) => resources.upload(bytes).map(OnDevice::Buffer),
        };
        let arguments = arguments.iter().map(on_device).collect::<Result<_, _>>()?;
        let target = target.clone();
        Ok(Self { device, target, resources, offset: [0; 3], arguments, kernels: Vec::new() })
    }

    /// The bytes of each parameter, and of dynamic shared memory. In a kernel that was lowered,
    /// local memory is a parameter too: its offset.
    fn parameters(&self, is_lowered: bool) -> (Vec<Vec<u8>>, usize) {
        let (mut parameters, mut shared) = (Vec::new(), 0usize);
        for argument in &self.arguments {
            match argument {
                OnDevice::Value(bytes) => parameters.push(bytes.clone()),
                OnDevice::Buffer((address, _)) => parameters.push(address.to_ne_bytes().into()),
                OnDevice::Local(bytes) if is_lowered => {
                    let offset = shared.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(shared);
                    parameters.push((offset as u32).to_ne_bytes().into());
                    shared = offset.saturating_add(*bytes);
                }
                OnDevice::Local(bytes) => shared = shared.saturating_add(*bytes),
            }
        }
        (parameters, shared)
    }

    /// Tells a lowered kernel what a CUDA launch cannot.
    fn write_range(&self, loaded: &Loaded, grid: &Grid) -> Result<(), Error> {
        let Some((address, _)) = loaded.range else { return Ok(()) };
        let [x, y, z] = self.offset;
        let words = [x, y, z, grid.global.len()].map(|word| word as u64);
        // SAFETY: the variable is as large as `words`, and the driver has read them on return.
        let status =
            unsafe { CUDA.cuMemcpyHtoD_v2(address, words.as_ptr().cast(), size_of_val(&words)) };
        status.check().map_err(failed(RUN))
    }

    fn enqueue(
        &self,
        loaded: &Loaded,
        grid: &Grid,
        mode: LaunchMode,
        timed: TimedStream,
    ) -> Result<(), Error> {
        self.write_range(loaded, grid)?;
        let (function, shared) = (loaded.function, loaded.shared_bytes as u32);
        let mut parameters: Vec<*mut c_void> =
            loaded.parameters.iter().map(|p| p.as_ptr().cast_mut().cast()).collect();
        let [[x, y, z], [bx, by, bz]] = blocks(grid, attribute(function, MAX_THREADS))?;
        let (on, list, null) = (timed.stream, parameters.as_mut_ptr(), null_mut());
        // SAFETY: the handles are alive or null, and the driver copies one value for each
        // parameter of the kernel, which the arguments of a session must fit.
        let status = unsafe {
            CUDA.cuLaunchHostFunc(on, hold, null_mut());
            CUDA.cuEventRecord(timed.start, on);
            let status = match mode {
                LaunchMode::Plain => {
                    CUDA.cuLaunchKernel(function, x, y, z, bx, by, bz, shared, on, list, null)
                }
                LaunchMode::Cooperative => {
                    CUDA.cuLaunchCooperativeKernel(function, x, y, z, bx, by, bz, shared, on, list)
                }
            };
            CUDA.cuEventRecord(timed.end, on);
            status
        };
        status.check().map_err(|status| self.refusal(function, status))
    }

    fn refusal(&self, function: Handle, status: Status) -> Error {
        let help = match status {
            Status::INVALID_VALUE | Status::OUT_OF_RESOURCES => format!(
                "a block of this kernel holds at most {} threads and {} bytes of shared memory, and \
                 a grid at most 65535 blocks in y and z",
                attribute(function, MAX_THREADS),
                CUDA.device_attribute(self.device, SHARED_BYTES),
            ),
            Status::COOPERATIVE_LAUNCH_TOO_LARGE => {
                "all blocks must fit on the device at once: try a smaller --global".into()
            }
            _ => return failed(RUN)(status),
        };
        Error::Driver { action: RUN.into(), code: CUDA.explain(status), help: Some(help) }
    }
}

impl Session for Cuda {
    fn load(
        &mut self,
        module: &Loadable,
        name: &str,
        constants: &[Specialisation],
    ) -> Result<KernelHandle, Error> {
        self.resources.enter()?;
        let code = for_driver(module, &self.target, name, constants)?;
        let built = self.resources.load(&code)?;
        let (action, entry) =
            (format!("load {name:?}"), CString::new(code.entry(name)).unwrap_or_default());
        let (mut parameters, shared_bytes) = self.parameters(code.is_lowered);
        let range =
            code.is_lowered.then(|| self.resources.variable(built, RANGE_VARIABLE).ok()).flatten();
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes one handle.
        let function =
            out(|found| unsafe { CUDA.cuModuleGetFunction(found, built, entry.as_ptr()) });
        let function = function.map_err(failed(&action))?;
        let counters = match module.map.as_ref().map(|map| (&map.delivery, map.counter_bytes)) {
            None => None,
            Some((Delivery::Variable { name }, _)) => Some(self.resources.variable(built, name)?),
            Some((Delivery::Argument { .. }, size)) if code.is_lowered => {
                let buffer = self.resources.upload(&vec![0; size as usize])?;
                parameters.push(buffer.0.to_ne_bytes().into());
                Some(buffer)
            }
            Some((Delivery::Argument { .. }, _)) => {
                let (code, help) =
                    ("it was instrumented for OpenCL", "instrument it for this device");
                return Err(Error::Driver { action, code: code.into(), help: Some(help.into()) });
            }
        };
        let shared = shared_bytes.try_into().unwrap_or(c_int::MAX);
        if shared > 0 {
            // SAFETY: the function's module is loaded.
            let status = unsafe { CUDA.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, shared) };
            status.check().map_err(|status| self.refusal(function, status))?;
        }
        self.kernels.push(Loaded { function, parameters, shared_bytes, range, counters });
        Ok(KernelHandle(self.kernels.len() - 1))
    }

    fn set_offset(&mut self, offset: [usize; 3]) {
        self.offset = offset;
    }

    fn launch(&mut self, kernel: KernelHandle, grid: &Grid) -> Result<Duration, Error> {
        self.launch_as(&[kernel], grid, LaunchMode::Plain)
    }

    fn launch_as(
        &mut self,
        kernels: &[KernelHandle],
        grid: &Grid,
        mode: LaunchMode,
    ) -> Result<Duration, Error> {
        self.resources.enter()?;
        let streams = self.resources.streams(kernels.len())?;
        for (kernel, &timed) in kernels.iter().zip(&streams) {
            let loaded = self.kernels.get(kernel.0).ok_or(Status::INVALID_VALUE);
            self.enqueue(loaded.map_err(failed("find the kernel"))?, grid, mode, timed)?;
        }
        let mut longest = 0f32;
        for TimedStream { start, end, .. } in streams {
            // SAFETY: the events were recorded above, and the second call writes one number.
            let milliseconds = unsafe {
                CUDA.cuEventSynchronize(end).check().map_err(failed(RUN))?;
                out(|time| CUDA.cuEventElapsedTime(time, start, end))
            };
            longest = longest.max(milliseconds.map_err(failed("time the kernel"))?);
        }
        // This also shows what the kernels printed.
        // SAFETY: it takes no pointer.
        unsafe { CUDA.cuCtxSynchronize() }.check().map_err(failed(RUN))?;
        Ok(Duration::from_nanos((f64::from(longest) * 1e6) as u64))
    }

    fn registers(&self, kernel: KernelHandle) -> Option<u32> {
        Some(attribute(self.kernels.get(kernel.0)?.function, REGISTERS))
    }

    fn usage(&self, kernel: KernelHandle) -> Option<Usage> {
        let Loaded { function, shared_bytes, .. } = *self.kernels.get(kernel.0)?;
        CUDA.usage(
            self.device,
            |which| Ok(attribute(function, which) as c_int),
            shared_bytes as u64,
        )
        .ok()
    }

    fn read_argument(&mut self, index: usize) -> Result<Vec<u8>, Error> {
        match self.arguments.get(index) {
            Some(&OnDevice::Buffer(buffer)) => self.resources.download(Some(buffer)),
            _ => Ok(Vec::new()),
        }
    }

    fn read_counters(&mut self, kernel: KernelHandle) -> Result<Vec<u8>, Error> {
        self.resources.download(self.kernels.get(kernel.0).and_then(|loaded| loaded.counters))
    }
}
