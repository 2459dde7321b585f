//! A submission of ours after each of the application's. It shows the host what shaders wrote, and when.

use ash::prelude::VkResult;
use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;

use super::device::Device;

/// Makes all earlier writes visible to the stage `to`.
pub(super) unsafe fn barrier(
    raw: &ash::Device,
    buffer: vk::CommandBuffer,
    to: vk::PipelineStageFlags,
) {
    let (write, read) = (vk::AccessFlags::MEMORY_WRITE, vk::AccessFlags::MEMORY_READ);
    let all = vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(read | write);
    unsafe {
        raw.cmd_pipeline_barrier(
            buffer,
            vk::PipelineStageFlags::ALL_COMMANDS,
            to,
            vk::DependencyFlags::empty(),
            &[all],
            &[],
            &[],
        )
    };
}

#[derive(Default)]
pub(super) struct Fences {
    free: Vec<vk::Fence>,
    /// For each family of queues, a command buffer with one barrier.
    barriers: FxHashMap<u32, (vk::CommandPool, vk::CommandBuffer)>,
}

impl Fences {
    unsafe fn barrier_for(&mut self, device: &Device, family: u32) -> VkResult<vk::CommandBuffer> {
        let raw = &device.raw;
        if let Some(&(_, buffer)) = self.barriers.get(&family) {
            return Ok(buffer);
        }
        unsafe {
            let pool = raw.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family),
                None,
            )?;
            let record = || {
                let info = vk::CommandBufferAllocateInfo::default()
                    .command_pool(pool)
                    .command_buffer_count(1);
                let buffer = raw.allocate_command_buffers(&info)?[0];
                device.set_loader_data.ok_or(vk::Result::ERROR_UNKNOWN)?(
                    raw.handle(),
                    buffer.as_raw() as _,
                )
                .result()?;
                let usage = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
                raw.begin_command_buffer(
                    buffer,
                    &vk::CommandBufferBeginInfo::default().flags(usage),
                )?;
                barrier(raw, buffer, vk::PipelineStageFlags::HOST);
                raw.end_command_buffer(buffer).map(|()| buffer)
            };
            let buffer = record().inspect_err(|_| raw.destroy_command_pool(pool, None))?;
            self.barriers.insert(family, (pool, buffer));
            Ok(buffer)
        }
    }

    /// The caller must have `queue` to itself.
    pub(super) unsafe fn submit(
        &mut self,
        device: &Device,
        queue: vk::Queue,
        family: u32,
    ) -> VkResult<vk::Fence> {
        unsafe {
            let buffers = [self.barrier_for(device, family)?];
            let fence = self
                .free
                .pop()
                .map_or_else(|| device.raw.create_fence(&Default::default(), None), Ok)?;
            let submitted = device.raw.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&buffers)],
                fence,
            );
            submitted.inspect_err(|_| self.free.push(fence)).map(|()| fence)
        }
    }

    pub(super) fn give_back(&mut self, device: &Device, fence: vk::Fence) {
        match unsafe { device.raw.reset_fences(&[fence]) } {
            Ok(()) => self.free.push(fence),
            Err(_) => unsafe { device.raw.destroy_fence(fence, None) },
        }
    }

    pub(super) fn close(&mut self, device: &Device) {
        unsafe {
            self.free.drain(..).for_each(|fence| device.raw.destroy_fence(fence, None));
            self.barriers
                .drain()
                .for_each(|(_, (pool, _))| device.raw.destroy_command_pool(pool, None));
        }
    }
}
