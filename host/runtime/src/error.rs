//! What can go wrong between a module and its results.

use bbprof_counters::Ir;

/// What can go wrong between a module and its results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No device loads the IR.
    #[error("no device here loads {ir}\n{}help: {}", lines("found", found), remedy(*ir))]
    NoDevice {
        /// The IR of the module.
        ir: Ir,
        /// What is here instead.
        found: Vec<String>,
    },
    /// No device has the wanted number or name.
    #[error(
        "no device is called {wanted:?}\n{}help: pass a device's number, or a part of its name",
        lines("found", found)
    )]
    NoSuchDevice {
        /// What the user asked for.
        wanted: String,
        /// The devices that there are.
        found: Vec<String>,
    },
    /// The driver's compiler refused the module.
    #[error(
        "the driver could not build the module ({code})\n{}help: {help}",
        lines("log", &log.trim().lines().collect::<Vec<_>>())
    )]
    Build {
        /// The driver's error.
        code: String,
        /// The driver's log.
        log: String,
        /// What to try.
        help: String,
    },
    /// The module cannot be instrumented or lowered.
    #[error(transparent)]
    Instrument(#[from] bbprof_pipeline::Error),
    /// The kernel was stopped in mid-launch, so its counters are incomplete.
    #[error(
        "the kernel trapped ({code}), so the launch has no counts\n\
         help: check its assertions, and that each buffer is large enough for the launch"
    )]
    Trapped {
        /// The driver's error.
        code: String,
    },
    /// A call into the driver failed.
    #[error("could not {action}: {code}{}", help.as_ref().map_or(String::new(), |help| format!("\nhelp: {help}")))]
    Driver {
        /// What was being done.
        action: String,
        /// The driver's error.
        code: String,
        /// What to try.
        help: Option<String>,
    },
}

/// Why a back end has no devices: what this machine has instead.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Missing {
    #[error("no NVIDIA driver (libcuda.so.1)")]
    Cuda,
    #[error("an NVIDIA driver older than CUDA 10")]
    RecentCuda,
    #[error("an NVIDIA driver that does not start ({code})")]
    WorkingCuda { code: String },
    #[error("no OpenCL loader (libOpenCL.so.1)")]
    OpenClLoader,
    #[error("an OpenCL loader, but no runtime for it to load")]
    OpenClRuntime,
}

fn lines(prefix: &str, items: &[impl AsRef<str>]) -> String {
    items.iter().map(|item| format!("{prefix}: {}\n", item.as_ref())).collect()
}

fn remedy(ir: Ir) -> &'static str {
    match ir {
        Ir::Spirv => "install PoCL 7 or newer; `bbprof devices` shows how",
        Ir::Ptx => "PTX needs an NVIDIA GPU and its driver; `bbprof devices` shows what is here",
    }
}
