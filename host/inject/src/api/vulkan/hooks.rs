//! The functions of a device that we stand in for. Each calls the layer below just once, whatever else happens.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::Arc;

use ash::vk::{self, CommandBuffer as Buffer, Handle};

use super::arena::{array, text};
use super::commands::{self, Commands, Pool, Work};
use super::shaders::Module;
use super::state::{self, COLLECTOR, State};
use crate::core::{guard, lock};

type Allocator = *const vk::AllocationCallbacks<'static>;
type Pointer = *const c_void;

/// In each body, `real()` calls the layer below with the application's arguments.
macro_rules! hooks {
    ($state:ident $real:ident; $([$($name:ident)+] $arguments:tt $(-> $result:ty)? $body:block)*) => {
        #[derive(Clone, Copy)]
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Hook { $($($name),+),* }

        pub(super) const NAMES: &[&str] = &[$($(concat!(stringify!($name), "\0")),+),*];

        /// Ours for the function `name`, if the layer below has it as `real`.
        pub(super) unsafe fn instead_of(name: *const c_char, real: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
            let name = unsafe { CStr::from_ptr(name) }.to_bytes();
            real?;
            $(hooks!(@each name $state $real [$($name)+] $arguments [$($result)?] $body);)*
            real
        }
    };
    (@each $wanted:ident $state:ident $real:ident [$($name:ident)+] $arguments:tt $result:tt $body:block) => {
        $(hooks!(@one $wanted $state $real $name $arguments $result $body);)+
    };
    (@one $wanted:ident $state:ident $real:ident $name:ident ($first:ident: $handle:ty $(, $argument:ident: $ty:ty)*) [$($result:ty)?] $body:block) => {
        if $wanted == stringify!($name).as_bytes() {
            unsafe extern "system" fn own($first: $handle $(, $argument: $ty)*) $(-> $result)? {
                type Real = unsafe extern "system" fn($handle $(, $ty)*) $(-> $result)?;
                unsafe {
                    let Some($state) = state::of($first) else { return Default::default() };
                    let $real = || $state.next[Hook::$name as usize].map(|real| transmute::<unsafe extern "system" fn(), Real>(real)($first $(, $argument)*)).unwrap_or_default();
                    $body
                }
            }
            return unsafe { transmute::<*const (), vk::PFN_vkVoidFunction>(own as _) };
        }
    };
}

/// Runs `real`, and if that succeeds, `then`.
fn made(real: impl FnOnce() -> vk::Result, then: impl FnOnce()) -> vk::Result {
    let status = real();
    (status == vk::Result::SUCCESS).then(|| guard(then));
    status
}

/// Runs `real`, which makes some of `count` objects, and then `add` for each of those.
unsafe fn made_each<H: Handle + Copy, I: Copy>(
    real: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const I,
    handles: *mut H,
    add: impl Fn(H, I),
) -> vk::Result {
    let status = real();
    let all = unsafe { array(handles, count).iter().zip(array(infos, count)) };
    all.filter(|(handle, _)| handle.as_raw() != 0)
        .for_each(|(&handle, &info)| _ = guard(|| add(handle, info)));
    status
}

fn recorded(state: &State, buffer: Buffer, change: impl FnOnce(&mut Commands)) {
    guard(|| commands::with(&state.buffers, buffer, change));
}

fn launched(state: &State, buffer: Buffer, work: Work, real: impl FnOnce()) {
    let launch = guard(|| {
        commands::with(&state.buffers, buffer, |own| own.launch(&state.device, buffer, work))
    })
    .flatten()
    .flatten();
    real();
    launch.inspect(|own| _ = guard(|| own.end(&state.device, buffer)));
}

