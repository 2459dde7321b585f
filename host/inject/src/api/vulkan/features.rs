//! Adds what counters need to the features and extensions of a new device.

use std::ffi::{CStr, c_char};

use ash::vk::{self, ShaderStageFlags as Stages, StructureType, TaggedStructure};
use bbprof_protocol::{Reason, SkipCode, VulkanDevice};

use super::arena::{Arena, Link, array, find, joined};
use super::instance::Instance;

/// What counters can use on a device.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    /// The stages that can store.
    stores: Stages,
    /// Those that can sum over a subgroup.
    sums: Stages,
    has_int64: bool,
    has_atomics64: bool,
    pub(super) subgroup_size: u32,
    /// Whether addresses are a part of its version, and no extension.
    pub(super) has_core_addresses: bool,
}

impl Abilities {
    pub(super) fn for_stage(&self, stage: Stages) -> Result<VulkanDevice, Reason> {
        let usual = Stages::COMPUTE | Stages::FRAGMENT;
        let Self { has_int64, has_atomics64, .. } = *self;
        match self.stores.contains(stage) {
            true => Ok(VulkanDevice {
                has_int64,
                has_atomics64,
                has_subgroups: self.sums.contains(usual | stage),
            }),
            false => Err(lacks("its device has no stores in this stage")),
        }
    }
}

fn lacks(what: &str) -> Reason {
    SkipCode::UnsupportedDevice.because(what)
}

/// The application's request, with ours. Its own structures may be read-only.
pub(super) struct Request {
    pub(super) info: vk::DeviceCreateInfo<'static>,
    pub(super) abilities: Abilities,
    _memory: (Arena, Vec<*const c_char>),
}

struct Chain(Arena, Vec<Link>);

impl Chain {
    unsafe fn get<'a, T: TaggedStructure>(&self) -> Option<&'a mut T> {
        unsafe {
            self.1
                .iter()
                .find(|&&link| (*link).s_type == T::STRUCTURE_TYPE)
                .map(|&link| &mut *link.cast())
        }
    }

    unsafe fn get_or_add<'a, T: TaggedStructure + Copy + Default>(&mut self) -> &'a mut T {
        unsafe {
            self.get().unwrap_or_else(|| {
                let new = self.0.keep(T::default());
                self.1.push(new.cast());
                &mut *new
            })
        }
    }
}

