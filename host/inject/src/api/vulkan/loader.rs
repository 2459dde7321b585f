//! The loader's interface for layers, in version 2: it makes instances and devices through us.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk;
use bbprof_protocol::SkipCode;

use super::device::Device;
use super::instance::{INSTANCES, Instance, below, instance_of, key};
use super::{features, hooks, state};
use crate::core::{guard, lock};

/// Subgroup operations came with this version.
const LEAST_VERSION: u32 = vk::API_VERSION_1_1;
#[repr(C)]
struct Negotiation {
    kind: i32,
    next: *mut c_void,
    version: u32,
    of_instance: vk::PFN_vkGetInstanceProcAddr,
    of_device: vk::PFN_vkGetDeviceProcAddr,
    of_physical_device: *const c_void,
}

/// The manifest names this, so that the library exports nothing that an application could take for Vulkan's.
#[unsafe(no_mangle)]
unsafe extern "system" fn bbprof_vulkan_negotiate(offer: &mut Negotiation) -> vk::Result {
    if offer.version < 2 {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    (offer.version, offer.of_physical_device) = (2, std::ptr::null());
    (offer.of_instance, offer.of_device) = (of_instance, of_device);
    vk::Result::SUCCESS
}

unsafe extern "system" fn of_instance(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    unsafe {
        let own = match CStr::from_ptr(name).to_bytes() {
            b"vkGetInstanceProcAddr" => of_instance as *const (),
            b"vkGetDeviceProcAddr" => of_device as _,
            b"vkCreateInstance" => create_instance as _,
            b"vkDestroyInstance" => destroy_instance as _,
            b"vkCreateDevice" => create_device as _,
            _ => return hooks::instead_of(name, (instance_of(instance)?.find)(instance, name)),
        };
        transmute::<*const (), vk::PFN_vkVoidFunction>(own)
    }
}

unsafe extern "system" fn of_device(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => {
                transmute::<*const (), vk::PFN_vkVoidFunction>(of_device as _)
            }
            _ => hooks::instead_of(name, (state::of(device)?.device.find)(device, name)),
        }
    }
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    instance: *mut vk::Instance,
) -> vk::Result {
    unsafe {
        let find = below(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)
            .map(|own| own.of_instance);
        let real = find.and_then(|find| find(vk::Instance::null(), c"vkCreateInstance".as_ptr()));
        let (Some(find), Some(real)) = (find, real) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let mut application = info.p_application_info.as_ref().copied().unwrap_or_default();
        application.api_version = application.api_version.max(LEAST_VERSION);
        let raised = vk::InstanceCreateInfo { p_application_info: &application, ..*info };
        let status = transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateInstance>(real)(
            &raised, allocator, instance,
        );
        if status == vk::Result::SUCCESS {
            let load = |name: &CStr| {
                find(*instance, name.as_ptr()).map_or(std::ptr::null(), |own| own as _)
            };
            let own = Instance {
                raw: ash::Instance::load_with(load, *instance),
                version: application.api_version,
                find,
            };
            lock(&INSTANCES).push((key(*instance), own.into()));
        }
        status
    }
}

unsafe extern "system" fn destroy_instance(
    instance: vk::Instance,
    allocator: Option<&vk::AllocationCallbacks>,
) {
    unsafe {
        let Some(own) = instance_of(instance) else { return };
        lock(&INSTANCES).retain(|other| !Arc::ptr_eq(&other.1, &own));
        own.raw.destroy_instance(allocator);
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'static>,
    allocator: *const vk::AllocationCallbacks,
    device: *mut vk::Device,
) -> vk::Result {
    unsafe {
        let kind = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
        let found =
            instance_of(physical).zip(below(info.p_next, kind)).and_then(|(instance, below)| {
                let real = (below.of_instance)(instance.raw.handle(), c"vkCreateDevice".as_ptr())?;
                Some((
                    instance,
                    below,
                    below.of_device?,
                    transmute::<unsafe extern "system" fn(), vk::PFN_vkCreateDevice>(real),
                ))
            });
        let Some((instance, below, find, real)) = found else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let request = guard(|| features::request(&instance, physical, info));
        let abilities = request
            .unwrap_or_else(|| Err(SkipCode::Internal.because("bbprof failed on its device")))
            .and_then(|own| {
                let made = real(physical, &own.info, allocator, device).result();
                let refusal = "the driver refused a device with the features that counters need";
                made.map(|()| own.abilities).map_err(|_| SkipCode::DriverRefused.because(refusal))
            });
        if abilities.is_err()
            && let Err(status) = real(physical, info, allocator, device).result()
        {
            return status;
        }

        // Some loaders give the functions of an instance's extensions only for that.
        let next = hooks::NAMES.iter().map(|name| {
            let is_of_instance = name.contains("DebugUtils");
            let name = CStr::from_bytes_until_nul(name.as_bytes()).ok()?;
            let of_instance = || (below.of_instance)(instance.raw.handle(), name.as_ptr());
            find(*device, name.as_ptr()).or_else(|| is_of_instance.then(of_instance).flatten())
        });
        let own = Device::new((&instance, physical), (*device, info), find, abilities);
        state::add(own, next.collect());
        vk::Result::SUCCESS
    }
}
