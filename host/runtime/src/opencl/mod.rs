//! The OpenCL back end.

mod devices;
mod program;
mod session;

pub(crate) use devices::devices;
pub use devices::opencl_facts;
pub(crate) use session::OpenCl;
