//! Programs with counters, built beside the application's own when those are first launched.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_protocol::{self as protocol, Load, Prepared, Recipe};
use rustc_hash::FxHashMap;

use super::api::*;
use super::devices::{self, Form};
use super::extensions;
use crate::client;
use crate::process::{PerProcess, lock};

pub(super) const MISMATCH: &str = "its source gives other kernels or arguments under clang than \
    under the driver's compiler, perhaps through a vendor's macro";

/// Whether counters may take local memory, where they are summed fastest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Diet {
    Full,
    Lean,
}

type Slot = Arc<OnceLock<Result<Arc<Shadow>, String>>>;

/// One build of one of the application's programs.
pub(super) struct Build {
    original: Program,
    /// Asked for early: Intel's runtime answers nothing of a program that only its kernels hold.
    context: Option<Context>,
    options: String,
    pub(super) recipe: Result<Recipe, String>,
    shadows: Mutex<FxHashMap<(Device, Diet), Slot>>,
}

pub(super) struct Shadow {
    pub(super) program: Program,
    pub(super) context: Context,
    pub(super) device: Device,
    pub(super) form: Form,
    /// Without its code.
    pub(super) facts: Prepared,
    pub(super) launches: AtomicUsize,
    /// What it adds to the context's reference count. Drivers differ.
    references: u32,
}

static CONTEXT_REFERENCES: PerProcess<Mutex<FxHashMap<Context, u32>>> = PerProcess::new();

/// How much of the reference count of `context` is for shadows.
pub(super) fn references_to(context: Context) -> u32 {
    lock(CONTEXT_REFERENCES.get()).get(&context).copied().unwrap_or(0)
}

impl Build {
    pub(super) fn new(original: Program, options: &str, recipe: Result<Recipe, String>) -> Self {
        let context = original.get(PROGRAM_CONTEXT);
        Self { original, context, options: options.into(), recipe, shadows: Mutex::default() }
    }

    /// The shadow for `device`, or the reason to skip all kernels of the program.
    pub(super) fn shadow(&self, device: Device, diet: Diet) -> Result<Arc<Shadow>, String> {
        let slot = lock(&self.shadows).entry((device, diet)).or_default().clone();
        slot.get_or_init(|| self.make(device, diet).map(Arc::new)).clone()
    }

    fn make(&self, device: Device, diet: Diet) -> Result<Shadow, String> {
        let names = self.original.text(PROGRAM_KERNEL_NAMES);
        if !names.is_empty() || client::settings().time_only {
            client::wants(names.split(';').map(Into::into).collect())?;
        }
        let form = devices::form(device)?;
        let recipe = match form {
            Form::Spirv => self.recipe.clone()?,
            // Provided IL is counted as SPIR-V, and lowered afterwards.
            Form::Ptx if matches!(self.recipe, Ok(Recipe::Module { .. })) => self.recipe.clone()?,
            Form::Ptx => {
                let code = self.binary(device).ok_or("the driver gave no PTX for it")?;
                let text = match &self.recipe {
                    Ok(Recipe::Source(source)) => source.text.clone(),
                    _ => Vec::new(),
                };
                Recipe::Compiled { code, text, options: self.options.clone() }
            }
        };
        let prepare = |diet| {
            let mut described = devices::describe(device);
            if diet == Diet::Lean {
                described.local_bytes = 0;
            }
            client::prepare(recipe.clone(), protocol::Device::OpenCl(described))
        };
        let mut facts = prepare(diet)?;
        // Variables tie all launches to one program, so there is no falling back to a leaner one.
        if facts.has_variables && diet == Diet::Full && form == Form::Spirv {
            facts = prepare(Diet::Lean)?;
        }
        // For the same reason, one kernel that does not fit keeps the others from being counted.
        let fits = |name| self.arguments_of(name).is_none_or(|count| has(&facts, name, count));
        if facts.has_variables && !names.split(';').all(fits) {
            return Err(MISMATCH.into());
        }
        let context = self.context.ok_or("its program has no context")?;
        let count = || context.get::<u32>(CONTEXT_REFERENCE_COUNT).unwrap_or(0);
        let (code, before) = (std::mem::take(&mut facts.code), count());
        let program = create(context, device, form, code)?;
        let references = count().saturating_sub(before).min(1);
        *lock(CONTEXT_REFERENCES.get()).entry(context).or_default() += references;
        let launches = AtomicUsize::new(0);
        let shadow = Shadow { program, context, device, form, facts, launches, references };
        shadow.build()?;
        Ok(shadow)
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
) -> Result<Program, String> {
    let mut status = INVALID_OPERATION;
    // SAFETY: each call gets the length of `code`, and one device.
    let program = unsafe {
        if form == Form::Ptx {
            code.push(0);
            let (size, start) = (code.len(), code.as_ptr());
            clCreateProgramWithBinary(context, 1, &device, &size, &start, null_mut(), &mut status)
        } else if device.text(DEVICE_VERSION).as_str() < "OpenCL 2.1" {
            extensions::real_from_il(context, code.as_mut_ptr().cast(), code.len(), &mut status)
        } else {
            clCreateProgramWithIL(context, code.as_mut_ptr().cast(), code.len(), &mut status)
        }
    };
    let refusal = || format!("the driver did not load it with counters (error {status})");
    (program.0 != 0).then_some(program).ok_or_else(refusal)
}

impl Shadow {
    /// How many launches share a counter buffer. A long queue that is cut short then keeps at least
    /// half of what ran, while a stream of tiny launches needs few buffers.
    pub(super) fn next_batch_size(&self) -> usize {
        self.launches.load(Ordering::Relaxed).clamp(1, super::batches::LARGEST)
    }

    fn build(&self) -> Result<(), String> {
        let Load { options, constants } = &self.facts.load;
        for (id, value) in constants {
            let start = value.as_ptr().cast_mut().cast();
            // SAFETY: the size is that of the value, which is only read.
            match unsafe {
                clSetProgramSpecializationConstant(self.program, *id, value.len(), start)
            } {
                SUCCESS => {}
                status => {
                    return Err(format!("the driver refused its constant {id} (error {status})"));
                }
            }
        }
        let options = CString::new(options.trim()).unwrap_or_default();
        let options = if options.is_empty() { null() } else { options.as_ptr() };
        // SAFETY: there is one device, and the options are null or a C string.
        match unsafe {
            clBuildProgram(self.program, 1, &self.device, options, null_mut(), null_mut())
        } {
            SUCCESS => Ok(()),
            status => {
                let log = (self.program, self.device).text(PROGRAM_BUILD_LOG);
                let gist = log.split_whitespace().collect::<Vec<_>>().join(" ");
                Err(format!(
                    "the driver did not build it with counters (error {status}): {gist:.300}"
                ))
            }
        }
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        let mut contexts = lock(CONTEXT_REFERENCES.get());
        contexts.entry(self.context).and_modify(|count| *count -= self.references);
        contexts.retain(|_, count| *count > 0);
        drop(contexts);
        // SAFETY: this is our one reference.
        unsafe { clReleaseProgram(self.program) };
    }
}
