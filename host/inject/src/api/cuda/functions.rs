//! The functions and kernels that the application has got from its modules and libraries.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bbprof_driver::cuda::{self, Handle, Status, out};
use bbprof_protocol::{Outcome, SkipCode};
use rustc_hash::FxHashMap;

use super::counted_module::{CountedModule, Kind};
use super::driver::{self, CUDA};
use super::sampling::Sampling;
use super::tensor_maps::TensorMaps;
use super::units;
use crate::api::offload;
use crate::core::totals::Kernel;
use crate::core::{PerProcess, guard, lock, report};

const UNSEEN: &str =
    "its module was loaded by a private call into the driver, which bbprof cannot see";
const NO_PTX: &str = "the object that defines it has no PTX; keep that with `-gencode \
    arch=compute_XX,code=compute_XX`";

/// What a `CUfunction` or a `CUkernel` stands for.
pub(super) struct Function {
    pub(super) kernel: Arc<Kernel>,
    /// The counted module that it runs in, and so whose counters it can change.
    pub(super) counted: Option<Arc<CountedModule>>,
    /// The registers of the original, if this is not it.
    pub(super) registers: Option<c_int>,
    pub(super) sampling: Mutex<Sampling>,
    pub(super) tensor_maps: TensorMaps,
    /// The original handle of its module or library.
    pub(super) unit: Handle,
    /// One more than the most dynamic shared memory that its resources were reported with.
    reported_bytes: AtomicU64,
}

impl Function {
    pub(super) fn can_trace(&self) -> bool {
        self.counted.iter().flat_map(|counted| &counted.variables).any(|one| one.trace.is_some())
    }

    /// Reports what the original takes, if that is news. The driver has accepted `handle` for it.
    pub(super) fn note_resources(&self, handle: Handle, shared_bytes: u32) {
        if self.reported_bytes.fetch_max(u64::from(shared_bytes) + 1, Relaxed) > shared_bytes.into()
        {
            return;
        }
        let (device, Kernel { name, configuration, .. }) =
            (driver::current_device(), &*self.kernel);
        let attribute = |which| match &self.counted {
            Some(counted) => counted.kind.attribute(self.unit, name, which, device),
            // SAFETY: each call refuses the kind of handle that it is not for.
            None => unsafe {
                out(|value| CUDA.cuFuncGetAttribute(value, which, handle)).or_else(|_| {
                    out(|value| CUDA.cuKernelGetAttribute(value, which, handle, device))
                })
            },
        };
        if let Ok(usage) = CUDA.usage(device, attribute, shared_bytes.into()) {
            report::resources(name, configuration, usage);
        }
    }
}

static FUNCTIONS: PerProcess<Mutex<FxHashMap<Handle, Arc<Function>>>> = PerProcess::new();

/// What the driver is to be given in place of `code`, in a call that asks it for the kernel `name`.
///
/// # Safety
/// `name` is null or a C string.
pub(super) unsafe fn source_of(code: Handle, name: *const c_char) -> Handle {
    let counted = units::substitute(code);
    let original = guard(|| {
        // SAFETY: by the caller.
        let (unit, name) = (units::find(code)?, unsafe { cuda::text(name) }?);
        unit.built()?.excluded.contains_key(&name).then(|| units::original(code))
    });
    original.flatten().unwrap_or(counted)
}

/// Replaces the `originals` that `code` has enumerated with what it would give for their names.
pub(super) fn substitute_among(originals: &mut [Handle], code: Handle, are_kernels: bool) {
    let whole = units::original(code);
    // SAFETY: each call takes the kind of handle that the driver has just given, or writes its result.
    unsafe {
        let count = out(|count| match are_kernels {
            true => CUDA.cuLibraryGetKernelCount(count, whole),
            false => CUDA.cuModuleGetFunctionCount(count, whole),
        });
        for handle in originals.iter_mut().take(count.unwrap_or(0) as usize) {
            let Ok(name) = out(|name| match are_kernels {
                true => CUDA.cuKernelGetName(name, *handle),
                false => CUDA.cuFuncGetName(name, *handle),
            }) else {
                continue;
            };
            let source = source_of(code, name);
            if source != whole {
                *handle = named(source, CStr::from_ptr(name), are_kernels).unwrap_or(*handle);
            }
            handed_out(*handle, code, name);
        }
    }
}

pub(super) fn named(code: Handle, name: &CStr, is_library: bool) -> Result<Handle, Status> {
    // SAFETY: `code` is loaded, and of that kind.
    out(|found| unsafe {
        match is_library {
            true => CUDA.cuLibraryGetKernel(found, code, name.as_ptr()),
            false => CUDA.cuModuleGetFunction(found, code, name.as_ptr()),
        }
    })
}

