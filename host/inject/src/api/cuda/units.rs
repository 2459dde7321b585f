//! The modules and libraries that the application has loaded, and the functions it got from them.

use std::ffi::{CString, c_char, c_int};
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_driver::cuda::{self, Handle, Status, out};
use bbprof_protocol::{Reason, SkipCode};
use rustc_hash::FxHashMap;

use super::counted_module::{CountedModule, Kind, fault};
use super::driver::{CUDA, Scope};
use super::image::Image;
use super::sampling::Sampling;
use crate::api::offload;
use crate::core::report::Kernel;
use crate::core::{PerProcess, guard, lock};

const UNSEEN: &str =
    "its module was loaded by a private call into the driver, which bbprof cannot see";
const NO_PTX: &str = "the object that defines it has no PTX; keep that with `-gencode \
    arch=compute_XX,code=compute_XX`";

/// A module or a library.
struct Unit {
    original: Handle,
    kind: Kind,
    image: Mutex<Option<Image>>,
    /// Decided once, before any address in it is handed out.
    counted: OnceLock<Result<Arc<CountedModule>, Reason>>,
}

/// What a `CUfunction` or a `CUkernel` stands for.
pub(super) struct Function {
    pub(super) kernel: Arc<Kernel>,
    /// The counted module that it runs in, and so whose counters it can change.
    pub(super) counted: Option<Arc<CountedModule>>,
    /// The registers of the original, if this is not it.
    pub(super) registers: Option<c_int>,
    pub(super) sampling: Mutex<Sampling>,
    /// The original handle of its unit.
    unit: Handle,
}

#[derive(Default)]
struct Handles {
    /// By the original's handle, the counted module's, and those of a library's modules.
    units: FxHashMap<Handle, Arc<Unit>>,
    functions: FxHashMap<Handle, Arc<Function>>,
}

static HANDLES: PerProcess<Mutex<Handles>> = PerProcess::new();

fn find(code: Handle) -> Option<Arc<Unit>> {
    lock(HANDLES.get()).units.get(&code).cloned()
}

impl Unit {
    fn counted(self: &Arc<Self>) -> &Result<Arc<CountedModule>, Reason> {
        self.counted.get_or_init(|| {
            let context =
                if let Kind::Module(context) = self.kind { context } else { Handle::NULL };
            let (_scope, image) = (Scope::enter(context), lock(&self.image).take());
            // After a panic the original is used, and so it must be from then on.
            let built = image
                .and_then(|image| guard(|| CountedModule::build(self.original, self.kind, &image)));
            let counted = built.unwrap_or_else(|| Err(fault()))?;
            lock(HANDLES.get()).units.insert(counted.handle, self.clone());
            Ok(Arc::new(counted))
        })
    }

    fn built(&self) -> Option<&Arc<CountedModule>> {
        self.counted.get()?.as_ref().ok()
    }
}

/// Notes a load that has succeeded. Nothing more is done for a module that is never used.
pub(super) fn loaded(original: Handle, kind: Kind, image: Image) {
    let unit = Unit { original, kind, image: Some(image).into(), counted: OnceLock::new() };
    lock(HANDLES.get()).units.insert(original, Arc::new(unit));
}

/// What the driver is to be given in place of the application's `code`.
pub(super) fn substitute(code: Handle) -> Handle {
    let counted =
        || Some(find(code).filter(|unit| unit.original == code)?.counted().as_ref().ok()?.handle);
    guard(counted).flatten().unwrap_or(code)
}

/// The same, for a call that asks `code` for the kernel `name`.
///
/// # Safety
/// `name` is null or a C string.
pub(super) unsafe fn substitute_for(code: Handle, name: *const c_char) -> Handle {
    let counted = substitute(code);
    // SAFETY: by the caller.
    let original = guard(|| original_if_excluded(counted, &unsafe { cuda::text(name) }?));
    original.flatten().unwrap_or(counted)
}

/// The original of the counted module or library `code`, if it must give the kernel `name`.
fn original_if_excluded(code: Handle, name: &str) -> Option<Handle> {
    let unit = find(code)?;
    let counted = unit.built().filter(|counted| counted.excluded.contains_key(name))?;
    if code == counted.handle {
        return Some(unit.original);
    }
    // SAFETY: `code` is how the current context holds a library, whose original is still loaded.
    let module = out(|module| unsafe { CUDA.cuLibraryGetModule(module, unit.original) }).ok()?;
    alias(module, unit.original);
    Some(module)
}

/// Puts the originals of excluded kernels among the `functions` that `code` has enumerated.
pub(super) fn exclude_among(functions: &mut [Handle], code: Handle, are_kernels: bool) {
    let code = substitute(code);
    if find(code).is_none_or(|unit| unit.built().is_none_or(|built| built.excluded.is_empty())) {
        return;
    }
    // SAFETY: each call takes the kind of handle that the driver has just given, or writes its result.
    let count = out(|count| unsafe {
        match are_kernels {
            true => CUDA.cuLibraryGetKernelCount(count, code),
            false => CUDA.cuModuleGetFunctionCount(count, code),
        }
    });
    for handle in functions.iter_mut().take(count.unwrap_or(0) as usize) {
        let described = function(*handle);
        let Some(original) = original_if_excluded(code, &described.kernel.name) else { continue };
        let name = CString::new(described.kernel.name.as_str()).unwrap_or_default();
        // SAFETY: the original is of the same kind as `code`.
        let found = out(|found| unsafe {
            match are_kernels {
                true => CUDA.cuLibraryGetKernel(found, original, name.as_ptr()),
                false => CUDA.cuModuleGetFunction(found, original, name.as_ptr()),
            }
        });
        *handle = found.unwrap_or(*handle);
        lock(HANDLES.get()).functions.insert(*handle, described);
    }
}

