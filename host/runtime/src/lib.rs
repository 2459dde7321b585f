//! Loads, launches and reads back kernels. Drivers are found at run time, so building needs none.
//!
//! | Step | Here |
//! |---|---|
//! | Find a device | [`Machine::survey`], [`Machine::choose`] |
//! | Put arguments on it | [`Device::open`], with [`Argument`]s |
//! | Load kernels, launch them, read back | [`Session`], and [`Counted`] to add counters on the way |
//!
//! ```
//! # // The pinned PoCL of the tests. SAFETY: there is no other thread yet.
//! # let pocl = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/pocl");
//! # unsafe { std::env::set_var("OPENCL_DYLIB_PATH", format!("{pocl}/lib/libOpenCL.so.1")) };
//! # unsafe { std::env::set_var("OCL_ICD_VENDORS", format!("{pocl}/etc/OpenCL/vendors")) };
//! use bbprof_counters::Ir;
//! use bbprof_pipeline::{Module, Options};
//! use bbprof_runtime::{Argument, Grid, Machine};
//!
//! let machine = Machine::survey();
//! let device = machine.choose(Ir::Spirv, None)?;
//! let module = Module::parse(&std::fs::read("../../examples/collatz.spv")?)?;
//! let counted = module.instrument(Options::default(), &device.target)?;
//!
//! let mut session = device.open(&[Argument::Buffer(vec![0; 4 * 64])])?;
//! let kernel = session.load(&counted, "collatz", &[])?;
//! session.launch(kernel, &Grid { global: vec![64], local: None })?;
//!
//! // From 27, the sequence takes 111 steps.
//! assert_eq!(session.read_argument(0)?[4 * 26], 111);
//! let profile = counted.map.ok_or("no counters")?.decode(&session.read_counters(kernel)?)?;
//! assert_eq!(profile.kernels[0].work_items, 64);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod counted;
mod cuda;
mod device;
mod error;
mod machine;
mod opencl;
mod session;
mod vulkan;

pub use counted::Counted;
pub use device::Device;
pub use error::Error;
pub use machine::Machine;
#[doc(hidden)]
pub use opencl::opencl_facts;
#[doc(hidden)]
pub use session::LaunchMode as Manner;
pub use session::{Argument, Grid, KernelHandle, LaunchMode, Session, Specialisation};
pub use vulkan::{VulkanDevice, vulkan_devices};
