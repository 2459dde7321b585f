//! The devices that Vulkan's loader finds.
#![allow(unsafe_code, reason = "it calls a driver")]

use ash::prelude::VkResult;
use ash::vk;

/// A device of Vulkan.
#[derive(Debug)]
#[non_exhaustive]
pub struct VulkanDevice {
    /// What its driver calls it.
    pub name: String,
    /// Of Vulkan, as in 1.3.
    pub version: (u32, u32),
    /// Whether its buffers have addresses, which counters need under `bbprof run`.
    pub has_addresses: bool,
}

/// The devices that shaders can run on. Without a loader or a driver, there are none.
pub fn vulkan_devices() -> Vec<VulkanDevice> {
    // SAFETY: this loads the system's loader.
    let entry = unsafe { ash::Entry::load() };
    entry.ok().and_then(|entry| survey(&entry).ok()).unwrap_or_default()
}

fn survey(entry: &ash::Entry) -> VkResult<Vec<VulkanDevice>> {
    // SAFETY: the instance outlives all calls with it.
    unsafe {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let describe = |physical| {
            let own = instance.get_physical_device_properties(physical);
            let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures::default();
            if own.api_version >= vk::API_VERSION_1_1 {
                instance.get_physical_device_features2(
                    physical,
                    &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut addresses),
                );
            }
            VulkanDevice {
                name: own.device_name_as_c_str().unwrap_or_default().to_string_lossy().into(),
                version: (
                    vk::api_version_major(own.api_version),
                    vk::api_version_minor(own.api_version),
                ),
                has_addresses: addresses.buffer_device_address == vk::TRUE,
            }
        };
        let found = instance
            .enumerate_physical_devices()
            .map(|all| all.into_iter().map(describe).collect());
        instance.destroy_instance(None);
        found
    }
}
