//! What an OpenCL device can do, where a session depends on it.

use opencl3::device as cl;

/// The versions of SPIR-V that `device` loads, such as "1.0 to 1.4".
pub(super) fn spirv_versions(device: cl::Device) -> Option<String> {
    let listed = device.il_version().ok()?;
    let versions = || listed.split_whitespace().filter_map(|name| name.strip_prefix("SPIR-V_"));
    let (oldest, newest) = (versions().min()?, versions().max()?);
    Some(if oldest == newest { newest.into() } else { format!("{oldest} to {newest}") })
}

pub(super) fn can_enqueue(device: cl::Device) -> bool {
    device.max_on_device_queues().is_ok_and(|queues| queues > 0)
}
