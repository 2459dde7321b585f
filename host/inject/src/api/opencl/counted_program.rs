//! Programs with counters, built beside the application's own when those are first launched.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_driver::opencl::{Form, Query};
use bbprof_protocol::{
    self as protocol, BuildInput, Load, Prepared, Reason, Reply, Request, SkipCode, WhichPlacement,
};
use rustc_hash::FxHashMap;

use super::devices::{self, any_of, extension};
use super::driver::*;
use super::probe;
use crate::core::in_flight::{self, Activity};
use crate::core::{PerProcess, client, lock};

/// The reason to skip a kernel that the counted program does not have as the original does.
pub(super) fn mismatch() -> Reason {
    SkipCode::RebuildFailed.because(
        "its source gives other kernels or arguments under clang than under the driver's \
         compiler",
    )
}

/// Whether counters may take local memory, where they are summed fastest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LocalMemory {
    Allowed,
    Avoided,
}

type Slot = Arc<OnceLock<Result<Arc<CountedProgram>, Reason>>>;

/// One build of one of the application's programs, for one device or for parts of one.
pub(super) struct Build {
    original: Program,
    /// Asked for early: Intel's runtime answers nothing of a program that only its kernels hold.
    context: Option<Context>,
    devices: Vec<Device>,
    options: String,
    pub(super) input: Result<BuildInput, Reason>,
    counted: Mutex<FxHashMap<(LocalMemory, WhichPlacement), Slot>>,
}

/// The same program with counters, built for the same devices.
pub(super) struct CountedProgram {
    pub(super) handle: Program,
    pub(super) context: Context,
    /// The first of them.
    pub(super) device: Device,
    pub(super) form: Form,
    /// Without its code.
    pub(super) facts: Prepared,
    pub(super) launches: AtomicUsize,
    /// What it adds to the context's reference count. Drivers differ.
    references: u32,
}

static CONTEXT_REFERENCES: PerProcess<Mutex<FxHashMap<Context, u32>>> = PerProcess::new();

/// How much of the reference count of `context` is for counted programs.
pub(super) fn references_to(context: Context) -> u32 {
    lock(CONTEXT_REFERENCES.get()).get(&context).copied().unwrap_or(0)
}

impl Build {
    pub(super) fn new(
        original: Program,
        devices: Vec<Device>,
        options: &str,
        input: Result<BuildInput, Reason>,
    ) -> Self {
        let context = original.get(PROGRAM_CONTEXT);
        Self {
            original,
            context,
            devices,
            options: options.into(),
            input,
            counted: Mutex::default(),
        }
    }

    /// The counted program, or the reason to skip all kernels of the program.
    pub(super) fn counted(
        &self,
        local_memory: LocalMemory,
        placement: WhichPlacement,
    ) -> Result<Arc<CountedProgram>, Reason> {
        let slot = lock(&self.counted).entry((local_memory, placement)).or_default().clone();
        slot.get_or_init(|| self.make(local_memory, placement).map(Arc::new)).clone()
    }