fn describe(code: Handle, name: String) -> Arc<Function> {
    let unit = units::find(code);
    let counted = unit.as_ref().and_then(|unit| unit.built().cloned());
    let exclusion = counted.as_ref().and_then(|counted| counted.excluded.get(&name).cloned());
    let counted = counted.filter(|_| exclusion.is_none());
    let found = counted.as_ref().and_then(|counted| counted.kernels.get(&name).copied());
    let outcome = match (found, unit.as_ref().and_then(|unit| unit.counted.get())) {
        (Some((module, _)), _) => Outcome::Counted(module),
        (None, Some(Ok(_))) => {
            Outcome::Skipped(exclusion.unwrap_or_else(|| SkipCode::NoPtx.because(NO_PTX)))
        }
        (None, Some(Err(reason))) => Outcome::Skipped(reason.clone()),
        (None, None) => Outcome::Skipped(SkipCode::Unseen.because(UNSEEN)),
    };
    let configuration = unit.as_ref().map(|unit| unit.configuration.clone());
    let kernel = Kernel::new(&name, configuration.unwrap_or_default(), outcome);
    let tensor_maps = match (&kernel.outcome, &counted) {
        (&Outcome::Counted(module), Some(counted)) => {
            TensorMaps::of(module, &name, &counted.tensor_maps)
        }
        _ => TensorMaps::default(),
    };
    let (registers, unit) =
        (found.map(|(_, n)| n), unit.map_or(Handle::NULL, |unit| unit.original));
    Arc::new(Function {
        kernel,
        counted,
        registers,
        sampling: Mutex::default(),
        tensor_maps,
        unit,
        reported_bytes: AtomicU64::new(0),
    })
}

/// Notes that the application got `function` from `code`.
///
/// # Safety
/// `name` is a C string.
pub(super) unsafe fn handed_out(function: Handle, code: Handle, name: *const c_char) {
    // SAFETY: by the caller.
    let described = describe(code, unsafe { cuda::text(name) }.unwrap_or_default());
    lock(FUNCTIONS.get()).insert(function, described);
}

/// Notes that `function` is how one context holds `kernel`.
pub(super) fn same(function: Handle, kernel: Handle) {
    let described = get(kernel);
    lock(FUNCTIONS.get()).insert(function, described);
}

pub(super) fn known(handle: Handle) -> Option<Arc<Function>> {
    lock(FUNCTIONS.get()).get(&handle).cloned()
}

/// What `handle` stands for. One that came from a private call is looked up in the driver.
pub(super) fn get(handle: Handle) -> Arc<Function> {
    known(handle).unwrap_or_else(|| {
        // SAFETY: the application is passing the same handle, and these calls tell the two kinds
        // apart.
        let (name, code) = unsafe {
            match cuda::name(|name| CUDA.cuFuncGetName(name, handle)) {
                Some(name) => (Some(name), out(|code| CUDA.cuFuncGetModule(code, handle))),
                None => (
                    cuda::name(|name| CUDA.cuKernelGetName(name, handle)),
                    out(|code| CUDA.cuKernelGetLibrary(code, handle)),
                ),
            }
        };
        let described =
            describe(code.unwrap_or_default(), name.unwrap_or_else(|| "(unnamed)".into()));
        lock(FUNCTIONS.get()).insert(handle, described.clone());
        described
    })
}

/// The module that the application holds for the one that the driver has `found` for `function`.
pub(super) fn held_module(function: Handle, found: Handle) -> Handle {
    let function = get(function);
    let Some(unit) = units::find(function.unit) else { return found };
    match (unit.kind, unit.built()) {
        (Kind::Module(_), _) => unit.original,
        (Kind::Library, Some(counted)) if function.counted.is_none() => {
            units::module_of(counted.handle).unwrap_or(found)
        }
        (Kind::Library, _) => {
            units::alias(found, unit.original);
            found
        }
    }
}

/// The original of the kernel of an OpenACC region, whose occupancy libgomp sizes launches by. A
/// CUDA kernel is left out: it may be launched cooperatively, and so needs its true occupancy.
pub(super) fn original_of_region(handle: Handle) -> Option<Handle> {
    let function = known(handle).filter(|known| offload::is_region(&known.kernel.name))?;
    // libgomp loads modules, and the original stays loaded as long as its counted module.
    named(function.unit, &CString::new(function.kernel.name.as_str()).ok()?, false).ok()
}

/// Forgets the functions whose modules are gone, since the driver may use their handles again.
pub(super) fn forget_unloaded() {
    lock(FUNCTIONS.get()).retain(|_, function| units::find(function.unit).is_some());
}
