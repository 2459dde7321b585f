//! The three ways in: a loader layer, exported functions, and `dlsym`.
//!
//! All lead to the same hooks, which call the table below the layer if a loader has given us one,
//! and the loader's own functions if not. Neither way comes back up, so no call is seen twice.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use bbprof_protocol::Request;

use super::driver::{self, *};
use super::hooked::with_hooked;
use super::loader::{IN_LOADER, LOADERS, UNDER_LAYER, keep_loaded};
use super::{
    destructors, extensions, kernels, launch, linking, programs, provide, queues, transfers,
    user_events,
};
use crate::core::lookup::{self, Address, Hooks};
use crate::core::{client, guard, lock};

pub(crate) const HOOKS: Hooks =
    Hooks { has: |name| hook(name).is_some(), wrap, libraries: LOADERS };

/// A runtime that is preloaded, as Oclgrind's is, has no loader to take our layer.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IF_OVERTAKEN: extern "C" fn() = {
    extern "C" fn note() {
        guard(|| {
            // SAFETY: `RTLD_DEFAULT` is always valid.
            let first = unsafe { lookup::symbol(libc::RTLD_DEFAULT, c"clEnqueueNDRangeKernel") };
            let library = lookup::library_of(first).filter(|_| !lookup::is_ours(first))?;
            client::ask(&Request::Overtaken { library: library.to_string_lossy().into() }).ok()
        });
    }
    note
};

macro_rules! entries {
    ($($slot:literal $name:ident($($arg:ident: $ty:ty),*) -> $out:ty = $hook:path;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($arg: $ty),*) -> $out {
                // SAFETY: the hook has the contract of the function that it stands for.
                unsafe { $hook($($arg),*) }
            }
        )*

        /// Each hook's name, slot and address. An export's address might be the loader's function.
        const ENTRIES: &[(&CStr, usize, Address)] = &[$((c_name!($name), $slot, {
            let checked: unsafe extern "C" fn($($ty),*) -> $out = $hook;
            checked as Address
        })),*];
    };
}
with_hooked!(entries);

/// The slot and the address of the hook for `name`.
fn hook(name: &CStr) -> Option<(usize, Address)> {
    ENTRIES.iter().find(|entry| entry.0 == name).map(|&(_, slot, address)| (slot, address))
}

fn wrap(name: &CStr, real: Address) -> Address {
    let is_loader = lookup::library_of(real).is_some_and(|path| lookup::is_named(&path, LOADERS));
    let Some((slot, hook)) = hook(name).filter(|_| is_loader) else { return real };
    keep_loaded(real);
    // If calls already go to some other function, the caller may be that one, a forwarding stub.
    match IN_LOADER[slot].compare_exchange(null_mut(), real, Ordering::AcqRel, Ordering::Acquire) {
        Err(other) if other != real => real,
        _ => hook,
    }
}

unsafe extern "C" fn find_extension(platform: Platform, name: *const c_char) -> Raw {
    // SAFETY: these are the application's arguments.
    unsafe {
        let is_provided =
            || string(name) == "clCreateProgramWithILKHR" && provide::has_function(platform);
        if guard(is_provided) == Some(true) {
            return programs::from_il as Raw;
        }
        in_place_of(driver::clGetExtensionFunctionAddressForPlatform(platform, name), name)
    }
}

unsafe extern "C" fn find_extension_anywhere(name: *const c_char) -> Raw {
    // SAFETY: this is the application's argument.
    unsafe { in_place_of(driver::clGetExtensionFunctionAddress(name), name) }
}

/// # Safety
/// Unless `real` is null, `name` is a C string.
unsafe fn in_place_of(real: Raw, name: *const c_char) -> Raw {
    let find = |name| extensions::hook(name).or_else(|| Some(hook(name)?.1));
    // SAFETY: by the caller.
    let hook = guard(|| (!real.is_null()).then(|| find(unsafe { CStr::from_ptr(name) })));
    hook.flatten().flatten().unwrap_or(real)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(what: u32, size: usize, out: Raw, used: *mut usize) -> Status {
    const API_VERSION: u32 = 0x4240;
    const NAME: u32 = 0x4241;
    // SAFETY: the loader passes the usual arguments of a query.
    unsafe {
        match what {
            API_VERSION => answer(&[100u32], size, out, used),
            NAME => answer(b"bbprof\0", size, out, used),
            _ => INVALID_VALUE,
        }
    }
}

unsafe fn start_layer(
    count: u32,
    target: *const Address,
    used: *mut u32,
    out: *mut *const Address,
) -> Status {
    if target.is_null() || used.is_null() || out.is_null() {
        return INVALID_VALUE;
    }
    // SAFETY: the loader passes a table of `count` functions.
    let target = unsafe { array(target, count as usize) };
    // A process may hold several loaders. Each gets a table, and the hooks call through the first,
    // since a call on an object ends in that object's driver either way.
    static TABLES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let table = target.to_vec().leak();
    guard(|| {
        // A loader keeps only a copy, and LeakSanitizer reports what nothing points to.
        lock(&TABLES).push(table.as_ptr() as usize);
        keep_loaded(start_layer as Address);
        target.first().copied().into_iter().for_each(keep_loaded);
        for (slot, &real) in UNDER_LAYER.iter().zip(target) {
            let _ = slot.compare_exchange(null_mut(), real, Ordering::AcqRel, Ordering::Acquire);
        }
        for &(_, slot, hook) in ENTRIES.iter().filter(|entry| entry.1 < target.len()) {
            table[slot] = hook;
        }
    });
    // SAFETY: neither pointer is null, and the table is never freed.
    unsafe { (*used, *out) = (count, table.as_ptr()) };
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const Address,
    used: *mut u32,
    out: *mut *const Address,
) -> Status {
    // SAFETY: by the loader.
    unsafe { start_layer(count, target, used, out) }
}

/// Newer loaders drop a layer that lacks this and the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    target: *const Address,
    used: *mut u32,
    out: *mut *const Address,
    _: Raw,
) -> Status {
    // SAFETY: by the loader.
    unsafe { start_layer(count, target, used, out) }
}

#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Status {
    crate::core::collector::at_exit();
    SUCCESS
}
