//! The OpenCL back end.

mod abilities;
mod devices;
mod program;
mod query;
mod session;

pub(crate) use devices::devices;
pub use devices::opencl_facts;
