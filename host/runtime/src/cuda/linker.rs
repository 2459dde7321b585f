//! Turns PTX into a loaded module, linked with the device runtime if it launches kernels.

use std::env;
use std::ffi::c_int;
use std::path::PathBuf;

use bbprof_driver::cuda::input_kind::{LIBRARY, PTX};
use bbprof_driver::cuda::{ErrorLog, Handle, LinkInput, Status};
use bbprof_pipeline::DriverCode;

use super::driver::CUDA;
use crate::error::Error;

/// A `CUlimit`.
const PENDING_LAUNCHES: c_int = 4;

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

/// Loads `code` into the current context.
pub(super) fn load(code: &DriverCode) -> Result<Handle, Error> {
    let (text, mut log) = ([&code.bytes[..], &[0]].concat(), ErrorLog::default());
    // SAFETY: the text ends in a NUL, and a cubin is loaded while its link lasts.
    let loaded = unsafe {
        if code.enqueues {
            let runtime = device_runtime()?;
            let inputs = [(PTX, &*text), (LIBRARY, &*runtime)].map(|(kind, bytes)| LinkInput {
                kind,
                bytes,
                options: Vec::new(),
            });
            CUDA.link(inputs, &[], &mut log, |cubin| {
                CUDA.cuCtxSetLimit(PENDING_LAUNCHES, QUEUE_LENGTH).check()?;
                CUDA.load_module(cubin, &[], &mut ErrorLog::default())
            })
        } else {
            CUDA.load_module(text.as_ptr(), &[], &mut log)
        }
    };
    loaded.map_err(|status| refusal(status, log.text()))
}

fn refusal(status: Status, log: String) -> Error {
    let help = match status {
        Status::UNSUPPORTED_PTX_VERSION => format!(
            "this driver goes up to CUDA {}: update it, or use a toolkit that is no newer",
            CUDA.version()
        ),
        Status::NO_BINARY_FOR_GPU => {
            "compile for this GPU's architecture; `bbprof devices` shows it".into()
        }
        _ if log.contains("Unresolved extern") => "the module has to be linked first: \
            profile its application, with `bbprof run`"
            .into(),
        _ => "check that its .target suits this GPU; --time-only shows whether the original \
            loads"
            .into(),
    };
    Error::Build { code: CUDA.explain(status), log, help }
}
