//! The driver's own functions, past our hooks.

use std::ffi::c_int;

use bbprof_driver::cuda::{Driver, Handle, Status, out};

use crate::core::lookup;

pub(super) const LIBRARIES: &[&str] = &["libcuda.so"];

pub(super) static CUDA: Driver = Driver::new(|name| lookup::next(name, LIBRARIES));

/// The device of the calling thread's context, or the first.
pub(super) fn current_device() -> c_int {
    // SAFETY: it only writes its result.
    out(|device| unsafe { CUDA.cuCtxGetDevice(device) }).unwrap_or(0)
}

/// The context that holds the modules and the memory that work on `stream` uses, and the green
/// context that the stream belongs to, or null.
pub(super) fn contexts_of(stream: Handle) -> Result<(Handle, Handle), Status> {
    let mut green = Handle::NULL;
    // SAFETY: the application is passing the same stream.
    let found = match out(|context| unsafe { CUDA.cuStreamGetCtx_v2(stream, context, &mut green) })
    {
        // SAFETY: as above.
        Err(Status::NOT_FOUND) => out(|context| unsafe { CUDA.cuStreamGetCtx(stream, context) }),
        found => found,
    };
    Ok((found?, green))
}

/// The context that holds the modules of `context`, which differs from it if it is a green one.
/// Null stands for the thread's own.
pub(super) fn owner(context: Handle) -> Handle {
    let _scope = Scope::enter(context);
    contexts_of(Handle::LEGACY_STREAM).map_or_else(|_| CUDA.current_context(), |(owner, _)| owner)
}

/// Unlike the handle, this differs between the default streams of two threads.
pub(super) fn id_of(stream: Handle) -> u64 {
    // SAFETY: it takes no arguments.
    let thread = || unsafe { libc::pthread_self() } as u64;
    if stream == Handle::PER_THREAD_STREAM { thread() } else { stream.0 as u64 }
}

/// Whether work on `stream` is recorded into a graph, or refused, rather than run.
pub(super) fn is_capturing(stream: Handle) -> bool {
    // SAFETY: the application is about to pass the same stream.
    out(|state| unsafe { CUDA.cuStreamIsCapturing(stream, state) }) != Ok(0)
}

/// While this lives, our calls go to one context, and cannot invalidate a capture that the
/// application has under way on any thread.
pub(super) struct Scope {
    mode: c_int,
    has_pushed: bool,
}

impl Scope {
    /// A null `context` stands for the thread's own.
    pub(super) fn enter(context: Handle) -> Self {
        const RELAXED: c_int = 2;
        let mut mode = RELAXED;
        let is_other = context != Handle::NULL && context != CUDA.current_context();
        // SAFETY: both calls change only this thread's state, which `drop` puts back.
        unsafe {
            CUDA.cuThreadExchangeStreamCaptureMode(&mut mode);
            Self { mode, has_pushed: is_other && CUDA.cuCtxPushCurrent_v2(context).check().is_ok() }
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // SAFETY: this undoes `enter`.
        unsafe {
            if self.has_pushed {
                let _ = out(|context| CUDA.cuCtxPopCurrent_v2(context));
            }
            CUDA.cuThreadExchangeStreamCaptureMode(&mut self.mode);
        }
    }
}
