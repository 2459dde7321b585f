//! Loads and launches kernels on one CUDA device.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::time::Duration;

use bbprof_counters::Delivery;
use bbprof_pipeline::Loadable;

use super::driver::{self, Address, Attribute, Driver, Handle, Object, Status};
use crate::{Argument, Error, Grid, KernelHandle, Manner, Session, Specialisation};

// Values of `CUfunction_attribute`, `CUjit_option` and `CUresult`.
const MOST_THREADS: c_int = 0;
const REGISTERS: c_int = 4;
const MOST_DYNAMIC_SHARED: c_int = 8;
const ERROR_LOG: [c_int; 2] = [5, 6];
const INVALID_VALUE: Status = 1;
const NO_BINARY_FOR_GPU: Status = 209;
const UNSUPPORTED_PTX_VERSION: Status = 222;
const OUT_OF_RESOURCES: Status = 701;
const COOPERATIVE_LAUNCH_TOO_LARGE: Status = 720;
/// A stray address, a failed assertion, a stack overflow, a trap, and their like.
const TRAPS: [Status; 8] = [700, 710, 714, 715, 716, 717, 718, 719];

/// The block size that is aimed for when the user names none.
const USUAL_BLOCK: usize = 256;

struct Loaded {
    function: Object,
    counters: Option<(Address, usize)>,
}

/// A stream, with the events that time a launch in it.
#[derive(Clone, Copy)]
struct Lane {
    stream: Object,
    start: Object,
    end: Object,
}

pub(crate) struct Cuda {
    driver: &'static Driver,
    device: Handle,
    context: Object,
    /// The bytes of each parameter.
    parameters: Vec<Vec<u8>>,
    /// For each argument, its buffer.
    buffers: Vec<Option<(Address, usize)>>,
    shared_bytes: usize,
    modules: Vec<Object>,
    kernels: Vec<Loaded>,
    lanes: Vec<Lane>,
}

/// Keeps a stream busy while a launch and its events are queued behind, so that the time between
/// the events is the kernel's alone.
extern "C" fn hold(_: *mut c_void) {
    std::thread::sleep(Duration::from_micros(200));
}

impl Cuda {
    pub(crate) fn open(device: Handle, arguments: &[Argument]) -> Result<Self, Error> {
        let driver = Driver::get().map_err(|code| Error::Driver {
            action: "open the device".into(),
            code,
            help: None,
        })?;
        let mut session = Self {
            driver,
            device,
            context: ptr::null_mut(),
            parameters: Vec::new(),
            buffers: Vec::new(),
            shared_bytes: 0,
            modules: Vec::new(),
            kernels: Vec::new(),
            lanes: Vec::new(),
        };
        // SAFETY: it writes one handle. The context is never released, since making one is slow.
        let status = unsafe { (driver.retain_context)(&mut session.context, device) };
        session.check(status, "open the device")?;
        session.enter()?;
        for argument in arguments {
            session.buffers.push(None);
            match argument {
                Argument::Value(bytes) => session.parameters.push(bytes.clone()),
                Argument::Local(bytes) => session.shared_bytes += bytes,
                Argument::Buffer(bytes) => session.upload(bytes)?,
            }
        }
        Ok(session)
    }

    fn check(&self, status: Status, action: &str) -> Result<(), Error> {
        match status {
            0 => Ok(()),
            _ if TRAPS.contains(&status) => {
                Err(Error::Trapped { code: self.driver.explain(status) })
            }
            _ => Err(Error::Driver {
                action: action.into(),
                code: self.driver.explain(status),
                help: None,
            }),
        }
    }

    /// Makes the session's context the thread's, which another session may have changed.
    fn enter(&self) -> Result<(), Error> {
        // SAFETY: the context is alive.
        self.check(unsafe { (self.driver.set_context)(self.context) }, "open the device")
    }

    /// Makes `bytes` the buffer of the latest argument.
    fn upload(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (mut address, size) = (0, bytes.len());
        if let Some(last) = self.buffers.len().checked_sub(1).filter(|_| size > 0) {
            let action = format!("allocate {size} bytes");
            // SAFETY: it writes one address.
            self.check(unsafe { (self.driver.allocate)(&mut address, size) }, &action)?;
            self.buffers[last] = Some((address, size));
            // SAFETY: both sides have `size` bytes, and the driver has read them when it returns.
            self.check(unsafe { (self.driver.upload)(address, bytes.as_ptr(), size) }, &action)?;
        }
        self.parameters.push(address.to_ne_bytes().into());
        Ok(())
    }