unsafe fn submitted(
    state: &State,
    queue: vk::Queue,
    buffers: impl Iterator<Item = Buffer>,
    real: impl FnOnce() -> vk::Result,
) -> vk::Result {
    let recording = |buffer| commands::with(&state.buffers, buffer, |own| own.recording.clone());
    let before =
        || state.queues.before(&state.device, queue, buffers.filter_map(recording).collect());
    let submission = guard(|| before().inspect(|_| COLLECTOR.arm())).flatten();
    let status = real();
    submission.map(|own| guard(|| unsafe { state.queues.after(&state.device, own, status) }));
    status
}

fn released(state: &State, handle: impl Handle, allocator: Allocator, real: impl FnOnce()) {
    guard(|| state.device.holds.release(handle, !allocator.is_null())).unwrap_or(true).then(real);
}

hooks! {
    state real;

    [vkDestroyDevice](handle: vk::Device, allocator: Allocator) {
        guard(|| state.close());
        real()
    }
    [vkSetDebugUtilsObjectNameEXT](handle: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> vk::Result {
        made(real, || state.programs.name(info.object_type, info.object_handle, text(info.p_object_name)))
    }

    [vkCreateShaderModule](handle: vk::Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator, module: *mut vk::ShaderModule) -> vk::Result {
        made(real, || {
            let own = Module::new(info.p_code.cast(), info.code_size);
            lock(&state.programs.modules).insert(*module, own);
        })
    }
    [vkDestroyShaderModule](handle: vk::Device, module: vk::ShaderModule, allocator: Allocator) {
        lock(&state.programs.modules).remove(&module);
        real()
    }
    [vkCreateComputePipelines](
        handle: vk::Device, cache: u64, count: u32, infos: *const vk::ComputePipelineCreateInfo<'static>, allocator: Allocator, all: *mut vk::Pipeline
    ) -> vk::Result {
        made_each(real, count, infos, all, |own, info| state.programs.add_compute(&state.device, own, info, !allocator.is_null()))
    }
    [vkCreateGraphicsPipelines](
        handle: vk::Device, cache: u64, count: u32, infos: *const vk::GraphicsPipelineCreateInfo<'static>, allocator: Allocator, all: *mut vk::Pipeline
    ) -> vk::Result {
        made_each(real, count, infos, all, |own, info| state.programs.add_graphics(&state.device, own, info, !allocator.is_null()))
    }
    [vkCreateShadersEXT](
        handle: vk::Device, count: u32, infos: *const vk::ShaderCreateInfoEXT<'static>, allocator: Allocator, all: *mut vk::ShaderEXT
    ) -> vk::Result {
        made_each(real, count, infos, all, |own, info| state.programs.add_object(&state.device, own, info, !allocator.is_null()))
    }
    [vkDestroyPipeline](handle: vk::Device, own: vk::Pipeline, allocator: Allocator) {
        guard(|| state.programs.forget(own));
        real()
    }
    [vkDestroyShaderEXT](handle: vk::Device, own: vk::ShaderEXT, allocator: Allocator) {
        guard(|| state.programs.forget(own));
        real()
    }
    [vkDestroyPipelineLayout](handle: vk::Device, own: vk::PipelineLayout, allocator: Allocator) {
        released(&state, own, allocator, real)
    }
    [vkDestroyRenderPass](handle: vk::Device, own: vk::RenderPass, allocator: Allocator) {
        released(&state, own, allocator, real)
    }
    [vkDestroyDescriptorSetLayout](handle: vk::Device, own: vk::DescriptorSetLayout, allocator: Allocator) {
        released(&state, own, allocator, real)
    }

    [vkCreateCommandPool](handle: vk::Device, info: &vk::CommandPoolCreateInfo, allocator: Allocator, pool: *mut vk::CommandPool) -> vk::Result {
        let is_protected = info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
        made(real, || _ = lock(&state.buffers).pools.insert(*pool, Pool { family: info.queue_family_index, is_protected }))
    }
    [vkDestroyCommandPool](handle: vk::Device, pool: vk::CommandPool, allocator: Allocator) {
        guard(|| {
            let mut own = lock(&state.buffers);
            own.pools.remove(&pool);
            own.all.retain(|_, (of, _)| *of != pool);
        });
        real()
    }
    [vkAllocateCommandBuffers](handle: vk::Device, info: &vk::CommandBufferAllocateInfo, all: *mut Buffer) -> vk::Result {
        made(real, || {
            let mut own = lock(&state.buffers);
            let pool = own.pools.get(&info.command_pool).copied().unwrap_or_default();
            let new = |&buffer| (buffer, (info.command_pool, Arc::new(Commands::new(pool, false).into())));
            own.all.extend(array(all, info.command_buffer_count).iter().map(new));
        })
    }
    [vkFreeCommandBuffers](handle: vk::Device, pool: u64, count: u32, all: *const Buffer) {
        guard(|| array(all, count).iter().for_each(|buffer| _ = lock(&state.buffers).all.remove(buffer)));
        real()
    }
    [vkBeginCommandBuffer](buffer: Buffer, info: &vk::CommandBufferBeginInfo) -> vk::Result {
        let is_simultaneous = info.flags.contains(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        made(real, || recorded(&state, buffer, |own| *own = Commands::new(own.recording.pool, is_simultaneous)))
    }
    [vkEndCommandBuffer](buffer: Buffer) -> vk::Result {
        recorded(&state, buffer, Commands::unbind);
        real()
    }

    [vkCmdBindPipeline](buffer: Buffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline) {
        recorded(&state, buffer, |own| own.bind_pipeline(&state.programs, point, pipeline));
        real()
    }
    [vkCmdBindPipelineShaderGroupNV](buffer: Buffer, point: vk::PipelineBindPoint, pipeline: u64, group: u32) {
        recorded(&state, buffer, |own| own.bind_pipeline(&state.programs, point, vk::Pipeline::null()));
        real()
    }
    [vkCmdBindShadersEXT](buffer: Buffer, count: u32, stages: *const vk::ShaderStageFlags, shaders: *const vk::ShaderEXT) {
        let shaders = array(shaders, count).iter().copied().chain(std::iter::repeat(vk::ShaderEXT::null()));
        let all = array(stages, count).iter().zip(shaders);
        recorded(&state, buffer, |own| all.for_each(|(&stage, shader)| own.bind(&state.programs, stage, shader)));
        real()
    }
    [vkCmdExecuteCommands](buffer: Buffer, count: u32, all: *const Buffer) {
        for &secondary in array(all, count) {
            let recording = commands::with(&state.buffers, secondary, |own| own.recording.clone());
            recorded(&state, buffer, |own| recording.iter().for_each(|secondary| own.execute(secondary)));
        }
        real()
    }
    [vkCmdExecuteGeneratedCommandsEXT vkCmdExecuteGeneratedCommandsNV](buffer: Buffer, is_preprocessed: u32, info: Pointer) {
        recorded(&state, buffer, |own| own.bind_originals(&state.device, buffer));
        real()
    }
    [vkCmdPreprocessGeneratedCommandsEXT](buffer: Buffer, info: Pointer, bound: Buffer) {
        recorded(&state, bound, |own| own.bind_originals(&state.device, bound));
        real()
    }
    [vkCmdBeginConditionalRenderingEXT](buffer: Buffer, info: Pointer) {
        recorded(&state, buffer, |own| own.is_conditional = true);
        real()
    }
    [vkCmdEndConditionalRenderingEXT](buffer: Buffer) {
        recorded(&state, buffer, |own| own.is_conditional = false);
        real()
    }
    [vkCmdBeginDebugUtilsLabelEXT](buffer: Buffer, label: &vk::DebugUtilsLabelEXT) {
        recorded(&state, buffer, |own| own.label(Some(text(label.p_label_name).unwrap_or_default())));
        real()
    }
    [vkCmdEndDebugUtilsLabelEXT](buffer: Buffer) {
        recorded(&state, buffer, |own| own.label(None));
        real()
    }
    [vkQueueBeginDebugUtilsLabelEXT](queue: vk::Queue, label: &vk::DebugUtilsLabelEXT) {
        state.queues.label(queue, Some(text(label.p_label_name).unwrap_or_default()));
        real()
    }
    [vkQueueEndDebugUtilsLabelEXT](queue: vk::Queue) {
        state.queues.label(queue, None);
        real()
    }

    [vkCmdDispatch](buffer: Buffer, x: u32, y: u32, z: u32) {
        launched(&state, buffer, Work::Dispatch(Some([x, y, z])), real)
    }
    [vkCmdDispatchBase vkCmdDispatchBaseKHR](buffer: Buffer, a: u32, b: u32, c: u32, x: u32, y: u32, z: u32) {
        launched(&state, buffer, if a | b | c == 0 { Work::Dispatch(Some([x, y, z])) } else { Work::DispatchFrom([x, y, z]) }, real)
    }
    [vkCmdDispatchIndirect](buffer: Buffer, a: u64, b: u64) {
        launched(&state, buffer, Work::Dispatch(None), real)
    }
    [vkCmdDrawMeshTasksNV](buffer: Buffer, a: u32, b: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawMeshTasksEXT vkCmdDrawClusterHUAWEI](buffer: Buffer, a: u32, b: u32, c: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDraw](buffer: Buffer, a: u32, b: u32, c: u32, d: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawIndexed](buffer: Buffer, a: u32, b: u32, c: u32, d: i32, e: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawIndirect vkCmdDrawIndexedIndirect vkCmdDrawMeshTasksIndirectEXT vkCmdDrawMeshTasksIndirectNV](
        buffer: Buffer, a: u64, b: u64, c: u32, d: u32
    ) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawIndirectCount vkCmdDrawIndirectCountKHR vkCmdDrawIndirectCountAMD vkCmdDrawIndexedIndirectCount
    vkCmdDrawIndexedIndirectCountKHR vkCmdDrawIndexedIndirectCountAMD vkCmdDrawMeshTasksIndirectCountEXT
    vkCmdDrawMeshTasksIndirectCountNV](buffer: Buffer, a: u64, b: u64, c: u64, d: u64, e: u32, f: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawIndirectByteCountEXT](buffer: Buffer, a: u32, b: u32, c: u64, d: u64, e: u32, f: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawMultiEXT](buffer: Buffer, a: u32, b: Pointer, c: u32, d: u32, e: u32) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdDrawMultiIndexedEXT](buffer: Buffer, a: u32, b: Pointer, c: u32, d: u32, e: u32, f: Pointer) {
        launched(&state, buffer, Work::Draw, real)
    }
    [vkCmdTraceRaysKHR](buffer: Buffer, a: Pointer, b: Pointer, c: Pointer, d: Pointer, x: u32, y: u32, z: u32) {
        launched(&state, buffer, Work::Rays, real)
    }
    [vkCmdTraceRaysIndirectKHR](buffer: Buffer, a: Pointer, b: Pointer, c: Pointer, d: Pointer, e: u64) {
        launched(&state, buffer, Work::Rays, real)
    }
    [vkCmdTraceRaysIndirect2KHR](buffer: Buffer, a: u64) {
        launched(&state, buffer, Work::Rays, real)
    }

    [vkQueueSubmit](queue: vk::Queue, count: u32, all: *const vk::SubmitInfo, fence: u64) -> vk::Result {
        let buffers = array(all, count).iter().flat_map(|own| array(own.p_command_buffers, own.command_buffer_count));
        submitted(&state, queue, buffers.copied(), real)
    }
    [vkQueueSubmit2 vkQueueSubmit2KHR](queue: vk::Queue, count: u32, all: *const vk::SubmitInfo2, fence: u64) -> vk::Result {
        let buffers = array(all, count).iter().flat_map(|own| array(own.p_command_buffer_infos, own.command_buffer_info_count));
        submitted(&state, queue, buffers.map(|own| own.command_buffer), real)
    }
}