pub(super) unsafe fn request(
    instance: &Instance,
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'static>,
) -> Result<Request, Reason> {
    unsafe {
        let raw = &instance.raw;
        let version =
            raw.get_physical_device_properties(physical).api_version.min(instance.version);
        let offered = raw.enumerate_device_extension_properties(physical).unwrap_or_default();
        let is_core = version >= vk::API_VERSION_1_2;
        let has =
            |name| is_core || offered.iter().any(|own| own.extension_name_as_c_str() == Ok(name));
        let mut extensions =
            array(info.pp_enabled_extension_names, info.enabled_extension_count).to_vec();
        let is_enabled =
            |all: &[*const c_char], name| all.iter().any(|&own| CStr::from_ptr(own) == name);
        if is_enabled(&extensions, vk::EXT_BUFFER_DEVICE_ADDRESS_NAME) {
            return Err(lacks(
                "the application uses VK_EXT_buffer_device_address, which excludes the addresses of counters",
            ));
        }
        if find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next)
            .is_some_and(|own| own.physical_device_count > 1)
        {
            return Err(lacks("its device is a group of several"));
        }
        let no_addresses = || lacks("its device has no buffer addresses, or no Vulkan 1.1");
        if version < vk::API_VERSION_1_1 || !has(vk::KHR_BUFFER_DEVICE_ADDRESS_NAME) {
            return Err(no_addresses());
        }

        let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures::default();
        let mut atomics = vk::PhysicalDeviceShaderAtomicInt64Features::default();
        let mut model = vk::PhysicalDeviceVulkanMemoryModelFeatures::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut addresses);
        if has(vk::KHR_SHADER_ATOMIC_INT64_NAME) {
            all = all.push_next(&mut atomics);
        }
        if has(vk::KHR_VULKAN_MEMORY_MODEL_NAME) {
            all = all.push_next(&mut model);
        }
        raw.get_physical_device_features2(physical, &mut all);
        let (plain, mut subgroups) =
            (all.features, vk::PhysicalDeviceSubgroupProperties::default());
        raw.get_physical_device_properties2(
            physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
        );
        if addresses.buffer_device_address == vk::FALSE {
            return Err(no_addresses());
        }
        let atomics64 = atomics.shader_buffer_int64_atomics & plain.shader_int64;

        let (mut info, mut chain) = (*info, Chain(Arena::default(), Vec::new()));
        chain.1 = chain.0.chain(info.p_next);
        chain.0.close().map_err(|error| SkipCode::Internal.because(error.to_string()))?;
        let features = match chain.get::<vk::PhysicalDeviceFeatures2>() {
            Some(own) => &mut own.features,
            None => {
                let copy =
                    chain.0.keep(info.p_enabled_features.as_ref().copied().unwrap_or_default());
                info.p_enabled_features = copy;
                &mut *copy
            }
        };
        features.shader_int64 |= plain.shader_int64;
        features.fragment_stores_and_atomics |= plain.fragment_stores_and_atomics;
        features.vertex_pipeline_stores_and_atomics |= plain.vertex_pipeline_stores_and_atomics;
        // Under Vulkan's memory model, even older shaders need a feature for atomics of the whole device.
        let scope = model.vulkan_memory_model_device_scope;
        // A version's structure excludes those of the single features.
        if let Some(own) = chain.get::<vk::PhysicalDeviceVulkan12Features>() {
            own.buffer_device_address = vk::TRUE;
            own.shader_buffer_int64_atomics |= atomics64;
            own.vulkan_memory_model_device_scope |= own.vulkan_memory_model & scope;
        } else {
            chain
                .get_or_add::<vk::PhysicalDeviceBufferDeviceAddressFeatures>()
                .buffer_device_address = vk::TRUE;
            if atomics64 == vk::TRUE {
                chain
                    .get_or_add::<vk::PhysicalDeviceShaderAtomicInt64Features>()
                    .shader_buffer_int64_atomics = vk::TRUE;
            }
            if let Some(own) = chain.get::<vk::PhysicalDeviceVulkanMemoryModelFeatures>() {
                own.vulkan_memory_model_device_scope |= own.vulkan_memory_model & scope;
            }
        }
        let needed = [
            (vk::KHR_BUFFER_DEVICE_ADDRESS_NAME, true),
            (vk::KHR_SHADER_ATOMIC_INT64_NAME, atomics64 == vk::TRUE),
        ];
        for (name, is_needed) in needed {
            if is_needed && !is_core && !is_enabled(&extensions, name) {
                extensions.push(name.as_ptr());
            }
        }
        (info.pp_enabled_extension_names, info.enabled_extension_count) =
            (extensions.as_ptr(), extensions.len() as u32);
        // The loader's own structures must stay ahead of the application's.
        chain.1.sort_by_key(|&link| (*link).s_type != StructureType::LOADER_DEVICE_CREATE_INFO);
        info.p_next = joined(&chain.1);

        let only_if = |feature, stages| if feature == vk::TRUE { stages } else { Stages::empty() };
        let sums = vk::SubgroupFeatureFlags::BASIC | vk::SubgroupFeatureFlags::ARITHMETIC;
        let abilities = Abilities {
            stores: Stages::COMPUTE
                | only_if(plain.fragment_stores_and_atomics, Stages::FRAGMENT)
                | only_if(plain.vertex_pipeline_stores_and_atomics, !Stages::FRAGMENT),
            sums: only_if(
                subgroups.supported_operations.contains(sums).into(),
                subgroups.supported_stages,
            ),
            has_int64: plain.shader_int64 == vk::TRUE,
            has_atomics64: atomics64 == vk::TRUE,
            subgroup_size: subgroups.subgroup_size,
            has_core_addresses: is_core,
        };
        Ok(Request { info, abilities, _memory: (chain.0, extensions) })
    }
}
