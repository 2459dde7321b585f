//! Lets the one query of a device ask through the loader.

use std::ptr::null_mut;

use bbprof_driver::opencl::Query;
use opencl3::device::Device;
use opencl3::error_codes::CL_SUCCESS;

pub(super) struct Asked(pub(super) Device);

impl Query for Asked {
    fn info(&self, what: u32, out: &mut [u8]) -> Option<usize> {
        let (start, mut size) = (if out.is_empty() { null_mut() } else { out.as_mut_ptr() }, 0);
        let loader = cl3::load_library().as_ref().ok()?;
        let status =
            loader.clGetDeviceInfo(self.0.id(), what, out.len(), start.cast(), &mut size)?;
        (status == CL_SUCCESS).then_some(size)
    }
}
