//! Instances, and what the loader tells a layer of the one below.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use super::arena::links;
use crate::core::lock;

/// Values of `VkLayerFunction`.
pub(super) const LINK: i32 = 0;
pub(super) const LOADER_DATA: i32 = 1;

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
pub(super) struct LoaderInfo {
    base: vk::BaseOutStructure<'static>,
    function: i32,
    pub(super) value: *mut c_void,
}

/// The layer below. For an instance, the last is another function, which is not used.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Below {
    next: *mut c_void,
    pub(super) of_instance: vk::PFN_vkGetInstanceProcAddr,
    pub(super) of_device: Option<vk::PFN_vkGetDeviceProcAddr>,
}

pub(super) struct Instance {
    pub(super) raw: ash::Instance,
    pub(super) version: u32,
    pub(super) find: vk::PFN_vkGetInstanceProcAddr,
}

pub(super) static INSTANCES: Mutex<Vec<(usize, Arc<Instance>)>> = Mutex::new(Vec::new());

/// What a dispatchable object has in common with its instance, or with its device.
pub(super) unsafe fn key(handle: impl Handle) -> usize {
    unsafe { (handle.as_raw() as *const usize).as_ref() }.copied().unwrap_or(0)
}

pub(super) unsafe fn instance_of(handle: impl Handle) -> Option<Arc<Instance>> {
    let key = unsafe { key(handle) };
    lock(&INSTANCES).iter().find(|own| own.0 == key).map(|own| own.1.clone())
}

pub(super) unsafe fn loader_info<'a>(
    chain: *const c_void,
    kind: vk::StructureType,
    function: i32,
) -> Option<&'a mut LoaderInfo> {
    unsafe {
        let all = links(chain).filter(|&link| (*link).s_type == kind);
        all.map(|link| &mut *link.cast::<LoaderInfo>()).find(|own| own.function == function)
    }
}

/// Takes the layer below from the loader's list, which that one then reads on.
pub(super) unsafe fn below(chain: *const c_void, kind: vk::StructureType) -> Option<Below> {
    unsafe {
        let info = loader_info(chain, kind, LINK)?;
        let own = *info.value.cast::<Below>().as_ref()?;
        info.value = own.next;
        Some(own)
    }
}
