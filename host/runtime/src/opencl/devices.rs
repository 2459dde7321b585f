//! Finds the OpenCL devices and what each can do.

use bbprof_counters::Ir;
use bbprof_pipeline::{OpenClFacts, Target};
use opencl3::device::{self as cl, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use crate::Device;
use crate::device::Backend;

/// Every device, GPUs first, or why there is none.
pub(crate) fn devices() -> Result<Vec<Device>, &'static str> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err("no OpenCL loader (libOpenCL.so.1)");
        }
        found => found.unwrap_or_default(),
    };
    let mut devices = Vec::new();
    for platform in platforms {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        devices.extend(ids.into_iter().map(|id| describe(platform, cl::Device::new(id))));
    }
    devices.sort_by_key(|device| matches!(&device.target, Target::OpenCl(facts) if facts.is_cpu));
    if devices.is_empty() {
        Err("an OpenCL loader, but no runtime for it to load")
    } else {
        Ok(devices)
    }
}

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

/// The architecture of an NVIDIA device that loads no SPIR-V by itself.
fn architecture(device: cl::Device) -> Option<u32> {
    let major = device.compute_capability_major_nv().ok()?;
    let minor = device.compute_capability_minor_nv().ok()?;
    let is_nvidia = device.extensions().ok()?.contains("cl_nv_device_attribute_query");
    (is_nvidia && spirv_versions(device).is_none()).then_some(10 * major + minor)
}

fn describe(platform: Platform, device: cl::Device) -> Device {
    let facts = OpenClFacts {
        extensions: device.extensions().unwrap_or_default(),
        is_full_profile: device.profile().is_ok_and(|profile| profile == "FULL_PROFILE"),
        is_cpu: device.dev_type().is_ok_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0),
        local_bytes: device.local_mem_size().unwrap_or(0),
        architecture: architecture(device),
    };
    let spirv = spirv_versions(device);
    let optional = [
        ("64-bit atomics", facts.has("cl_khr_int64_base_atomics")),
        ("subgroups", facts.has("cl_khr_subgroups")),
        ("generic pointers", device.generic_address_space_support().unwrap_or(false)),
        ("collectives", device.work_group_collective_functions_support().unwrap_or(false)),
        ("uneven groups", device.non_uniform_work_group_support().unwrap_or(false)),
        ("device enqueue", can_enqueue(device)),
    ];
    let optional = optional.into_iter().filter(|&(_, has)| has).map(|(name, _)| name.to_owned());
    let runtime = platform
        .name()
        .unwrap_or_default()
        .replace("Portable Computing Language", "PoCL")
        .replace("NVIDIA CUDA", "NVIDIA OpenCL");
    let ptx = runtime.starts_with("NVIDIA").then_some(Ir::Ptx);
    let loads_spirv = spirv.is_some() || facts.architecture.is_some();
    Device {
        name: device.name().unwrap_or_default().trim().into(),
        driver: format!("{runtime} {}", device.driver_version().unwrap_or_default()),
        loads: loads_spirv.then_some(Ir::Spirv).into_iter().chain(ptx).collect(),
        abilities: spirv.iter().map(|range| format!("SPIR-V {range}")).chain(optional).collect(),
        target: Target::OpenCl(facts),
        backend: Backend::OpenCl(device),
    }
}