/// Notes that `module` is how one context holds `library`.
pub(super) fn alias(module: Handle, library: Handle) {
    let mut known = lock(HANDLES.get());
    let unit = known.units.get(&library).cloned();
    known.units.extend(unit.map(|unit| (module, unit)));
}

fn describe(code: Handle, name: String) -> Arc<Function> {
    let unit = find(code);
    let counted = unit.as_ref().and_then(|unit| unit.built().cloned());
    let exclusion = counted.as_ref().and_then(|counted| counted.excluded.get(&name).cloned());
    let counted = counted.filter(|_| exclusion.is_none());
    let found = counted.as_ref().and_then(|counted| counted.kernels.get(&name).copied());
    let kernel = match (found, unit.as_ref().and_then(|unit| unit.counted.get())) {
        (Some((module, _)), _) => Kernel::counted(&name, module),
        (None, Some(Ok(_))) => {
            Kernel::skipped(&name, &exclusion.unwrap_or_else(|| SkipCode::NoPtx.because(NO_PTX)))
        }
        (None, Some(Err(reason))) => Kernel::skipped(&name, reason),
        (None, None) => Kernel::skipped(&name, &SkipCode::Unseen.because(UNSEEN)),
    };
    let (registers, unit) =
        (found.map(|(_, n)| n), unit.map_or(Handle::NULL, |unit| unit.original));
    Arc::new(Function { kernel, counted, registers, sampling: Mutex::default(), unit })
}

/// Notes that the application got `function` from `code`.
///
/// # Safety
/// `name` is a C string.
pub(super) unsafe fn handed_out(function: Handle, code: Handle, name: *const c_char) {
    // SAFETY: by the caller.
    let described = describe(code, unsafe { cuda::text(name) }.unwrap_or_default());
    lock(HANDLES.get()).functions.insert(function, described);
}

/// Notes that `function` is how one context holds `kernel`.
pub(super) fn same_function(function: Handle, kernel: Handle) {
    let described = self::function(kernel);
    lock(HANDLES.get()).functions.insert(function, described);
}

pub(super) fn known_function(handle: Handle) -> Option<Arc<Function>> {
    lock(HANDLES.get()).functions.get(&handle).cloned()
}

/// The original of the kernel of an OpenACC region, whose occupancy libgomp sizes launches by. A
/// CUDA kernel is left out: it may be launched cooperatively, and so needs its true occupancy.
pub(super) fn original_of_region(handle: Handle) -> Option<Handle> {
    let function = known_function(handle).filter(|known| offload::is_region(&known.kernel.name))?;
    let name = CString::new(function.kernel.name.as_str()).ok()?;
    // SAFETY: libgomp loads modules, and the original stays loaded as long as its counted module.
    out(|found| unsafe { CUDA.cuModuleGetFunction(found, function.unit, name.as_ptr()) }).ok()
}

/// What `handle` stands for. One that came from an enumeration is looked up in the driver.
pub(super) fn function(handle: Handle) -> Arc<Function> {
    known_function(handle).unwrap_or_else(|| {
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
        lock(HANDLES.get()).functions.insert(handle, described.clone());
        described
    })
}

/// Every counted module that can run in `context`.
pub(super) fn counted_modules(context: Handle) -> Vec<Arc<CountedModule>> {
    let known = lock(HANDLES.get());
    let once_each = known.units.iter().filter(|&(&handle, unit)| handle == unit.original);
    let counted_modules = once_each.filter_map(|(_, unit)| unit.built().cloned());
    counted_modules
        .filter(|counted| [Kind::Library, Kind::Module(context)].contains(&counted.kind))
        .collect()
}

fn forget(is_gone: impl Fn(&Unit) -> bool) {
    let Handles { units, functions } = &mut *lock(HANDLES.get());
    functions.retain(|_, function| units.get(&function.unit).is_some_and(|unit| !is_gone(unit)));
    units.retain(|_, unit| !is_gone(unit));
}

/// Reads the last counts of `code` and unloads its counted module, and then has `real` unload the
/// original.
pub(super) fn unload(
    code: Handle,
    read_last_counts: fn(&Arc<CountedModule>),
    real: impl FnOnce(Handle) -> Status,
) -> Status {
    let is_whole =
        |unit: &Arc<Unit>| unit.original == code || unit.built().is_some_and(|s| s.handle == code);
    let original = guard(|| {
        let unit = find(code).filter(is_whole)?;
        if unit.counted.get().is_none() {
            lock(HANDLES.get()).units.remove(&code);
            return None;
        }
        forget(|other| other.original == unit.original);
        if let Some(counted) = unit.built() {
            read_last_counts(counted);
            counted.kind.unload(counted.handle);
        }
        Some(unit.original)
    });
    real(original.flatten().unwrap_or(code))
}

/// Forgets the modules that went with `context`.
pub(super) fn context_ended(context: Handle) {
    forget(|unit| unit.kind == Kind::Module(context));
}
