//! What the driver says of itself and its devices.

use std::ffi::{CStr, c_int};

use super::functions::Driver;
use super::types::device_attribute::{CAPACITY, MAJOR, MINOR, MULTIPROCESSORS};
use super::types::function_attribute::{LOCAL_BYTES, REGISTERS, STATIC_SHARED_BYTES};
use super::types::{Handle, Status, name, out};
use crate::Usage;

impl Driver {
    /// The name of `status`.
    pub fn explain(&self, status: Status) -> String {
        // SAFETY: the driver gives a static C string.
        let known = unsafe { name(|name| self.cuGetErrorName(status, name)) };
        known.unwrap_or_else(|| format!("CUDA error {}", status.0))
    }

    /// The newest CUDA that the driver supports, such as "13.0".
    pub fn version(&self) -> String {
        // SAFETY: it only writes its result.
        let version = out(|version| unsafe { self.cuDriverGetVersion(version) }).unwrap_or(0);
        format!("{}.{}", version / 1000, version % 1000 / 10)
    }

    pub fn devices(&self) -> impl Iterator<Item = c_int> {
        // SAFETY: it only writes its result.
        (0..).map_while(|ordinal| out(|device| unsafe { self.cuDeviceGet(device, ordinal) }).ok())
    }

    pub fn device_name(&self, device: c_int) -> String {
        let mut name = [0u8; 256];
        // SAFETY: it writes no more than it has room for, which leaves the last byte a NUL.
        unsafe { self.cuDeviceGetName(name.as_mut_ptr().cast(), 255, device) };
        CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
    }

    /// An attribute that the driver does not know is 0.
    pub fn device_attribute(&self, device: c_int, attribute: c_int) -> u32 {
        // SAFETY: it only writes its result.
        out(|value| unsafe { self.cuDeviceGetAttribute(value, attribute, device) }).unwrap_or(0)
            as u32
    }

    /// As in 90.
    pub fn architecture(&self, device: c_int) -> u32 {
        10 * self.device_attribute(device, MAJOR) + self.device_attribute(device, MINOR)
    }

    /// What a kernel with these `attributes` takes of `device`, with so much dynamic shared memory.
    pub fn usage(
        &self,
        device: c_int,
        attributes: impl Fn(c_int) -> Result<c_int, Status>,
        shared_bytes: u64,
    ) -> Result<Usage, Status> {
        Ok(Usage {
            registers: Some(attributes(REGISTERS)? as u32),
            private_bytes: attributes(LOCAL_BYTES)? as u64,
            local_bytes: attributes(STATIC_SHARED_BYTES)? as u64 + shared_bytes,
            multiprocessors: self.device_attribute(device, MULTIPROCESSORS),
            capacity: Some(CAPACITY.map(|attribute| self.device_attribute(device, attribute))),
        })
    }

    /// The calling thread's context, or null.
    pub fn current_context(&self) -> Handle {
        // SAFETY: it only writes its result.
        out(|context| unsafe { self.cuCtxGetCurrent(context) }).unwrap_or_default()
    }
}