    fn download(&self, buffer: Option<(Address, usize)>) -> Result<Vec<u8>, Error> {
        let Some((address, size)) = buffer else { return Ok(Vec::new()) };
        self.enter()?;
        let mut bytes = vec![0; size];
        // SAFETY: both sides have `size` bytes, and the copy blocks.
        let status = unsafe { (self.driver.download)(bytes.as_mut_ptr(), address, size) };
        self.check(status, "read a buffer back").map(|()| bytes)
    }

    fn build(&mut self, ptx: &[u8]) -> Result<Object, Error> {
        let (text, mut log, mut module) =
            ([ptx, &[0]].concat(), vec![0u8; 1 << 14], ptr::null_mut());
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the text ends in a NUL, and the two options give a buffer and its size.
        let status = unsafe {
            (self.driver.load_module)(
                &mut module,
                text.as_ptr(),
                2,
                ERROR_LOG.as_ptr(),
                values.as_mut_ptr(),
            )
        };
        if status == 0 {
            self.modules.push(module);
            return Ok(module);
        }
        let log = driver::text(&log);
        let help = match status {
            UNSUPPORTED_PTX_VERSION => {
                format!("this driver goes up to CUDA {}: update it, or use a toolkit that is no newer", self.driver.version())
            }
            NO_BINARY_FOR_GPU => "compile for this GPU's architecture; `bbprof devices` shows it".into(),
            _ if log.contains("Unresolved extern") => {
                "the module has to be linked first: profile its application, with `bbprof run`".into()
            }
            _ => "check that its .target suits this GPU; --time-only shows whether the original loads".into(),
        };
        Err(Error::Build { code: self.driver.explain(status), log, help })
    }

    fn function_attribute(&self, function: Object, attribute: c_int) -> u32 {
        let mut value = 0;
        // SAFETY: the function's module is loaded, and the call writes one number.
        unsafe { (self.driver.function_attribute)(&mut value, attribute, function) };
        value as u32
    }

    fn add_lane(&mut self) -> Result<(), Error> {
        let null = ptr::null_mut();
        let mut lane = Lane { stream: null, start: null, end: null };
        // SAFETY: each call writes one handle. Such a stream waits for the uploads.
        let statuses = unsafe {
            [
                (self.driver.create_stream)(&mut lane.stream, 0),
                (self.driver.create_event)(&mut lane.start, 0),
                (self.driver.create_event)(&mut lane.end, 0),
            ]
        };
        statuses.into_iter().try_for_each(|status| self.check(status, "make a stream"))?;
        self.lanes.push(lane);
        Ok(())
    }

    /// The blocks and the threads per block of `grid`.
    fn shape(&self, function: Object, grid: &Grid) -> Result<[[u32; 3]; 2], Error> {
        let mut room = USUAL_BLOCK.min(self.function_attribute(function, MOST_THREADS) as usize);
        let mut shape = [[1; 3]; 2];
        for (axis, &threads) in grid.global.iter().enumerate().take(3) {
            let block = match &grid.local {
                Some(local) => local.get(axis).copied().unwrap_or(1),
                None => (1..=room.min([256, 256, 64][axis]))
                    .rfind(|size| threads % size == 0)
                    .unwrap_or(1),
            };
            room /= block.max(1);
            let blocks = threads.checked_div(block).filter(|blocks| blocks * block == threads);
            let sizes =
                blocks.and_then(|blocks| Some((blocks.try_into().ok()?, block.try_into().ok()?)));
            (shape[0][axis], shape[1][axis]) = sizes.ok_or_else(|| Error::Driver {
                action: "run the kernel".into(),
                code: format!("{threads} threads are no grid of whole blocks of {block}"),
                help: Some(
                    "on CUDA, --global counts threads and must be a multiple of --local".into(),
                ),
            })?;
        }
        Ok(shape)
    }

    fn refused(&self, function: Object, status: Status) -> Result<(), Error> {
        let help = match status {
            INVALID_VALUE | OUT_OF_RESOURCES => format!(
                "a block of this kernel holds at most {} threads and {} bytes of shared memory, and \
                 a grid at most 65535 blocks in y and z",
                self.function_attribute(function, MOST_THREADS),
                self.driver.attribute(self.device, Attribute::SharedBytes),
            ),
            COOPERATIVE_LAUNCH_TOO_LARGE => {
                "all blocks must fit on the device at once: try a smaller --global".into()
            }
            _ => return self.check(status, "run the kernel"),
        };
        Err(Error::Driver {
            action: "run the kernel".into(),
            code: self.driver.explain(status),
            help: Some(help),
        })
    }
}

