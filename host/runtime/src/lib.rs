//! Loads, launches and reads back kernels. Drivers are found at run time, so building needs none.
//!
//! | Step | Here |
//! |---|---|
//! | Find a device | [`Machine::survey`], [`Machine::choose`] |
//! | Put arguments on it | [`Device::open`], with [`Argument`]s |
//! | Load kernels, launch them, read back | [`Session`], and [`Counted`] to add counters on the way |
//!
//! ```
//! use bbprof_counters::Ir;
//! use bbprof_runtime::Machine;
//!
//! match Machine::survey().choose(Ir::Spirv, None) {
//!     Ok(device) => println!("{device} loads SPIR-V"),
//!     Err(error) => assert!(error.to_string().contains("help:")),
//! }
//! ```

mod counted;
mod cuda;
mod device;
mod error;
mod opencl;
mod session;

pub use counted::Counted;
pub use device::{Device, Machine};
pub use error::Error;
pub use session::{Argument, Grid, KernelHandle, Manner, Session, Specialisation};
