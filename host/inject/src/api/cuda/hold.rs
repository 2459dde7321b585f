//! Keeps the host's delay out of the time between two events.
//!
//! On an idle stream the first event happens at once, and the kernel follows only when the driver
//! has loaded it. So a first launch loads its kernel beforehand, and holds the stream back until
//! the second event is on it too.

use std::ffi::c_void;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use bbprof_driver::cuda::{Handle, Status, out};

use super::driver::CUDA;

/// The launch may itself wait for the stream.
const LONGEST: Duration = Duration::from_millis(50);

/// A stream stands still while this lives.
pub(super) struct Hold {
    _release: Sender<()>,
}

extern "C" fn wait(released: *mut c_void) {
    // SAFETY: this is the box that `Hold::new` made, and the driver calls this once.
    let _ = unsafe { Box::<Receiver<()>>::from_raw(released.cast()) }.recv_timeout(LONGEST);
}

impl Hold {
    /// `function` is what is about to be launched on `stream`, or null.
    pub(super) fn new(stream: Handle, function: Handle) -> Self {
        let (_release, released) = channel::<()>();
        // SAFETY: the application is about to pass the same handles, and each call refuses the
        // kind of function that it is not for.
        unsafe {
            if function != Handle::NULL && CUDA.cuFuncLoad(function) != Status::SUCCESS {
                let _ = out(|loaded| CUDA.cuKernelGetFunction(loaded, function))
                    .map(|loaded| CUDA.cuFuncLoad(loaded));
            }
            CUDA.cuLaunchHostFunc(stream, wait, Box::into_raw(released.into()).cast());
        }
        Self { _release }
    }
}
