//! The OpenCL back end.

mod abilities;
mod devices;
mod program;
mod session;

pub(crate) use devices::devices;
pub use devices::opencl_facts;
