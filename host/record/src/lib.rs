//! Runs an application or one kernel, and gives a profile. It prints nothing.
//!
//! | Job | Here |
//! |---|---|
//! | Record all that an application launches | [`run()`], with [`RunOptions`], gives a [`Recording`] |
//! | Pass signals on to it, and end as it did | [`SignalRelay`], [`end_like`] |
//! | Launch one kernel of a module | [`FoundKernel::among`], [`Launch::new`], [`Launch::run`] |
//! | Measure the device, for a roofline | [`add_peaks`] |
//! | Learn what takes the time | [`Progress`] |
//! | Find the tools that rebuild OpenCL source | [`tools_found`] |
//!
//! ```
//! # // The pinned PoCL of the tests. SAFETY: there is no other thread yet.
//! # let pocl = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/pocl");
//! # unsafe { std::env::set_var("OPENCL_DYLIB_PATH", format!("{pocl}/lib/libOpenCL.so.1")) };
//! # unsafe { std::env::set_var("OCL_ICD_VENDORS", format!("{pocl}/etc/OpenCL/vendors")) };
//! use bbprof_counters::Scalar;
//! use bbprof_pipeline::Module;
//! use bbprof_record::{FoundKernel, Launch, LaunchOptions, Value};
//!
//! let module = Module::parse(&std::fs::read("../../examples/collatz.spv")?)?;
//! let kernel = FoundKernel::among(vec![module], Some("collatz"))?;
//! let mut options = LaunchOptions::default();
//! options.global = vec![64];
//! let steps = Value::Buffer(Scalar::U32, vec![0; 4 * 64]);
//! let mut launched = Launch::new(kernel, vec![steps], options)?.run(&())?;
//!
//! // From 27, the sequence takes 111 steps.
//! assert_eq!(launched.read_buffer(0)?[4 * 26], 111);
//! assert_eq!(launched.profile.kernels[0].work_items, 64);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An application is started with a library that this crate carries inside itself.
//!
//! ```
//! # let cache = tempfile::tempdir()?;
//! # // SAFETY: there is no other thread yet.
//! # unsafe { std::env::set_var("BBPROF_CACHE", cache.path()) };
//! use std::process::Command;
//! use std::sync::Arc;
//!
//! use bbprof_record::{RunOptions, SignalRelay, run};
//!
//! let mut relay = SignalRelay::new()?;
//! let recording = run(&mut Command::new("true"), RunOptions::default(), &mut relay, Arc::new(()))?;
//! assert!(recording.status.success());
//! assert!(recording.profile.notes[0].starts_with("No kernel was launched"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary_caches;
mod boxes;
mod host_check;
mod kernel_names;
mod launch;
mod modules;
mod narrow_groups;
mod peaks;
mod progress;
mod reasons;
mod resources;
mod run;
mod shaders;
mod source;
mod sync;
mod verify;

pub use launch::{FoundKernel, Launch, LaunchError, LaunchOptions, Launched, Value};
pub use peaks::add_peaks;
pub use progress::Progress;
pub use run::{
    Offloads, Recording, RegionRun, RegionTimer, RunError, RunOptions, SignalRelay, die_of,
    end_like, run, take_times,
};
pub use source::tools_found;