    fn make(
        &self,
        local_memory: LocalMemory,
        placement: WhichPlacement,
    ) -> Result<CountedProgram, Reason> {
        const NOT_BUILT_OR_FAILED: [Status; 2] = [-1, -2];
        let device = self.devices[0];
        let status = (self.original, device).get(PROGRAM_BUILD_STATUS);
        if status.is_some_and(|status| NOT_BUILT_OR_FAILED.contains(&status)) {
            return Err(SkipCode::Unseen.because("its program is not built for its device"));
        }
        let names = self.original.text(PROGRAM_KERNEL_NAMES);
        if !names.is_empty() || client::settings().time_only {
            client::wants(names.split(';').map(Into::into).collect())?;
        }
        let form = devices::form(device)?;
        let input = match form {
            Form::Spirv => self.input.clone()?,
            // Provided IL is counted as SPIR-V, and lowered afterwards.
            Form::Ptx if matches!(self.input, Ok(BuildInput::Module { .. })) => {
                self.input.clone()?
            }
            Form::Ptx => {
                let code = self
                    .binary(device)
                    .ok_or_else(|| SkipCode::NoPtx.because("the driver gave no PTX for it"))?;
                let text = match &self.input {
                    Ok(BuildInput::Source(source)) => source.text.clone(),
                    _ => Vec::new(),
                };
                BuildInput::Compiled { code, text, options: self.options.clone() }
            }
        };
        let context =
            self.context.ok_or_else(|| SkipCode::Internal.because("its program has no context"))?;
        let prepare = |local_memory| {
            let mut described = device.describe();
            if local_memory == LocalMemory::Avoided {
                described.local_bytes = 0;
            }
            let (input, described) = (input.clone(), protocol::Device::OpenCl(described));
            let request =
                Request::Prepare { input, device: described, placement, configuration: Vec::new() };
            match probe::ask(&request, context, device)? {
                Reply::Prepared(prepared) => Ok(prepared),
                _ => Err(SkipCode::Internal.because("bbprof gave no module for it")),
            }
        };
        let mut facts = prepare(local_memory)?;
        // Variables tie all launches to one program, so there is no falling back to one without
        // local memory.
        if facts.has_variables && local_memory == LocalMemory::Allowed && form == Form::Spirv {
            facts = prepare(LocalMemory::Avoided)?;
        }
        // For the same reason, one kernel that does not fit keeps the others from being counted.
        let fits = |name| self.arguments_of(name).is_none_or(|count| has(&facts, name, count));
        if facts.has_variables && !names.split(';').all(fits) {
            return Err(mismatch());
        }
        let _marks =
            (in_flight::Slot::of(Activity::Build(facts.module)).mark(), client::compiling());
        let count = || context.get::<u32>(CONTEXT_REFERENCE_COUNT).unwrap_or(0);
        let (code, before) = (std::mem::take(&mut facts.code), count());
        let program = create(context, device, form, code)?;
        let references = count().saturating_sub(before).min(1);
        *lock(CONTEXT_REFERENCES.get()).entry(context).or_default() += references;
        let launches = AtomicUsize::new(0);
        let mut counted =
            CountedProgram { handle: program, context, device, form, facts, launches, references };
        counted.build(&self.devices)?;
        Ok(counted)
    }

    /// How many arguments the original kernel `name` takes.
    fn arguments_of(&self, name: &str) -> Option<u32> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name is a C string, and the kernel is ours to release.
        unsafe {
            let kernel = clCreateKernel(self.original, name.as_ptr(), null_mut());
            let count = (kernel.0 != 0).then(|| kernel.get(KERNEL_NUM_ARGS))?;
            clReleaseKernel(kernel);
            count
        }
    }

    fn binary(&self, device: Device) -> Option<Vec<u8>> {
        let at = self.original.list::<Device>(PROGRAM_DEVICES).iter().position(|&d| d == device)?;
        let sizes = self.original.list::<usize>(PROGRAM_BINARY_SIZES);
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let mut starts: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let (size, out) = (size_of_val(&starts[..]), starts.as_mut_ptr().cast());
        // SAFETY: each buffer has the size that the driver asked for.
        let status =
            unsafe { clGetProgramInfo(self.original, PROGRAM_BINARIES, size, out, null_mut()) };
        binaries.into_iter().nth(at).filter(|binary| status == SUCCESS && !binary.is_empty())
    }
}

/// Whether a module has the kernel `name`, with so many arguments before that of the counters.
pub(super) fn has(facts: &Prepared, name: &str, arguments: u32) -> bool {
    facts.kernels.iter().any(|(own, count)| own == name && *count == arguments)
}

