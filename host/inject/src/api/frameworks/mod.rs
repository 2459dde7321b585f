//! Runs `adapters.py` in a Python that imports a framework, and takes its calls.

use std::ffi::{CStr, c_char, c_int};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bbprof_driver::cuda::text;

use super::cuda;
use crate::core::callers::backward;
use crate::core::lookup::Hooks;
use crate::core::{capture, client, deep_binding, guard, python};

const ADAPTERS: &str = concat!(include_str!("adapters.py"), "\0");
/// Python looks these up as it imports NumPy, PyTorch or Triton. Each framework starts with one.
const EXTENSIONS: [&CStr; 3] = [c"PyInit__multiarray_umath", c"PyInit__C", c"PyInit_libtriton"];

pub(super) const HOOKS: Hooks = Hooks {
    has: |name| name.to_bytes().starts_with(b"PyInit_"),
    wrap: |name, real| {
        // Taichi has Python open its module so.
        deep_binding::redirect_dlsym(real);
        if EXTENSIONS.contains(&name) {
            install();
        }
        real
    },
    libraries: &[],
};

fn install() {
    const FILE_INPUT: c_int = 257;
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    let Some(api) = python::api() else { return };
    // SAFETY: this thread has Python's lock, and is about to run a module's code anyway.
    unsafe {
        if (api.PyGILState_Check)() == 0 || IS_INSTALLED.swap(true, Relaxed) {
            return;
        }
        let code =
            (api.Py_CompileString)(ADAPTERS.as_ptr().cast(), c"<bbprof>".as_ptr(), FILE_INPUT);
        if !code.is_null() {
            (api.Py_DecRef)((api.PyImport_ExecCodeModule)(c"_bbprof_adapters".as_ptr(), code));
            (api.Py_DecRef)(code);
        }
        (api.PyErr_Clear)();
    }
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_adapter_trial(begins: c_int) {
    capture::trial(begins != 0);
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_adapter_native_trial(begins: c_int) {
    capture::trial_on_native_threads(begins != 0);
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_adapter_backward(begins: c_int) {
    guard(|| backward::wait(begins != 0));
}

#[unsafe(no_mangle)]
extern "C" fn bbprof_adapter_wants_counts() -> c_int {
    guard(|| !client::settings().time_only).unwrap_or(false).into()
}

/// `lines` has an item in each, or is null when the load is over.
#[unsafe(no_mangle)]
unsafe extern "C" fn bbprof_adapter_loading(lines: *const c_char) {
    // SAFETY: the adapter passes null or a C string.
    let lines = unsafe { text(lines) }.unwrap_or_default();
    guard(|| cuda::set_configuration(lines.lines().map(Into::into).collect()));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bbprof_adapter_compiled(cubin: *const u8, size: usize, ptx: *const c_char) {
    // SAFETY: the adapter passes bytes with their length, and a C string.
    let (cubin, ptx) = unsafe { (slice::from_raw_parts(cubin, size), CStr::from_ptr(ptx)) };
    guard(|| cuda::remember(cubin, ptx.to_bytes().into(), Vec::new()));
}
