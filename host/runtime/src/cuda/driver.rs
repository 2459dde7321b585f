//! Opens the CUDA driver.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::{LazyLock, OnceLock};

use bbprof_driver::cuda::{Driver, Status};
use libloading::Library;

use crate::error::{Error, Missing};

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: the driver's initialisers are sound.
    unsafe { Library::new("libcuda.so.1") }.ok()
});

pub(super) static CUDA: Driver = Driver::new(find);

fn find(name: &CStr) -> *mut c_void {
    // SAFETY: the address is only kept, and the library is never closed.
    let symbol =
        |library: &Library| unsafe { library.get(name.to_bytes_with_nul()).ok().map(|at| *at) };
    LIBRARY.as_ref().and_then(symbol).unwrap_or(null_mut())
}

/// Starts the driver, unless that has been tried.
pub(super) fn start() -> Result<(), Missing> {
    static STARTED: OnceLock<Result<(), Missing>> = OnceLock::new();
    let start = || {
        LIBRARY.as_ref().ok_or(Missing::Cuda)?;
        // It is the newest function that a session calls.
        if find(c"cuLaunchHostFunc").is_null() {
            return Err(Missing::RecentCuda);
        }
        // SAFETY: it takes no pointer.
        let started = unsafe { CUDA.cuInit(0) }.check();
        started.map_err(|status| Missing::WorkingCuda { code: CUDA.explain(status) })
    };
    STARTED.get_or_init(start).clone()
}

/// What a status means, if it ends an attempt to do `action`.
pub(super) fn failed(action: &str) -> impl Fn(Status) -> Error {
    move |status| match status.is_trap() {
        true => Error::Trapped { code: CUDA.explain(status) },
        false => Error::Driver { action: action.into(), code: CUDA.explain(status), help: None },
    }
}
