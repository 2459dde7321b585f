//! Loads and launches kernels on one CUDA device.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ffi::{CString, c_int, c_void};
use std::ptr;
use std::time::Duration;

use bbprof_counters::{Delivery, Ir};
use bbprof_lower::{LOCAL_ALIGNMENT, RANGE_VARIABLE, entry_name};
use bbprof_pipeline::{Loadable, Target};

use super::driver::{Address, Attribute, Driver, Handle, Object, Status};
use crate::session::lower;
use crate::{Argument, Error, Grid, KernelHandle, LaunchMode, Session, Specialisation};

/// The `CUlimit` of a thread's stack, and four times its default.
const STACK_SIZE: c_int = 0;
const DEEP_STACK_BYTES: usize = 4 << 10;

// Values of `CUfunction_attribute` and `CUresult`.
const MOST_THREADS: c_int = 0;
const REGISTERS: c_int = 4;
const MOST_DYNAMIC_SHARED: c_int = 8;
const INVALID_VALUE: Status = 1;
const OUT_OF_RESOURCES: Status = 701;
const COOPERATIVE_LAUNCH_TOO_LARGE: Status = 720;
/// A stray address, a failed assertion, a stack overflow, a trap, and their like.
const TRAPS: [Status; 8] = [700, 710, 714, 715, 716, 717, 718, 719];

/// The block size that is aimed for when the user names none.
const USUAL_BLOCK: usize = 256;

/// An argument as the device has it.
enum Resident {
    Value(Vec<u8>),
    Buffer(Address, usize),
    Local(usize),
}

struct Loaded {
    function: Object,
    parameters: Vec<Vec<u8>>,
    shared_bytes: usize,
    /// Where a lowered kernel reads its offset and its number of dimensions.
    range: Option<Address>,
    counters: Option<(Address, usize)>,
}

/// A stream, with the events that time a launch in it.
#[derive(Clone, Copy)]
struct TimedStream {
    stream: Object,
    start: Object,
    end: Object,
}

pub(crate) struct Cuda {
    driver: &'static Driver,
    device: Handle,
    context: Object,
    lowering: Option<bbprof_lower::Options>,
    offset: [usize; 3],
    arguments: Vec<Resident>,
    allocations: Vec<Address>,
    modules: Vec<Object>,
    kernels: Vec<Loaded>,
    streams: Vec<TimedStream>,
}

/// Keeps a stream busy while a launch and its events are queued behind, so that the time between
/// the events is the kernel's alone.
extern "C" fn hold(_: *mut c_void) {
    std::thread::sleep(Duration::from_micros(200));
}