impl Session for Cuda {
    fn load(
        &mut self,
        module: &Loadable,
        name: &str,
        _: &[Specialisation],
    ) -> Result<KernelHandle, Error> {
        self.enter()?;
        let (built, action) = (self.build(&module.code)?, format!("load {name:?}"));
        let c_string = |name: &str| CString::new(name).unwrap_or_default();
        let mut loaded = Loaded { function: ptr::null_mut(), counters: None };
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes one handle.
        let status = unsafe {
            (self.driver.get_function)(&mut loaded.function, built, c_string(name).as_ptr())
        };
        self.check(status, &action)?;
        match module.map.as_ref().map(|map| &map.delivery) {
            None => {}
            Some(Delivery::Variable { name }) => {
                let (address, size) = loaded.counters.insert((0, 0));
                // SAFETY: likewise; it writes an address and a size.
                let status = unsafe {
                    (self.driver.get_variable)(address, size, built, c_string(name).as_ptr())
                };
                self.check(status, "find the counters")?;
            }
            Some(Delivery::Argument { .. }) => {
                let help = Some("instrument it for this device".into());
                return Err(Error::Driver {
                    action,
                    code: "it was instrumented for OpenCL".into(),
                    help,
                });
            }
        }
        let shared = self.shared_bytes.try_into().unwrap_or(c_int::MAX);
        if shared > 0 {
            // SAFETY: the function's module is loaded.
            let status = unsafe {
                (self.driver.set_function_attribute)(loaded.function, MOST_DYNAMIC_SHARED, shared)
            };
            self.refused(loaded.function, status)?;
        }
        self.kernels.push(loaded);
        Ok(KernelHandle(self.kernels.len() - 1))
    }

    fn launch(&mut self, kernel: KernelHandle, grid: &Grid) -> Result<Duration, Error> {
        self.launch_as(&[kernel], grid, Manner::Plain)
    }

    fn launch_as(
        &mut self,
        kernels: &[KernelHandle],
        grid: &Grid,
        manner: Manner,
    ) -> Result<Duration, Error> {
        self.enter()?;
        while self.lanes.len() < kernels.len() {
            self.add_lane()?;
        }
        let (driver, null, shared) = (self.driver, ptr::null_mut(), self.shared_bytes as u32);
        let mut parameters: Vec<*mut c_void> =
            self.parameters.iter().map(|p| p.as_ptr().cast_mut().cast()).collect();
        for (kernel, lane) in kernels.iter().zip(&self.lanes) {
            let function = self.kernels.get(kernel.0).map_or(null, |loaded| loaded.function);
            let [[x, y, z], [bx, by, bz]] = self.shape(function, grid)?;
            let (stream, parameters) = (lane.stream, parameters.as_mut_ptr());
            // SAFETY: the handles are alive or null, and the driver copies one value for each
            // parameter of the kernel, which the arguments of a session must fit.
            let status = unsafe {
                (driver.call_host)(stream, hold, null);
                (driver.record_event)(lane.start, stream);
                let status = match manner {
                    Manner::Plain => (driver.launch)(
                        function,
                        x,
                        y,
                        z,
                        bx,
                        by,
                        bz,
                        shared,
                        stream,
                        parameters,
                        null.cast(),
                    ),
                    Manner::Cooperative => (driver.launch_cooperatively)(
                        function, x, y, z, bx, by, bz, shared, stream, parameters,
                    ),
                };
                (driver.record_event)(lane.end, stream);
                status
            };
            self.refused(function, status)?;
        }
        let mut longest = 0f32;
        for lane in &self.lanes[..kernels.len()] {
            let mut milliseconds = 0.0;
            // SAFETY: the events were recorded above, and the second call writes one number.
            unsafe {
                self.check((driver.wait_for_event)(lane.end), "run the kernel")?;
                self.check(
                    (driver.elapsed)(&mut milliseconds, lane.start, lane.end),
                    "time the kernel",
                )?;
            }
            longest = longest.max(milliseconds);
        }
        Ok(Duration::from_nanos((f64::from(longest) * 1e6) as u64))
    }

    fn registers(&self, kernel: KernelHandle) -> Option<u32> {
        Some(self.function_attribute(self.kernels.get(kernel.0)?.function, REGISTERS))
    }

    fn read_argument(&mut self, index: usize) -> Result<Vec<u8>, Error> {
        self.download(self.buffers.get(index).copied().flatten())
    }

    fn read_counters(&mut self, kernel: KernelHandle) -> Result<Vec<u8>, Error> {
        self.download(self.kernels.get(kernel.0).and_then(|loaded| loaded.counters))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let (driver, _) = (self.driver, self.enter());
        // SAFETY: each handle is this session's, and is released once.
        unsafe {
            for lane in &self.lanes {
                (driver.destroy_event)(lane.start);
                (driver.destroy_event)(lane.end);
                (driver.destroy_stream)(lane.stream);
            }
            for &module in &self.modules {
                (driver.unload_module)(module);
            }
            for &(address, _) in self.buffers.iter().flatten() {
                (driver.free)(address);
            }
        }
    }
}
