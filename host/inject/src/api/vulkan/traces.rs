//! Records the addresses of one dispatch. Commands around it lend it the area, and copy that out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use ash::vk;
use bbprof_protocol::{Shape, TraceRoom};

use super::device::Device;
use super::fences::barrier;
use super::memory::{Buffer, Slot};
use super::shaders::Stage;
use crate::core::totals::CallerId;
use crate::core::traces;

/// Each copy takes 17 MiB, for as long as its command buffer is recorded.
const MOST_COPIES: usize = 64;
/// From so many on, a command buffer has only one for each shader.
const SEVERAL: usize = 16;

static COPIES: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Trace {
    pub(super) slot: Arc<Slot>,
    room: TraceRoom,
    copy: Buffer,
    was_read: AtomicBool,
}

impl Drop for Trace {
    fn drop(&mut self) {
        COPIES.fetch_sub(1, Relaxed);
    }
}

impl Trace {
    /// Writes the commands ahead of a dispatch, if that is to be recorded.
    pub(super) fn begin(
        device: &Device,
        buffer: vk::CommandBuffer,
        stage: &Stage,
        shape: Shape,
        is_first: impl FnOnce() -> bool,
    ) -> Option<Self> {
        let slot = stage.slot.clone()?;
        let (room, copies) = (slot.prepared.trace?, COPIES.load(Relaxed));
        let has_room = copies < SEVERAL || copies < MOST_COPIES && is_first();
        (has_room && traces::selects(&stage.kernel, shape, CallerId::default())).then_some(())?;
        let copy = device.memory.buffer(room.bytes, vk::MemoryPropertyFlags::HOST_CACHED).ok()?;
        COPIES.fetch_add(1, Relaxed);
        let (raw, chunk, area) = (&device.raw, slot.chunk.handle, slot.chunk.bytes - room.bytes);
        unsafe {
            barrier(raw, buffer, vk::PipelineStageFlags::ALL_COMMANDS);
            raw.cmd_fill_buffer(buffer, chunk, area, room.bytes, 0);
            raw.cmd_fill_buffer(
                buffer,
                chunk,
                slot.offset + room.control,
                4,
                (area - slot.offset) as u32,
            );
            barrier(raw, buffer, vk::PipelineStageFlags::ALL_COMMANDS);
        }
        Some(Self { slot, room, copy, was_read: false.into() })
    }

    /// Writes those after it.
    pub(super) fn end(&self, device: &Device, buffer: vk::CommandBuffer) {
        let (raw, chunk, bytes) = (&device.raw, &self.slot.chunk, self.room.bytes);
        unsafe {
            barrier(raw, buffer, vk::PipelineStageFlags::ALL_COMMANDS);
            let all =
                vk::BufferCopy { src_offset: chunk.bytes - bytes, dst_offset: 0, size: bytes };
            raw.cmd_copy_buffer(buffer, chunk.handle, self.copy.handle, &[all]);
            raw.cmd_fill_buffer(buffer, chunk.handle, self.slot.offset + self.room.control, 4, 0);
            barrier(raw, buffer, vk::PipelineStageFlags::ALL_COMMANDS);
        }
    }

    /// Reports it, for the first recorded run of its command buffer.
    pub(super) fn submit(&self, caller: CallerId) {
        if caller.is_recorded() && !self.was_read.swap(true, Relaxed) {
            traces::submit(self.slot.prepared.module, caller, &self.copy.read(0, self.room.bytes));
        }
    }
}
