//! Loads and launches kernels on one OpenCL device.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ptr;
use std::time::Duration;

use bbprof_counters::Ir;
use bbprof_driver::Usage;
use bbprof_driver::opencl::Query;
use bbprof_pipeline::{DriverCode, Loadable, Target};
use opencl3::command_queue::{
    CL_QUEUE_ON_DEVICE, CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
    CL_QUEUE_PROFILING_ENABLE, CommandQueue,
};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::{self as codes, ClError};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, cl_mem};

use super::abilities::{can_enqueue, spirv_versions};
use super::program::Program;
use super::query::Asked;
use crate::session::for_driver;
use crate::{Argument, Error, Grid, KernelHandle, Session, Specialisation};

/// An argument as the device has it.
enum OnDevice {
    Value(Vec<u8>),
    Buffer(Buffer<u8>, usize),
    Null,
    Local(usize),
}

struct Loaded {
    kernel: Kernel,
    counters: OnDevice,
    _program: Program,
}

pub(crate) struct OpenCl {
    kernels: Vec<Loaded>,
    arguments: Vec<OnDevice>,
    queue: CommandQueue,
    /// What `get_default_queue()` gives a kernel.
    _device_queue: Option<CommandQueue>,
    context: Context,
    device: Device,
    target: Target,
    offset: [usize; 3],
}

fn failed(action: impl Into<String>) -> impl FnOnce(ClError) -> Error {
    |error| Error::Driver { action: action.into(), code: error.to_string(), help: None }
}

impl OpenCl {
    pub(crate) fn open(
        device: Device,
        target: &Target,
        arguments: &[Argument],
    ) -> Result<Self, Error> {
        let context = Context::from_device(&device).map_err(failed("open the device"))?;
        // The call that replaces this one is missing from OpenCL 1.2 runtimes.
        #[allow(deprecated)]
        let queue = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)
            .map_err(failed("make a queue"))?;
        let device_queue = can_enqueue(device).then(|| {
            let kind = CL_QUEUE_ON_DEVICE
                | CL_QUEUE_ON_DEVICE_DEFAULT
                | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
            // SAFETY: the context was made from this device.
            unsafe { CommandQueue::create_with_properties(&context, device.id(), kind, 0) }
        });
        let _device_queue = device_queue.transpose().map_err(failed("make a device queue"))?;
        let mut session = Self {
            kernels: vec![],
            arguments: vec![],
            queue,
            _device_queue,
            context,
            device,
            target: target.clone(),
            offset: [0; 3],
        };
        for argument in arguments {
            session.arguments.push(match argument {
                Argument::Value(bytes) => OnDevice::Value(bytes.clone()),
                Argument::Buffer(bytes) => session.upload(bytes)?,
                Argument::Local(bytes) => OnDevice::Local(*bytes),
            });
        }
        Ok(session)
    }

    fn upload(&self, bytes: &[u8]) -> Result<OnDevice, Error> {
        if bytes.is_empty() {
            return Ok(OnDevice::Null);
        }
        let (flags, host) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut());
        // SAFETY: with CL_MEM_COPY_HOST_PTR the driver only reads `bytes`, and only during the call.
        let buffer = unsafe { Buffer::create(&self.context, flags, bytes.len(), host.cast()) };
        let buffer = buffer.map_err(failed(format!("allocate {} bytes", bytes.len())))?;
        Ok(OnDevice::Buffer(buffer, bytes.len()))
    }

    fn download(&self, argument: Option<&OnDevice>) -> Result<Vec<u8>, Error> {
        let Some(OnDevice::Buffer(buffer, size)) = argument else { return Ok(Vec::new()) };
        let mut bytes = vec![0; *size];
        // SAFETY: the read blocks, and `bytes` is as large as the buffer.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[]) }
            .map_err(failed("read a buffer back"))?;
        Ok(bytes)
    }

    fn build(&self, code: &DriverCode) -> Result<Program, Error> {
        let (ir, constants, code) = (code.ir, &code.constants, &code.bytes);
        let refused = |error: ClError, log: String| {
            if ir == Ir::Ptx {
                let help = "only PTX that this driver made is sure to load here; choose a CUDA device for other PTX".into();
                return Error::Build { code: error.to_string(), log, help };
            }
            let help = format!(
                "this device loads SPIR-V {}; check that the module is no newer, needs no feature \
                 that `bbprof devices` does not list, and defines all that it calls",
                spirv_versions(self.device).unwrap_or_default()
            );
            Error::Build { code: error.to_string(), log, help }
        };
        let program = match ir {
            Ir::Spirv => Program::from_spirv(&self.context, self.device, code),
            Ir::Ptx => Program::from_ptx(&self.context, self.device, code),
        };
        let program = program.map_err(|error| refused(error, String::new()))?;
        for (id, bytes) in constants {
            program.specialise(*id, bytes).map_err(|error| Error::Driver {
                action: format!("set specialisation constant {id}"),
                code: error.to_string(),
                help: Some("check its SpecId and type, and that the device has OpenCL 2.2".into()),
            })?;
        }
        // Under OpenCL C 1.2, which is the default, a launch must be a whole number of groups.
        let version = self.device.version().unwrap_or_default();
        let options = match version.strip_prefix("OpenCL ").and_then(|rest| rest.get(..1)) {
            _ if ir == Ir::Ptx => "",
            Some("3") => "-cl-std=CL3.0",
            Some("2") => "-cl-std=CL2.0",
            _ => "",
        };
        program.build(options).map_err(|error| refused(error, program.log()))?;
        Ok(program)
    }

    fn launch_failed(&self, kernel: &Kernel, error: ClError) -> Error {
        let help = match error.0 {
            codes::CL_INVALID_WORK_GROUP_SIZE | codes::CL_INVALID_WORK_ITEM_SIZE => Some(format!(
                "a group of this kernel holds at most {} work-items; --local must match a size \
                 that the kernel requires, and divide --global unless the device has uneven groups",
                kernel.get_work_group_size(self.device.id()).unwrap_or(0)
            )),
            codes::CL_OUT_OF_RESOURCES => Some(
                "check the sizes of buffers and of local memory, or try a smaller --local".into(),
            ),
            _ => None,
        };
        Error::Driver { action: "run the kernel".into(), code: error.to_string(), help }
    }
}

