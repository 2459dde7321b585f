//! The modules and libraries that the application has loaded, and the functions it got from them.

use std::ffi::{CString, c_char, c_int};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::context;
use super::driver::{self, Handle, Scope, Status, out};
use super::image::Image;
use super::pace::Pace;
use super::shadow::{FAULT, Kind, Shadow};
use crate::ledger::Kernel;
use crate::offload;
use crate::process::{PerProcess, guard, lock};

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
    shadow: OnceLock<Result<Arc<Shadow>, String>>,
}

/// What a `CUfunction` or a `CUkernel` stands for.
pub(super) struct Function {
    pub(super) kernel: Arc<Kernel>,
    /// The shadow that it runs in, and so whose counters it can change.
    pub(super) shadow: Option<Arc<Shadow>>,
    /// The registers of the original, if this is not it.
    pub(super) registers: Option<c_int>,
    pub(super) pace: Mutex<Pace>,
    /// The original handle of its unit.
    unit: Handle,
}

#[derive(Default)]
struct Known {
    /// By the original's handle, the shadow's, and those of a library's modules.
    units: FxHashMap<Handle, Arc<Unit>>,
    functions: FxHashMap<Handle, Arc<Function>>,
}

static KNOWN: PerProcess<Mutex<Known>> = PerProcess::new();

fn find(code: Handle) -> Option<Arc<Unit>> {
    lock(KNOWN.get()).units.get(&code).cloned()
}

impl Unit {
    fn shadow(self: &Arc<Self>) -> &Result<Arc<Shadow>, String> {
        self.shadow.get_or_init(|| {
            let context =
                if let Kind::Module(context) = self.kind { context } else { Handle::NULL };
            let (_scope, image) = (Scope::enter(context), lock(&self.image).take());
            // After a panic the original is used, and so it must be from then on.
            let built =
                image.and_then(|image| guard(|| Shadow::build(self.original, self.kind, &image)));
            let shadow = built.unwrap_or_else(|| Err(FAULT.into()))?;
            lock(KNOWN.get()).units.insert(shadow.handle, self.clone());
            Ok(Arc::new(shadow))
        })
    }

    fn built(&self) -> Option<&Arc<Shadow>> {
        self.shadow.get()?.as_ref().ok()
    }
}

/// Notes a load that has succeeded. Nothing more is done for a module that is never used.
pub(super) fn loaded(original: Handle, kind: Kind, image: Image) {
    let unit = Unit { original, kind, image: Some(image).into(), shadow: OnceLock::new() };
    lock(KNOWN.get()).units.insert(original, Arc::new(unit));
}

/// What the driver is to be given in place of the application's `code`.
pub(super) fn substitute(code: Handle) -> Handle {
    let shadow =
        || Some(find(code).filter(|unit| unit.original == code)?.shadow().as_ref().ok()?.handle);
    guard(shadow).flatten().unwrap_or(code)
}

/// Notes that `module` is how one context holds `library`.
pub(super) fn alias(module: Handle, library: Handle) {
    let mut known = lock(KNOWN.get());
    let unit = known.units.get(&library).cloned();
    known.units.extend(unit.map(|unit| (module, unit)));
}

fn describe(code: Handle, name: String) -> Arc<Function> {
    let unit = find(code);
    let shadow = unit.as_ref().and_then(|unit| unit.built().cloned());
    let counted = shadow.as_ref().and_then(|shadow| shadow.kernels.get(&name).copied());
    let kernel = match (counted, unit.as_ref().and_then(|unit| unit.shadow.get())) {
        (Some((module, _)), _) => {
            Arc::new(Kernel { name, outcome: bbprof_protocol::Outcome::Counted(module) })
        }
        (None, Some(Ok(_))) => Kernel::skipped(&name, NO_PTX),
        (None, Some(Err(reason))) => Kernel::skipped(&name, reason),
        (None, None) => Kernel::skipped(&name, UNSEEN),
    };
    let (registers, unit) =
        (counted.map(|(_, n)| n), unit.map_or(Handle::NULL, |unit| unit.original));
    Arc::new(Function { kernel, shadow, registers, pace: Mutex::default(), unit })
}

