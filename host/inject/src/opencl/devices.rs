//! What is known of each device.

use std::ffi::CStr;

use bbprof_protocol::OpenClDevice;

use super::api::*;

const NVIDIA: u32 = 0x10de;
const CPU: u64 = 1 << 1;

pub(super) fn describe(device: Device) -> OpenClDevice {
    // Each feature is a version of 4 bytes and a name of 64.
    let features = device.list::<u8>(DEVICE_OPENCL_C_FEATURES);
    let features: Vec<_> = features.chunks_exact(68).map(|named| until_nul(&named[4..])).collect();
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
