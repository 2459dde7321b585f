//! What is known of each device.

use std::ffi::CStr;
use std::ptr::null_mut;

use bbprof_driver::opencl::{Form, Query};
use bbprof_protocol::{Reason, SkipCode};

use super::driver::*;

const ALL_KINDS: u64 = 0xffff_ffff;

impl Query for Device {
    fn info(&self, what: u32, out: &mut [u8]) -> Option<usize> {
        let (start, mut size) = (if out.is_empty() { null_mut() } else { out.as_mut_ptr() }, 0);
        // SAFETY: the pointer is null, or to as many bytes as the driver is told.
        (unsafe { self.ask(what, out.len(), start.cast(), &mut size) } == SUCCESS).then_some(size)
    }
}

/// How `device` takes code with counters.
pub(super) fn form(device: Device) -> Result<Form, Reason> {
    device.form().ok_or_else(|| {
        SkipCode::UnsupportedDevice.because(
            "its device loads neither SPIR-V nor PTX; `bbprof devices` shows which runtimes do",
        )
    })
}

pub(super) fn of(platform: Platform) -> Vec<Device> {
    let mut count = 0;
    // SAFETY: the second call has room for as many as it is told.
    unsafe {
        clGetDeviceIDs(platform, ALL_KINDS, 0, null_mut(), &mut count);
        let mut all = vec![Device(0); count as usize];
        let status = clGetDeviceIDs(platform, ALL_KINDS, count, all.as_mut_ptr(), null_mut());
        if status == SUCCESS { all } else { Vec::new() }
    }
}

/// The extension function `name` of the platform that `device` belongs to.
///
/// # Safety
/// `F` is that function's type.
pub(super) unsafe fn extension<F>(device: Device, name: &CStr) -> Option<F> {
    // SAFETY: the name is a C string, and by the caller the address is a function of type `F`.
    unsafe {
        let found =
            clGetExtensionFunctionAddressForPlatform(device.get(DEVICE_PLATFORM)?, name.as_ptr());
        (!found.is_null()).then(|| std::mem::transmute_copy(&found))
    }
}

/// Any device of `context`: they share a platform.
pub(super) fn any_of(context: Context) -> Option<Device> {
    context.list(CONTEXT_DEVICES).first().copied()
}

/// The device that `device` is a part of, or itself.
pub(super) fn root(device: Device) -> Device {
    let parent =
        |device: &Device| device.get::<Device>(DEVICE_PARENT_DEVICE).filter(|up| up.0 != 0);
    std::iter::successors(Some(device), parent).last().unwrap_or(device)
}