/// Notes that the application got `function` from `code`.
///
/// # Safety
/// `name` is a C string.
pub(super) unsafe fn handed_out(function: Handle, code: Handle, name: *const c_char) {
    // SAFETY: by the caller.
    let described = describe(code, unsafe { driver::text(name) }.unwrap_or_default());
    lock(KNOWN.get()).functions.insert(function, described);
}

/// Notes that `function` is how one context holds `kernel`.
pub(super) fn same_function(function: Handle, kernel: Handle) {
    let described = self::function(kernel);
    lock(KNOWN.get()).functions.insert(function, described);
}

pub(super) fn known_function(handle: Handle) -> Option<Arc<Function>> {
    lock(KNOWN.get()).functions.get(&handle).cloned()
}

/// The original of the kernel of an OpenACC region, whose occupancy libgomp sizes launches by. A
/// CUDA kernel is left out: it may be launched cooperatively, and so needs its true occupancy.
pub(super) fn original_of_region(handle: Handle) -> Option<Handle> {
    let function = known_function(handle).filter(|known| offload::is_region(&known.kernel.name))?;
    let name = CString::new(function.kernel.name.as_str()).ok()?;
    // SAFETY: libgomp loads modules, and the original stays loaded as long as its shadow.
    out(|found| unsafe { driver::cuModuleGetFunction(found, function.unit, name.as_ptr()) }).ok()
}

/// What `handle` stands for. One that came from an enumeration is looked up in the driver.
pub(super) fn function(handle: Handle) -> Arc<Function> {
    known_function(handle).unwrap_or_else(|| {
        // SAFETY: the application is passing the same handle, and these calls tell the two kinds apart.
        let (name, code) = unsafe {
            match driver::name(|name| driver::cuFuncGetName(name, handle)) {
                Some(name) => (Some(name), out(|code| driver::cuFuncGetModule(code, handle))),
                None => (
                    driver::name(|name| driver::cuKernelGetName(name, handle)),
                    out(|code| driver::cuKernelGetLibrary(code, handle)),
                ),
            }
        };
        let described =
            describe(code.unwrap_or_default(), name.unwrap_or_else(|| "(unnamed)".into()));
        lock(KNOWN.get()).functions.insert(handle, described.clone());
        described
    })
}

/// Every shadow that can run in `context`.
pub(super) fn shadows(context: Handle) -> Vec<Arc<Shadow>> {
    let known = lock(KNOWN.get());
    let once_each = known.units.iter().filter(|&(&handle, unit)| handle == unit.original);
    let shadows = once_each.filter_map(|(_, unit)| unit.built().cloned());
    shadows.filter(|shadow| [Kind::Library, Kind::Module(context)].contains(&shadow.kind)).collect()
}

fn forget(is_gone: impl Fn(&Unit) -> bool) {
    let Known { units, functions } = &mut *lock(KNOWN.get());
    functions.retain(|_, function| units.get(&function.unit).is_some_and(|unit| !is_gone(unit)));
    units.retain(|_, unit| !is_gone(unit));
}

/// Reads the last counts of `code` and unloads its shadow, and then has `real` unload the original.
pub(super) fn unload(code: Handle, real: impl FnOnce(Handle) -> Status) -> Status {
    let is_whole =
        |unit: &Arc<Unit>| unit.original == code || unit.built().is_some_and(|s| s.handle == code);
    let original = guard(|| {
        let unit = find(code).filter(is_whole)?;
        if unit.shadow.get().is_none() {
            lock(KNOWN.get()).units.remove(&code);
            return None;
        }
        forget(|other| other.original == unit.original);
        if let Some(shadow) = unit.built() {
            context::retire(shadow);
            shadow.kind.unload(shadow.handle);
        }
        Some(unit.original)
    });
    real(original.flatten().unwrap_or(code))
}

/// Forgets the modules that went with `context`.
pub(super) fn context_ended(context: Handle) {
    forget(|unit| unit.kind == Kind::Module(context));
}
