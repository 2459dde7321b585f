//! The original of a counted kernel, which runs in trials and outside the capture window.

use std::ffi::CString;

use bbprof_driver::cuda::{self, Handle, out};

use super::counted_module::Kind;
use super::driver::CUDA;
use super::functions::{self, Function};

/// What can be launched in place of `handle` and changes no counter, if there is such a thing.
pub(super) fn without_counters(handle: Handle, function: &Function) -> Option<Handle> {
    let Some(counted) = &function.counted else { return Some(handle) };
    if counted.has_variables {
        return None;
    }
    let (name, is_library) =
        (CString::new(function.kernel.name.as_str()).ok()?, counted.kind == Kind::Library);
    let original = functions::named(function.unit, &name, is_library).ok()?;
    // SAFETY: the application is passing the same handle, and only a function has such a name.
    unsafe {
        match is_library && cuda::name(|name| CUDA.cuFuncGetName(name, handle)).is_some() {
            true => out(|found| CUDA.cuKernelGetFunction(found, original)).ok(),
            false => Some(original),
        }
    }
}

/// Has `set` do to the original of `handle` what it has done to that.
pub(super) fn repeat<T>(handle: Handle, set: impl FnOnce(Handle) -> T) {
    let original =
        functions::known(handle).and_then(|function| without_counters(handle, &function));
    original.filter(|&original| original != handle).map(set);
}
