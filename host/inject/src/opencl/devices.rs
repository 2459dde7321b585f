//! What is known of each device.

use std::ffi::CStr;
use std::ptr::null_mut;

use bbprof_protocol::OpenClDevice;

use super::api::*;

const NVIDIA: u32 = 0x10de;
const CPU: u64 = 1 << 1;
const ALL_KINDS: u64 = 0xffff_ffff;
/// A version of 4 bytes and a name of 64.
pub(super) const NAME_VERSION_BYTES: usize = 68;

pub(super) fn describe(device: Device) -> OpenClDevice {
    let features = device.list::<u8>(DEVICE_OPENCL_C_FEATURES);
    let features: Vec<_> =
        features.chunks_exact(NAME_VERSION_BYTES).map(|named| until_nul(&named[4..])).collect();
    OpenClDevice {
        version: device.text(DEVICE_VERSION),
        extensions: device.text(DEVICE_EXTENSIONS),
        features: features.join(" "),
        il_versions: device.text(DEVICE_IL_VERSION),
        address_bits: device.get(DEVICE_ADDRESS_BITS).unwrap_or(64),
        has_images: device.get::<u32>(DEVICE_IMAGE_SUPPORT).is_some_and(|has| has != 0),
        is_full_profile: device.text(DEVICE_PROFILE) == "FULL_PROFILE",
        is_cpu: device.get::<u64>(DEVICE_TYPE).is_some_and(|kind| kind & CPU != 0),
        local_bytes: device.get(DEVICE_LOCAL_MEM_SIZE).unwrap_or(0),
        architecture: lowered_for(device),
    }
}

/// The form in which a device takes code with counters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Spirv,
    /// NVIDIA's binaries are PTX.
    Ptx,
}

pub(super) fn form(device: Device) -> Result<Form, String> {
    if device.text(DEVICE_IL_VERSION).contains("SPIR-V") {
        Ok(Form::Spirv)
    } else if device.get(DEVICE_VENDOR_ID) == Some(NVIDIA) {
        Ok(Form::Ptx)
    } else {
        Err("its device loads neither SPIR-V nor PTX; `bbprof devices` shows which runtimes do"
            .into())
    }
}

/// The architecture of a device that takes SPIR-V only as PTX.
pub(super) fn lowered_for(device: Device) -> Option<u32> {
    form(device).ok().filter(|&form| form == Form::Ptx)?;
    let major: u32 = device.get(DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?;
    Some(10 * major + device.get::<u32>(DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?)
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