impl Cuda {
    pub(crate) fn open(
        device: Handle,
        target: &Target,
        arguments: &[Argument],
    ) -> Result<Self, Error> {
        let driver = Driver::get().map_err(|code| Error::Driver {
            action: "open the device".into(),
            code,
            help: None,
        })?;
        let mut session = Self {
            driver,
            device,
            context: ptr::null_mut(),
            lowering: target.lowering(),
            offset: [0; 3],
            arguments: Vec::new(),
            allocations: Vec::new(),
            modules: Vec::new(),
            kernels: Vec::new(),
            streams: Vec::new(),
        };
        // SAFETY: it writes one handle. The context is never released, since making one is slow.
        let status = unsafe { (driver.retain_context)(&mut session.context, device) };
        session.check(status, "open the device")?;
        session.enter()?;
        for argument in arguments {
            let resident = match argument {
                Argument::Value(bytes) => Resident::Value(bytes.clone()),
                Argument::Local(bytes) => Resident::Local(*bytes),
                Argument::Buffer(bytes) => Resident::Buffer(session.upload(bytes)?, bytes.len()),
            };
            session.arguments.push(resident);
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

    /// A new buffer that holds `bytes`, or null if there are none.
    fn upload(&mut self, bytes: &[u8]) -> Result<Address, Error> {
        let (mut address, size) = (0, bytes.len());
        if size > 0 {
            let action = format!("allocate {size} bytes");
            // SAFETY: it writes one address.
            self.check(unsafe { (self.driver.allocate)(&mut address, size) }, &action)?;
            self.allocations.push(address);
            // SAFETY: both sides have `size` bytes, and the driver has read them when it returns.
            self.check(unsafe { (self.driver.upload)(address, bytes.as_ptr(), size) }, &action)?;
        }
        Ok(address)
    }

    fn download(&self, buffer: Option<(Address, usize)>) -> Result<Vec<u8>, Error> {
        let Some((address, size)) = buffer else { return Ok(Vec::new()) };
        self.enter()?;
        let mut bytes = vec![0; size];
        // SAFETY: both sides have `size` bytes, and the copy blocks.
        let status = unsafe { (self.driver.download)(bytes.as_mut_ptr(), address, size) };
        self.check(status, "read a buffer back").map(|()| bytes)
    }

    /// The address and size of a module's variable.
    fn variable(&self, module: Object, name: &str) -> Result<(Address, usize), Error> {
        let (mut address, mut size, text) = (0, 0, CString::new(name).unwrap_or_default());
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes two numbers.
        let status =
            unsafe { (self.driver.get_variable)(&mut address, &mut size, module, text.as_ptr()) };
        self.check(status, &format!("find {name}")).map(|()| (address, size))
    }

    /// The bytes of each parameter, and of dynamic shared memory. In a kernel that was lowered,
    /// local memory is a parameter too: its offset.
    fn parameters(&self, is_lowered: bool) -> (Vec<Vec<u8>>, usize) {
        let (mut parameters, mut shared) = (Vec::new(), 0usize);
        for argument in &self.arguments {
            match argument {
                Resident::Value(bytes) => parameters.push(bytes.clone()),
                Resident::Buffer(address, _) => parameters.push(address.to_ne_bytes().into()),
                Resident::Local(bytes) if is_lowered => {
                    let offset = shared.checked_next_multiple_of(LOCAL_ALIGNMENT).unwrap_or(shared);
                    parameters.push((offset as u32).to_ne_bytes().into());
                    shared = offset.saturating_add(*bytes);
                }
                Resident::Local(bytes) => shared = shared.saturating_add(*bytes),
            }
        }
        (parameters, shared)
    }

    /// Tells a lowered kernel what a CUDA launch cannot.
    fn announce(&self, loaded: &Loaded, grid: &Grid) -> Result<(), Error> {
        let Some(address) = loaded.range else { return Ok(()) };
        let [x, y, z] = self.offset;
        let words = [x, y, z, grid.global.len()].map(|word| word as u64);
        // SAFETY: the variable is as large as `words`, and the driver has read them on return.
        let status =
            unsafe { (self.driver.upload)(address, words.as_ptr().cast(), size_of_val(&words)) };
        self.check(status, "run the kernel")
    }

    fn function_attribute(&self, function: Object, attribute: c_int) -> u32 {
        let mut value = 0;
        // SAFETY: the function's module is loaded, and the call writes one number.
        unsafe { (self.driver.function_attribute)(&mut value, attribute, function) };
        value as u32
    }

    fn add_stream(&mut self) -> Result<(), Error> {
        let null = ptr::null_mut();
        let mut timed = TimedStream { stream: null, start: null, end: null };
        // SAFETY: each call writes one handle. Such a stream waits for the uploads.
        let statuses = unsafe {
            [
                (self.driver.create_stream)(&mut timed.stream, 0),
                (self.driver.create_event)(&mut timed.start, 0),
                (self.driver.create_event)(&mut timed.end, 0),
            ]
        };
        statuses.into_iter().try_for_each(|status| self.check(status, "make a stream"))?;
        self.streams.push(timed);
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
        constants: &[Specialisation],
    ) -> Result<KernelHandle, Error> {
        self.enter()?;
        if module.needs_more_stack() {
            // SAFETY: it takes plain numbers, and acts on the current context.
            let status = unsafe { (self.driver.set_limit)(STACK_SIZE, DEEP_STACK_BYTES) };
            self.check(status, "enlarge the stack")?;
        }
        let lowering = self.lowering.clone().filter(|_| module.ir == Ir::Spirv);
        let lowered =
            lowering.map(|options| lower(module, options, name, constants)).transpose()?;
        let (built, entry) = match &lowered {
            Some(own) => (self.driver.load(own.ptx.as_bytes(), own.enqueues)?, entry_name(name)),
            None => (self.driver.load(&module.code, false)?, name.into()),
        };
        self.modules.push(built);
        let (action, entry) = (format!("load {name:?}"), CString::new(entry).unwrap_or_default());
        let (parameters, shared_bytes) = self.parameters(lowered.is_some());
        let range =
            lowered.as_ref().and_then(|_| Some(self.variable(built, RANGE_VARIABLE).ok()?.0));
        let mut loaded =
            Loaded { function: ptr::null_mut(), parameters, shared_bytes, range, counters: None };
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes one handle.
        let status =
            unsafe { (self.driver.get_function)(&mut loaded.function, built, entry.as_ptr()) };
        self.check(status, &action)?;
        match module.map.as_ref().map(|map| (&map.delivery, map.counter_bytes as usize)) {
            None => {}
            Some((Delivery::Variable { name }, _)) => {
                loaded.counters = Some(self.variable(built, name)?);
            }
            Some((Delivery::Argument { .. }, size)) if lowered.is_some() => {
                let address = self.upload(&vec![0; size])?;
                loaded.parameters.push(address.to_ne_bytes().into());
                loaded.counters = Some((address, size));
            }
            Some((Delivery::Argument { .. }, _)) => {
                let help = Some("instrument it for this device".into());
                return Err(Error::Driver {
                    action,
                    code: "it was instrumented for OpenCL".into(),
                    help,
                });
            }
        }
        let shared = shared_bytes.try_into().unwrap_or(c_int::MAX);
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
        self.enter()?;
        while self.streams.len() < kernels.len() {
            self.add_stream()?;
        }
        let (driver, null) = (self.driver, ptr::null_mut());
        for (kernel, timed) in kernels.iter().zip(&self.streams) {
            let Some(loaded) = self.kernels.get(kernel.0) else {
                return self.check(INVALID_VALUE, "find the kernel").map(|()| Duration::ZERO);
            };
            self.announce(loaded, grid)?;
            let (function, shared) = (loaded.function, loaded.shared_bytes as u32);
            let mut parameters: Vec<*mut c_void> =
                loaded.parameters.iter().map(|p| p.as_ptr().cast_mut().cast()).collect();
            let [[x, y, z], [bx, by, bz]] = self.shape(function, grid)?;
            let (stream, parameters) = (timed.stream, parameters.as_mut_ptr());
            // SAFETY: the handles are alive or null, and the driver copies one value for each
            // parameter of the kernel, which the arguments of a session must fit.
            let status = unsafe {
                (driver.call_host)(stream, hold, null);
                (driver.record_event)(timed.start, stream);
                let status = match mode {
                    LaunchMode::Plain => (driver.launch)(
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
                    LaunchMode::Cooperative => (driver.launch_cooperatively)(
                        function, x, y, z, bx, by, bz, shared, stream, parameters,
                    ),
                };
                (driver.record_event)(timed.end, stream);
                status
            };
            self.refused(function, status)?;
        }
        let mut longest = 0f32;
        for timed in &self.streams[..kernels.len()] {
            let mut milliseconds = 0.0;
            // SAFETY: the events were recorded above, and the second call writes one number.
            unsafe {
                self.check((driver.wait_for_event)(timed.end), "run the kernel")?;
                self.check(
                    (driver.elapsed)(&mut milliseconds, timed.start, timed.end),
                    "time the kernel",
                )?;
            }
            longest = longest.max(milliseconds);
        }
        // This also shows what the kernels printed.
        // SAFETY: it takes no pointer.
        self.check(unsafe { (driver.synchronise)() }, "run the kernel")?;
        Ok(Duration::from_nanos((f64::from(longest) * 1e6) as u64))
    }

    fn registers(&self, kernel: KernelHandle) -> Option<u32> {
        Some(self.function_attribute(self.kernels.get(kernel.0)?.function, REGISTERS))
    }

    fn read_argument(&mut self, index: usize) -> Result<Vec<u8>, Error> {
        match self.arguments.get(index) {
            Some(&Resident::Buffer(address, size @ 1..)) => self.download(Some((address, size))),
            _ => Ok(Vec::new()),
        }
    }

    fn read_counters(&mut self, kernel: KernelHandle) -> Result<Vec<u8>, Error> {
        self.download(self.kernels.get(kernel.0).and_then(|loaded| loaded.counters))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let (driver, _) = (self.driver, self.enter());
        // SAFETY: each handle is our own, and is released once.
        unsafe {
            for timed in &self.streams {
                (driver.destroy_event)(timed.start);
                (driver.destroy_event)(timed.end);
                (driver.destroy_stream)(timed.stream);
            }
            for &module in &self.modules {
                (driver.unload_module)(module);
            }
            for &address in &self.allocations {
                (driver.free)(address);
            }
        }
    }
}