fn create(
    context: Context,
    device: Device,
    form: Form,
    mut code: Vec<u8>,
) -> Result<Program, Reason> {
    let mut status = INVALID_OPERATION;
    // SAFETY: each call gets the length of `code`, and one device.
    let program = unsafe {
        if form == Form::Ptx {
            code.push(0);
            let (size, start) = (code.len(), code.as_ptr());
            clCreateProgramWithBinary(context, 1, &device, &size, &start, null_mut(), &mut status)
        } else if device.text(DEVICE_VERSION).as_str() < "OpenCL 2.1" {
            real_from_il(context, code.as_mut_ptr().cast(), code.len(), &mut status)
        } else {
            clCreateProgramWithIL(context, code.as_mut_ptr().cast(), code.len(), &mut status)
        }
    };
    let refusal = || {
        SkipCode::DriverRefused
            .because(format!("the driver did not load it with counters (error {status})"))
    };
    (program.0 != 0).then_some(program).ok_or_else(refusal)
}

/// `clCreateProgramWithIL`, for a driver from before it was part of OpenCL.
///
/// # Safety
/// That of the function.
unsafe fn real_from_il(context: Context, code: Raw, size: usize, status: *mut Status) -> Program {
    type Create = unsafe extern "C" fn(Context, Raw, usize, *mut Status) -> Program;
    // SAFETY: that is the function's type.
    unsafe {
        let real =
            any_of(context).and_then(|on| extension::<Create>(on, c"clCreateProgramWithILKHR"));
        real.map_or(Missing::MISSING, |real| real(context, code, size, status))
    }
}

impl CountedProgram {
    fn build(&mut self, devices: &[Device]) -> Result<(), Reason> {
        let Load { options, link_options, constants } = self.facts.load.clone();
        for (id, value) in &constants {
            let start = value.as_ptr().cast_mut().cast();
            // SAFETY: the size is that of the value, which is only read.
            match unsafe {
                clSetProgramSpecializationConstant(self.handle, *id, value.len(), start)
            } {
                SUCCESS => {}
                status => {
                    return Err(SkipCode::DriverRefused.because(format!(
                        "the driver refused its constant {id} (error {status})"
                    )));
                }
            }
        }
        let [options, link_options] = [Some(options), link_options]
            .map(|options| options.map(|options| CString::new(options.trim()).unwrap_or_default()));
        let options =
            options.as_ref().filter(|all| !all.is_empty()).map_or(null(), |all| all.as_ptr());
        let (count, on, none) = (devices.len() as u32, devices.as_ptr(), null_mut());
        // SAFETY: there are so many devices, and all options are null or a C string.
        let status = unsafe {
            match link_options {
                None => clBuildProgram(self.handle, count, on, options, none, none),
                Some(of_link) => {
                    match clCompileProgram(
                        self.handle,
                        count,
                        on,
                        options,
                        0,
                        null(),
                        null(),
                        none,
                        none,
                    ) {
                        SUCCESS => self.link(devices, &of_link),
                        status => status,
                    }
                }
            }
        };
        match status {
            SUCCESS => Ok(()),
            status => {
                let log = (self.handle, self.device).text(PROGRAM_BUILD_LOG);
                let lines = log.lines().filter(|line| !line.starts_with("remark:"));
                let gist = Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" ");
                Err(SkipCode::DriverRefused.because(format!(
                    "the driver did not build it with counters (error {status}): {gist:.300}"
                )))
            }
        }
    }

    /// Puts the linked program in place of the compiled one.
    fn link(&mut self, devices: &[Device], options: &CStr) -> Status {
        let (mut status, options, none) = (INVALID_OPERATION, options.as_ptr(), null_mut());
        let (Self { context, handle, .. }, count) = (self, devices.len() as u32);
        // SAFETY: there are so many devices and one part, which is ours to release.
        unsafe {
            let linked = clLinkProgram(
                *context,
                count,
                devices.as_ptr(),
                options,
                1,
                handle,
                none,
                none,
                &mut status,
            );
            if linked.0 != 0 {
                clReleaseProgram(std::mem::replace(handle, linked));
            }
        }
        status
    }
}

impl Drop for CountedProgram {
    fn drop(&mut self) {
        let mut contexts = lock(CONTEXT_REFERENCES.get());
        contexts.entry(self.context).and_modify(|count| *count -= self.references);
        contexts.retain(|_, count| *count > 0);
        drop(contexts);
        // SAFETY: this is our one reference.
        unsafe { clReleaseProgram(self.handle) };
    }
}
