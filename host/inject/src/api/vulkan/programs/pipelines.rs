//! Keeps what a pipeline was made of, and makes it again with other code. That never goes into a cache.

use std::ffi::c_void;
use std::ptr::null;

use ash::prelude::VkResult;
use ash::vk::{self, Handle, PipelineCreateFlags as Flags, StructureType as Type, TaggedStructure};
use bbprof_protocol::SkipCode;

use super::{Info, Parts, Programs};
use crate::api::vulkan::arena::{array, find, joined, links, text};
use crate::api::vulkan::device::Device;
use crate::api::vulkan::shaders::{Code, Module, Shader, only_binary};
use crate::core::lock;

/// `VkPipelineBinaryInfoKHR`, which starts as `VkPipelineLibraryCreateInfoKHR` does.
const BINARIES: Type = Type::from_raw(1_000_483_002);
/// Those that hold no pointer.
const FLAT: [Type; 13] = [
    Type::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT,
    Type::PIPELINE_COLOR_BLEND_ADVANCED_STATE_CREATE_INFO_EXT,
    Type::PIPELINE_COMPILER_CONTROL_CREATE_INFO_AMD,
    Type::PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR,
    Type::PIPELINE_RASTERIZATION_CONSERVATIVE_STATE_CREATE_INFO_EXT,
    Type::PIPELINE_RASTERIZATION_DEPTH_CLIP_STATE_CREATE_INFO_EXT,
    Type::PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_KHR,
    Type::PIPELINE_RASTERIZATION_PROVOKING_VERTEX_STATE_CREATE_INFO_EXT,
    Type::PIPELINE_RASTERIZATION_STATE_STREAM_CREATE_INFO_EXT,
    Type::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT,
    Type::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
    Type::PIPELINE_TESSELLATION_DOMAIN_ORIGIN_STATE_CREATE_INFO,
    Type::PIPELINE_VIEWPORT_DEPTH_CLIP_CONTROL_CREATE_INFO_EXT,
];
/// Those that concern only the original, or that are given anew.
const DROPPED: [Type; 6] = [
    BINARIES,
    Type::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
    Type::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
    Type::PIPELINE_LIBRARY_CREATE_INFO_KHR,
    Type::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
    Type::SHADER_MODULE_CREATE_INFO,
];
const DROPPED_FLAGS: u32 = Flags::DERIVATIVE.as_raw()
    | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED.as_raw()
    | Flags::EARLY_RETURN_ON_FAILURE.as_raw();
/// `VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR`, after which a pipeline holds on to its binaries.
const CAPTURES_DATA: u64 = 1 << 31;

impl Parts {
    pub(super) unsafe fn chain(&mut self, first: *const c_void) -> *const c_void {
        unsafe {
            let mut all = self.arena.chain(first);
            all.retain(|&link| !DROPPED.contains(&(*link).s_type));
            for &link in &all {
                match (*link).s_type {
                    Type::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR => {
                        let flags =
                            &mut (*link.cast::<vk::PipelineCreateFlags2CreateInfoKHR>()).flags;
                        *flags &= !vk::PipelineCreateFlags2KHR::from_raw(
                            u64::from(DROPPED_FLAGS) | CAPTURES_DATA,
                        );
                    }
                    Type::PIPELINE_RENDERING_CREATE_INFO => {
                        let own = &mut *link.cast::<vk::PipelineRenderingCreateInfo>();
                        own.p_color_attachment_formats = self
                            .arena
                            .array(own.p_color_attachment_formats, own.color_attachment_count);
                    }
                    Type::PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_KHR => {
                        let own =
                            &mut *link.cast::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
                        own.p_vertex_binding_divisors = self
                            .arena
                            .array(own.p_vertex_binding_divisors, own.vertex_binding_divisor_count);
                    }
                    other => self.borrows |= !FLAT.contains(&other),
                }
            }
            joined(&all)
        }
    }