fn set_argument(kernel: &Kernel, index: usize, argument: &OnDevice) -> Result<(), Error> {
    let handle: cl_mem = match argument {
        OnDevice::Buffer(buffer, _) => buffer.get(),
        _ => ptr::null_mut(),
    };
    let (size, value) = match argument {
        OnDevice::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
        OnDevice::Buffer(..) | OnDevice::Null => (size_of::<cl_mem>(), (&raw const handle).cast()),
        OnDevice::Local(bytes) => (*bytes, ptr::null()),
    };
    // SAFETY: `value` is null or points to `size` bytes, which the driver copies.
    unsafe { set_kernel_arg(kernel.get(), index as u32, size, value) }
        .map_err(|code| failed(format!("pass argument {index}"))(ClError(code)))
}

impl Session for OpenCl {
    fn load(
        &mut self,
        module: &Loadable,
        name: &str,
        constants: &[Specialisation],
    ) -> Result<KernelHandle, Error> {
        let code = for_driver(module, &self.target, name, constants)?;
        let program = self.build(&code)?;
        let kernel = program.kernel(&code.entry(name)).map_err(failed(format!("load {name:?}")))?;
        for (index, argument) in self.arguments.iter().enumerate() {
            set_argument(&kernel, index, argument)?;
        }
        let mut counters = OnDevice::Null;
        if let Some(map) = &module.map {
            counters = self.upload(&vec![0; map.counter_bytes as usize])?;
            set_argument(&kernel, self.arguments.len(), &counters)?;
        }
        self.kernels.push(Loaded { kernel, counters, _program: program });
        Ok(KernelHandle(self.kernels.len() - 1))
    }

    fn set_offset(&mut self, offset: [usize; 3]) {
        self.offset = offset;
    }

    fn launch(&mut self, kernel: KernelHandle, grid: &Grid) -> Result<Duration, Error> {
        let unknown = || failed("run the kernel")(ClError(codes::CL_INVALID_KERNEL));
        let kernel = &self.kernels.get(kernel.0).ok_or_else(unknown)?.kernel;
        let dimensions = grid.global.len();
        let local = match &grid.local {
            Some(local) if local.len() == dimensions => local.as_ptr(),
            Some(_) => {
                return Err(self.launch_failed(kernel, codes::CL_INVALID_WORK_DIMENSION.into()));
            }
            None => ptr::null(),
        };
        let (handle, global) = (kernel.get(), grid.global.as_ptr());
        // SAFETY: the offset and both sizes have `dimensions` entries, and every argument was set
        // on loading.
        let event = unsafe {
            self.queue.enqueue_nd_range_kernel(
                handle,
                dimensions as u32,
                self.offset.as_ptr(),
                global,
                local,
                &[],
            )
        };
        let times = event.and_then(|event| {
            // A failed wait says only that the command failed, and the event says why.
            let cause = |error| match event.command_execution_status() {
                Ok(status) if status.0 < 0 => ClError(status.0),
                _ => error,
            };
            event.wait().map_err(cause)?;
            Ok((event.profiling_command_start()?, event.profiling_command_end()?))
        });
        let (start, end) = times.map_err(|error| self.launch_failed(kernel, error))?;
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }

    fn usage(&self, kernel: KernelHandle) -> Option<Usage> {
        let (kernel, device) = (&self.kernels.get(kernel.0)?.kernel, self.device.id());
        let private_bytes = kernel.get_private_mem_size(device).unwrap_or(0);
        Some(Asked(self.device).usage(kernel.get_local_mem_size(device).ok()?, private_bytes))
    }

    fn read_argument(&mut self, index: usize) -> Result<Vec<u8>, Error> {
        self.download(self.arguments.get(index))
    }

    fn read_counters(&mut self, kernel: KernelHandle) -> Result<Vec<u8>, Error> {
        self.download(self.kernels.get(kernel.0).map(|loaded| &loaded.counters))
    }
}
