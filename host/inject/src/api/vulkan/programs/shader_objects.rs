//! Keeps what a shader object was made of, and makes it again with other code.

use ash::prelude::VkResult;
use ash::vk::{self, Handle};

use super::{Info, Parts, Programs};
use crate::api::vulkan::arena::{array, find};
use crate::api::vulkan::device::Device;
use crate::api::vulkan::shaders::{Code, Module, Shader, only_binary};

impl Programs {
    pub(in crate::api::vulkan) unsafe fn add_object(
        &self,
        device: &Device,
        handle: vk::ShaderEXT,
        mut info: vk::ShaderCreateInfoEXT<'static>,
        has_allocator: bool,
    ) {
        unsafe {
            let module = match info.code_type {
                vk::ShaderCodeTypeEXT::SPIRV => Ok(Module::new(info.p_code.cast(), info.code_size)),
                _ => Err(only_binary("a shader binary")),
            };
            let mut shader =
                Shader::new(module, info.stage, info.p_name, info.p_specialization_info);
            let required =
                find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next);
            shader.subgroup_size = required.map(|own| own.required_subgroup_size);
            let mut parts = Parts {
                shaders: vec![shader],
                held: array(info.p_set_layouts, info.set_layout_count)
                    .iter()
                    .map(|&own| device.holds.hold(own))
                    .collect(),
                is_linked: info.flags.contains(vk::ShaderCreateFlagsEXT::LINK_STAGE),
                borrows: has_allocator,
                ..Parts::default()
            };
            // Copies are made one by one, and then all of them are bound or none.
            info.flags &= !vk::ShaderCreateFlagsEXT::LINK_STAGE;
            info.p_next = parts.chain(info.p_next);
            info.p_set_layouts = parts.arena.array(info.p_set_layouts, info.set_layout_count);
            info.p_push_constant_ranges =
                parts.arena.array(info.p_push_constant_ranges, info.push_constant_range_count);
            self.add(device, handle, Info::Object(info), parts);
        }
    }
}

pub(super) unsafe fn create(
    device: &Device,
    mut info: vk::ShaderCreateInfoEXT<'static>,
    shaders: &[Shader],
    code: &[Code],
) -> VkResult<u64> {
    let (words, constants, mut made) =
        (&code[0].words, code[0].specialisation(), vk::ShaderEXT::null());
    (info.p_code, info.code_size) = (words.as_ptr().cast(), 4 * words.len());
    (info.p_name, info.p_specialization_info) =
        (shaders[0].entry_point.as_ptr(), (&raw const constants).cast());
    unsafe {
        (device.objects.create_shaders_ext)(
            device.raw.handle(),
            1,
            &info,
            std::ptr::null(),
            &mut made,
        )
        .result_with_success(made.as_raw())
    }
}