    /// Replaces `state` with a copy, and gives that.
    unsafe fn state<'a, T: Copy + TaggedStructure>(
        &mut self,
        state: &mut *const T,
    ) -> Option<&'a mut T> {
        let copy = self.arena.tagged(*state);
        *state = copy;
        unsafe {
            let base = copy.cast::<vk::BaseOutStructure>().as_mut()?;
            base.p_next = self.chain(base.p_next.cast()) as _;
            copy.as_mut()
        }
    }

    unsafe fn stage(
        &mut self,
        programs: &Programs,
        info: &vk::PipelineShaderStageCreateInfo<'static>,
    ) -> vk::PipelineShaderStageCreateInfo<'static> {
        unsafe {
            let inline = find::<vk::ShaderModuleCreateInfo>(info.p_next)
                .map(|own| Module::new(own.p_code.cast(), own.code_size));
            let name = find::<vk::DebugUtilsObjectNameInfoEXT>(info.p_next)
                .and_then(|own| text(own.p_object_name));
            inline.iter().for_each(|own| lock(&own.label).clone_from(&name));
            let module = lock(&programs.modules).get(&info.module).cloned().or(inline);
            let module =
                module.ok_or_else(|| only_binary("a module identifier or a pipeline binary"));
            let mut shader =
                Shader::new(module, info.stage, info.p_name, info.p_specialization_info);
            let required =
                find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next);
            shader.subgroup_size = required.map(|own| own.required_subgroup_size);
            self.shaders.push(shader);
            vk::PipelineShaderStageCreateInfo { p_next: self.chain(info.p_next), ..*info }
        }
    }

    /// What both kinds of pipeline have. It changes `flags` and `chain` to those of the copy.
    unsafe fn of_pipeline(
        flags: &mut Flags,
        chain: &mut *const c_void,
        has_allocator: bool,
    ) -> (Self, Flags) {
        unsafe {
            let wide = find::<vk::PipelineCreateFlags2CreateInfoKHR>(*chain);
            let given = wide.map_or(*flags, |own| Flags::from_raw(own.flags.as_raw() as u32));
            // Layouts with an allocator cannot be held.
            let mut parts = Self {
                is_linked: given.contains(Flags::LIBRARY_KHR),
                borrows: has_allocator,
                ..Self::default()
            };
            let mut binaries = links(*chain).filter(|&link| (*link).s_type == BINARIES);
            if binaries
                .any(|link| (*link.cast::<vk::PipelineLibraryCreateInfoKHR>()).library_count > 0)
            {
                parts.refusal = Some(only_binary("a pipeline binary"));
            } else if given.contains(Flags::INDIRECT_BINDABLE_NV) {
                parts.refusal =
                    Some(SkipCode::Unseen.because("the device binds its pipeline itself"));
            }
            (*flags, *chain) = (*flags & !Flags::from_raw(DROPPED_FLAGS), parts.chain(*chain));
            (parts, given)
        }
    }
}

impl Programs {
    pub(in crate::api::vulkan) unsafe fn add_compute(
        &self,
        device: &Device,
        handle: vk::Pipeline,
        mut info: vk::ComputePipelineCreateInfo<'static>,
        has_allocator: bool,
    ) {
        unsafe {
            let (mut parts, _) =
                Parts::of_pipeline(&mut info.flags, &mut info.p_next, has_allocator);
            info.stage = parts.stage(self, &info.stage);
            (info.base_pipeline_handle, info.base_pipeline_index) = (vk::Pipeline::null(), -1);
            parts.held.push(device.holds.hold(info.layout));
            self.add(device, handle, Info::Compute(info), parts);
        }
    }

