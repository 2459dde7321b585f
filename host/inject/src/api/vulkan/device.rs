//! A device as the layer below has it, with the objects of ours that do not depend on the application's.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk;
use bbprof_protocol::Reason;

use super::arena::array;
use super::features::Abilities;
use super::held::Holds;
use super::instance::{Instance, LOADER_DATA, loader_info};
use super::memory::Memory;
use super::timestamps::Pools;

pub(super) type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

pub(super) struct Device {
    pub(super) raw: Arc<ash::Device>,
    pub(super) find: vk::PFN_vkGetDeviceProcAddr,
    /// To be called only if the application has made shader objects.
    pub(super) objects: ash::ext::shader_object::DeviceFn,
    pub(super) set_loader_data: Option<SetLoaderData>,
    pub(super) properties: vk::PhysicalDeviceProperties,
    pub(super) families: Vec<vk::QueueFamilyProperties>,
    pub(super) abilities: Result<Abilities, Reason>,
    pub(super) memory: Memory,
    pub(super) holds: Holds,
    pub(super) query_pools: Arc<Pools>,
}

impl Device {
    pub(super) unsafe fn new(
        (instance, physical): (&Instance, vk::PhysicalDevice),
        (handle, info): (vk::Device, &vk::DeviceCreateInfo),
        find: vk::PFN_vkGetDeviceProcAddr,
        abilities: Result<Abilities, Reason>,
    ) -> Self {
        unsafe {
            let load = |name: &CStr| {
                find(handle, name.as_ptr()).map_or(std::ptr::null(), |own| own as *const c_void)
            };
            let raw = Arc::new(ash::Device::load_with(load, handle));
            let is_core = abilities.as_ref().is_ok_and(|own| own.has_core_addresses);
            let address = load(if is_core {
                c"vkGetBufferDeviceAddress"
            } else {
                c"vkGetBufferDeviceAddressKHR"
            });
            let families = array(info.p_queue_create_infos, info.queue_create_info_count).iter();
            let kind = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
            Self {
                find,
                objects: ash::ext::shader_object::DeviceFn::load(load),
                set_loader_data: loader_info(info.p_next, kind, LOADER_DATA)
                    .and_then(|own| transmute::<*mut c_void, Option<SetLoaderData>>(own.value)),
                properties: instance.raw.get_physical_device_properties(physical),
                families: instance.raw.get_physical_device_queue_family_properties(physical),
                abilities,
                memory: Memory::new(
                    raw.clone(),
                    instance.raw.get_physical_device_memory_properties(physical),
                    families.map(|own| own.queue_family_index).collect(),
                    transmute::<*const c_void, Option<vk::PFN_vkGetBufferDeviceAddress>>(address),
                ),
                holds: Holds::new(raw.clone()),
                query_pools: Pools::new(raw.clone()),
                raw,
            }
        }
    }

    pub(super) fn name(&self) -> String {
        let name = self.properties.device_name_as_c_str().unwrap_or_default();
        format!("{} (Vulkan)", name.to_string_lossy())
    }
}
