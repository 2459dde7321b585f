//! Finds the OpenCL devices and what each can do.

use std::sync::Arc;

use bbprof_counters::Ir;
use bbprof_driver::opencl::{OpenClDevice, Query};
use bbprof_pipeline::{OpenClFacts, Target};
use opencl3::device::{self as cl, CL_DEVICE_TYPE_ALL};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::abilities::{can_enqueue, spirv_versions};
use super::query::Asked;
use super::session::OpenCl;
use crate::device::{Backend, Device};
use crate::error::{Error, Missing};
use crate::session::{Argument, Session};

/// Every device, GPUs first, or why there is none.
pub(crate) fn devices() -> Result<Vec<Device>, Missing> {
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Err(Missing::OpenClLoader);
        }
        found => found.unwrap_or_default(),
    };
    let mut devices = Vec::new();
    for platform in platforms {
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        devices.extend(ids.into_iter().map(|id| describe(platform, cl::Device::new(id))));
    }
    devices.sort_by_key(|device| matches!(&device.target, Target::OpenCl(facts) if facts.is_cpu));
    if devices.is_empty() { Err(Missing::OpenClRuntime) } else { Ok(devices) }
}

#[derive(Debug)]
struct Handle(cl::Device);

impl Backend for Handle {
    fn open(&self, target: &Target, arguments: &[Argument]) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(OpenCl::open(self.0, target, arguments)?))
    }
}

/// What counters need to know of `device`.
#[doc(hidden)]
pub fn opencl_facts(device: &OpenClDevice) -> OpenClFacts {
    OpenClFacts {
        extensions: device.extensions.clone(),
        is_full_profile: device.is_full_profile,
        is_cpu: device.is_cpu,
        local_bytes: device.local_bytes,
        architecture: device.architecture,
    }
}

fn describe(platform: Platform, device: cl::Device) -> Device {
    let facts = opencl_facts(&Asked(device).describe());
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
        backend: Arc::new(Handle(device)),
    }
}