    pub(in crate::api::vulkan) unsafe fn add_graphics(
        &self,
        device: &Device,
        handle: vk::Pipeline,
        mut info: vk::GraphicsPipelineCreateInfo<'static>,
        has_allocator: bool,
    ) {
        unsafe {
            let linked = find::<vk::PipelineLibraryCreateInfoKHR>(info.p_next)
                .map_or(&[][..], |own| array(own.p_libraries, own.library_count));
            let subsets =
                find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next).map(|own| own.flags);
            let (mut parts, flags) =
                Parts::of_pipeline(&mut info.flags, &mut info.p_next, has_allocator);
            parts.libraries = linked.iter().filter_map(|&own| self.find(own)).collect();
            // Stages are ignored unless the pipeline has state for them.
            let with_shaders = vk::GraphicsPipelineLibraryFlagsEXT::PRE_RASTERIZATION_SHADERS
                | vk::GraphicsPipelineLibraryFlagsEXT::FRAGMENT_SHADER;
            let is_whole = linked.is_empty() && !parts.is_linked;
            let has_stages = subsets.map_or(is_whole, |own| own.intersects(with_shaders));
            let stages = array(info.p_stages, if has_stages { info.stage_count } else { 0 });
            let stages = stages.iter().map(|own| parts.stage(self, own)).collect();

            if let Some(own) = parts.state(&mut info.p_vertex_input_state) {
                own.p_vertex_binding_descriptions = parts
                    .arena
                    .array(own.p_vertex_binding_descriptions, own.vertex_binding_description_count);
                own.p_vertex_attribute_descriptions = parts.arena.array(
                    own.p_vertex_attribute_descriptions,
                    own.vertex_attribute_description_count,
                );
            }
            if let Some(own) = parts.state(&mut info.p_viewport_state) {
                own.p_viewports = parts.arena.array(own.p_viewports, own.viewport_count);
                own.p_scissors = parts.arena.array(own.p_scissors, own.scissor_count);
            }
            if let Some(own) = parts.state(&mut info.p_color_blend_state) {
                own.p_attachments = parts.arena.array(own.p_attachments, own.attachment_count);
            }
            let mut early_tests =
                is_whole && !flags.contains(Flags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT);
            if let Some(own) = parts.state(&mut info.p_multisample_state) {
                own.p_sample_mask = parts.arena.array(
                    own.p_sample_mask,
                    own.rasterization_samples.as_raw().div_ceil(32).max(1),
                );
                early_tests &= own.alpha_to_coverage_enable == vk::FALSE;
            }
            if let Some(own) = parts.state(&mut info.p_dynamic_state) {
                own.p_dynamic_states =
                    parts.arena.array(own.p_dynamic_states, own.dynamic_state_count);
                let doubtful = [
                    vk::DynamicState::ALPHA_TO_COVERAGE_ENABLE_EXT,
                    vk::DynamicState::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT,
                ];
                early_tests &= !array(own.p_dynamic_states, own.dynamic_state_count)
                    .iter()
                    .any(|state| doubtful.contains(state));
            }
            parts.state(&mut info.p_input_assembly_state);
            parts.state(&mut info.p_tessellation_state);
            parts.state(&mut info.p_rasterization_state);
            parts.state(&mut info.p_depth_stencil_state);
            parts.shaders.iter_mut().for_each(|own| own.early_tests = early_tests);
            (info.base_pipeline_handle, info.base_pipeline_index) = (vk::Pipeline::null(), -1);
            parts
                .held
                .extend([device.holds.hold(info.layout), device.holds.hold(info.render_pass)]);
            self.add(device, handle, Info::Graphics(info, stages), parts);
        }
    }
}

/// What `create` makes of `stages` with this `code`.
unsafe fn with_stages(
    device: &Device,
    stages: &[vk::PipelineShaderStageCreateInfo<'static>],
    (shaders, code): (&[Shader], &[Code]),
    create: impl FnOnce(
        &[vk::PipelineShaderStageCreateInfo],
    ) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
) -> VkResult<u64> {
    unsafe {
        let module = |own: &Code| {
            device
                .raw
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&own.words), None)
        };
        let (modules, constants): (Vec<_>, Vec<_>) =
            code.iter().map(|own| (module(own), own.specialisation())).unzip();
        let stage = |(at, own): (usize, &vk::PipelineShaderStageCreateInfo<'static>)| {
            let p_specialization_info = (&raw const constants[at]).cast();
            Ok(vk::PipelineShaderStageCreateInfo {
                module: modules[at]?,
                p_name: shaders[at].entry_point.as_ptr(),
                p_specialization_info,
                ..*own
            })
        };
        let all = stages.iter().enumerate().map(stage).collect::<VkResult<Vec<_>>>();
        let made = all.and_then(|all| create(&all).map_err(|(_, status)| status));
        modules.into_iter().flatten().for_each(|own| device.raw.destroy_shader_module(own, None));
        Ok(made?[0].as_raw())
    }
}

pub(super) unsafe fn create_compute(
    device: &Device,
    info: vk::ComputePipelineCreateInfo<'static>,
    shaders: &[Shader],
    code: &[Code],
) -> VkResult<u64> {
    unsafe {
        with_stages(device, &[info.stage], (shaders, code), |all| {
            device.raw.create_compute_pipelines(
                vk::PipelineCache::null(),
                &[info.stage(all[0])],
                None,
            )
        })
    }
}

pub(super) unsafe fn create_graphics(
    device: &Device,
    (mut info, stages): (
        vk::GraphicsPipelineCreateInfo<'static>,
        &[vk::PipelineShaderStageCreateInfo<'static>],
    ),
    shaders: &[Shader],
    code: &[Code],
    libraries: &[vk::Pipeline],
) -> VkResult<u64> {
    let linked = vk::PipelineLibraryCreateInfoKHR { p_next: info.p_next, ..Default::default() }
        .libraries(libraries);
    if !libraries.is_empty() {
        info.p_next = (&raw const linked).cast();
    }
    unsafe {
        with_stages(device, stages, (shaders, code), |all| {
            (info.stage_count, info.p_stages) =
                (all.len() as u32, if all.is_empty() { null() } else { all.as_ptr().cast() });
            device.raw.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        })
    }
}
