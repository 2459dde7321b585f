//! The modules and libraries that the application has loaded.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, OnceLock};

use bbprof_driver::cuda::{Handle, Status, out};
use bbprof_protocol::{Configuration, Reason};
use rustc_hash::FxHashMap;

use super::counted_module::{CountedModule, Kind, fault};
use super::driver::{CUDA, Scope};
use super::image::Image;
use crate::core::{PerProcess, guard, lock};

/// A module or a library.
pub(super) struct Unit {
    pub(super) original: Handle,
    pub(super) kind: Kind,
    pub(super) configuration: Configuration,
    image: Mutex<Option<Image>>,
    /// Decided once, before any address in it is handed out.
    pub(super) counted: OnceLock<Result<Arc<CountedModule>, Reason>>,
}

/// By the original's handle, the counted module's, and those of a library's modules.
static UNITS: PerProcess<Mutex<FxHashMap<Handle, Arc<Unit>>>> = PerProcess::new();

thread_local!(static CONFIGURATION: RefCell<Configuration> = RefCell::default());

/// Says what the modules that this thread loads from now on were compiled with.
pub(crate) fn set_configuration(configuration: Configuration) {
    CONFIGURATION.set(configuration);
}

pub(super) fn find(code: Handle) -> Option<Arc<Unit>> {
    lock(UNITS.get()).get(&code).cloned()
}

impl Unit {
    fn counted(self: &Arc<Self>) -> &Result<Arc<CountedModule>, Reason> {
        self.counted.get_or_init(|| {
            let context =
                if let Kind::Module(context) = self.kind { context } else { Handle::NULL };
            let (_scope, image) = (Scope::enter(context), lock(&self.image).take());
            // After a panic the original is used, and so it must be from then on.
            let built = image.and_then(|image| {
                guard(|| {
                    CountedModule::build(self.original, self.kind, &image, &self.configuration)
                })
            });
            let counted = built.unwrap_or_else(|| Err(fault()))?;
            lock(UNITS.get()).insert(counted.handle, self.clone());
            Ok(Arc::new(counted))
        })
    }

    pub(super) fn built(&self) -> Option<&Arc<CountedModule>> {
        self.counted.get()?.as_ref().ok()
    }
}

/// Notes a load that has succeeded. Nothing more is done for a module that is never used.
pub(super) fn loaded(original: Handle, kind: Kind, image: Image) {
    let configuration = CONFIGURATION.try_with(|own| own.borrow().clone()).unwrap_or_default();
    let unit =
        Unit { original, kind, configuration, image: Some(image).into(), counted: OnceLock::new() };
    lock(UNITS.get()).insert(original, Arc::new(unit));
}

/// What the driver is to be given in place of the application's `code`.
pub(super) fn substitute(code: Handle) -> Handle {
    let counted =
        || Some(find(code).filter(|unit| unit.original == code)?.counted().as_ref().ok()?.handle);
    guard(counted).flatten().unwrap_or(code)
}

/// The original of the module or library `code`, which may be either that or the counted one.
pub(super) fn original(code: Handle) -> Handle {
    let Some(unit) = find(code) else { return code };
    match unit.built() {
        Some(counted) if code != counted.handle && code != unit.original => {
            module_of(unit.original).unwrap_or(code)
        }
        Some(_) => unit.original,
        None => code,
    }
}

/// How the current context holds `library`.
pub(super) fn module_of(library: Handle) -> Result<Handle, Status> {
    // SAFETY: the library is loaded.
    out(|module| unsafe { CUDA.cuLibraryGetModule(module, library) })
        .inspect(|&module| alias(module, library))
}

/// Notes that `module` is how one context holds `library`.
pub(super) fn alias(module: Handle, library: Handle) {
    let mut known = lock(UNITS.get());
    let unit = known.get(&library).cloned();
    known.extend(unit.map(|unit| (module, unit)));
}

/// Every counted module that can run in `context`.
pub(super) fn counted_modules(context: Handle) -> Vec<Arc<CountedModule>> {
    let known = lock(UNITS.get());
    let once_each = known.iter().filter(|&(&handle, unit)| handle == unit.original);
    let counted_modules = once_each.filter_map(|(_, unit)| unit.built().cloned());
    counted_modules
        .filter(|counted| [Kind::Library, Kind::Module(context)].contains(&counted.kind))
        .collect()
}

fn forget(is_gone: impl Fn(&Unit) -> bool) {
    lock(UNITS.get()).retain(|_, unit| !is_gone(unit));
}

/// Reads the last counts of `code` and unloads its counted module, and then has `real` unload the
/// original.
pub(super) fn unload(
    code: Handle,
    read_last_counts: fn(&Arc<CountedModule>),
    forget_functions: fn(),
    real: impl FnOnce(Handle) -> Status,
) -> Status {
    let is_whole =
        |unit: &Arc<Unit>| unit.original == code || unit.built().is_some_and(|s| s.handle == code);
    let original = guard(|| {
        let unit = find(code).filter(is_whole)?;
        if unit.counted.get().is_none() {
            lock(UNITS.get()).remove(&code);
            return None;
        }
        forget(|other| other.original == unit.original);
        forget_functions();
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
