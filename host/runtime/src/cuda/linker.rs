//! Turns PTX into a loaded module, linked with the device runtime if it launches kernels.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::env;
use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::ptr::{self, null, null_mut};

use super::driver::{self, Driver, Object, Status};
use crate::Error;

// Values of `CUjit_option`, `CUjitInputType`, `CUlimit` and `CUresult`.
const ERROR_LOG: [c_int; 2] = [5, 6];
const PTX: c_int = 1;
const LIBRARY: c_int = 4;
const PENDING_LAUNCHES: c_int = 4;
const NO_BINARY_FOR_GPU: Status = 209;
const UNSUPPORTED_PTX_VERSION: Status = 222;

/// How many enqueued kernels can wait at once. Beyond that, an enqueue fails.
const QUEUE_LENGTH: usize = 1 << 15;

/// CUDA's device runtime, from the first toolkit that has it.
fn device_runtime() -> Result<Vec<u8>, Error> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let of_nvcc = env::split_paths(&path).filter_map(|folder| {
        Some(folder.join("nvcc").canonicalize().ok()?.parent()?.parent()?.to_owned())
    });
    let toolkits = named.chain(of_nvcc).chain([PathBuf::from("/usr/local/cuda")]);
    let folders = ["lib64", "lib", "lib/x86_64-linux-gnu"];
    let mut files = toolkits.flat_map(|toolkit| folders.map(|folder| toolkit.join(folder)));
    files.find_map(|folder| std::fs::read(folder.join("libcudadevrt.a")).ok()).ok_or_else(|| {
        Error::Driver {
            action: "link a kernel that enqueues others".into(),
            code: "libcudadevrt.a was not found".into(),
            help: Some("set CUDA_HOME to a CUDA toolkit, version 12 or newer".into()),
        }
    })
}

impl Driver {
    /// Loads `ptx` into the current context.
    pub(super) fn load(&self, ptx: &[u8], enqueues: bool) -> Result<Object, Error> {
        let (text, mut log, mut module) = ([ptx, &[0]].concat(), vec![0u8; 1 << 14], null_mut());
        let mut values: [*mut c_void; 2] =
            [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (options, values) = (ERROR_LOG.as_ptr(), values.as_mut_ptr());
        let status = if enqueues {
            let (runtime, mut link) = (device_runtime()?, null_mut());
            let (mut image, mut size) = (null(), 0);
            // SAFETY: the options give a buffer and its size, which outlast the link. Each input
            // comes with its size, and the image is loaded before the link that owns it ends.
            unsafe {
                let mut status = (self.create_link)(2, options, values, &mut link);
                if status == 0 {
                    let add = |kind, bytes: &[u8]| {
                        let (start, name) = (bytes.as_ptr(), c"lowered".as_ptr());
                        (self.add_to_link)(
                            link,
                            kind,
                            start,
                            bytes.len(),
                            name,
                            0,
                            null(),
                            null_mut(),
                        )
                    };
                    status = step(add(PTX, &text), || add(LIBRARY, &runtime));
                    status = step(status, || (self.complete_link)(link, &mut image, &mut size));
                    status = step(status, || (self.set_limit)(PENDING_LAUNCHES, QUEUE_LENGTH));
                    status = step(status, || {
                        (self.load_module)(&mut module, image, 0, null(), null_mut())
                    });
                    (self.destroy_link)(link);
                }
                status
            }
        } else {
            // SAFETY: the text ends in a NUL, and the two options give a buffer and its size.
            unsafe { (self.load_module)(&mut module, text.as_ptr(), 2, options, values) }
        };
        if status == 0 { Ok(module) } else { Err(self.refusal(status, driver::text(&log))) }
    }

    fn refusal(&self, status: Status, log: String) -> Error {
        let help = match status {
            UNSUPPORTED_PTX_VERSION => format!(
                "this driver goes up to CUDA {}: update it, or use a toolkit that is no newer",
                self.version()
            ),
            NO_BINARY_FOR_GPU => {
                "compile for this GPU's architecture; `bbprof devices` shows it".into()
            }
            _ if log.contains("Unresolved extern") => "the module has to be linked first: \
                profile its application, with `bbprof run`"
                .into(),
            _ => "check that its .target suits this GPU; --time-only shows whether the original \
                loads"
                .into(),
        };
        Error::Build { code: self.explain(status), log, help }
    }
}

/// Takes the `next` step unless the last has failed.
fn step(status: Status, next: impl FnOnce() -> Status) -> Status {
    if status == 0 { next() } else { status }
}
