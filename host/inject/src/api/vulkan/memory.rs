//! Our buffers. All are mapped, so that counters can be read whatever the application's queues do.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use ash::prelude::VkResult;
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Kind};
use bbprof_protocol::{ModuleKey, Prepared};
use rustc_hash::FxHashMap;

use crate::core::lock;

/// The counters of many shaders share one allocation.
const CHUNK_BYTES: u64 = 2 << 20;

pub(super) struct Memory {
    raw: Arc<ash::Device>,
    types: vk::PhysicalDeviceMemoryProperties,
    families: Vec<u32>,
    address: Option<vk::PFN_vkGetBufferDeviceAddress>,
    counters: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    /// Pipelines that come and go share these.
    all: FxHashMap<(ModuleKey, Vec<String>), Arc<Slot>>,
    /// The newest chunk, with its address and the room that it has left.
    chunk: Option<(Arc<Buffer>, u64, std::ops::Range<u64>)>,
}

pub(super) struct Buffer {
    raw: Arc<ash::Device>,
    pub(super) handle: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: usize,
    pub(super) bytes: u64,
}

/// The counters of one shader, under one set of labels.
pub(super) struct Slot {
    pub(super) prepared: Arc<Prepared>,
    /// If addresses are recorded, their area is at its end.
    pub(super) chunk: Arc<Buffer>,
    pub(super) offset: u64,
    pub(super) address: u64,
}

impl Buffer {
    /// The device must not be writing these.
    pub(super) fn read(&self, offset: u64, bytes: u64) -> Vec<u8> {
        unsafe {
            std::slice::from_raw_parts((self.mapped + offset as usize) as *const u8, bytes as usize)
        }
        .to_vec()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        unsafe {
            self.raw.destroy_buffer(self.handle, None);
            self.raw.free_memory(self.memory, None);
        }
    }
}

impl Memory {
    pub(super) fn new(
        raw: Arc<ash::Device>,
        types: vk::PhysicalDeviceMemoryProperties,
        families: BTreeSet<u32>,
        address: Option<vk::PFN_vkGetBufferDeviceAddress>,
    ) -> Self {
        Self {
            raw,
            types,
            families: families.into_iter().collect(),
            address,
            counters: Mutex::default(),
        }
    }

    /// A buffer that the host sees, of the `preferred` kind if there is room in that.
    pub(super) fn buffer(&self, bytes: u64, preferred: Kind) -> VkResult<Buffer> {
        let (raw, usage) = (&self.raw, Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS);
        let mut info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        if self.families.len() > 1 {
            info =
                info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(&self.families);
        }
        unsafe {
            let handle = raw.create_buffer(&info, None)?;
            let mut own = Buffer {
                raw: raw.clone(),
                handle,
                memory: vk::DeviceMemory::null(),
                mapped: 0,
                bytes,
            };
            let needs = raw.get_buffer_memory_requirements(handle);
            let seen = Kind::HOST_VISIBLE | Kind::HOST_COHERENT;
            let suits = |&(at, kind): &(u32, Kind)| {
                needs.memory_type_bits >> at & 1 == 1
                    && kind.contains(seen)
                    && !kind.contains(Kind::DEVICE_COHERENT_AMD)
            };
            let kinds = self.types.memory_types_as_slice().iter().map(|ty| ty.property_flags);
            let mut kinds = Vec::from_iter((0..).zip(kinds).filter(suits));
            kinds.sort_by_key(|(_, kind)| !kind.contains(preferred));
            let allocate = |(at, _)| {
                let mut flags = vk::MemoryAllocateFlagsInfo::default()
                    .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
                let info = vk::MemoryAllocateInfo::default()
                    .allocation_size(needs.size)
                    .memory_type_index(at);
                raw.allocate_memory(&info.push_next(&mut flags), None).ok()
            };
            own.memory = kinds
                .into_iter()
                .find_map(allocate)
                .ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
            raw.bind_buffer_memory(handle, own.memory, 0)?;
            own.mapped =
                raw.map_memory(own.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
                    as usize;
            Ok(own)
        }
    }

    pub(super) fn slot(&self, prepared: &Arc<Prepared>, labels: &[String]) -> VkResult<Arc<Slot>> {
        let (key, bytes) = ((prepared.module, labels.to_vec()), prepared.counter_bytes);
        let Slots { all, chunk } = &mut *lock(&self.counters);
        if let Some(known) = all.get(&key) {
            return Ok(known.clone());
        }
        let area = prepared.trace.map_or(0, |own| own.bytes);
        let has_room = |(buffer, _, room): &(Arc<Buffer>, _, std::ops::Range<u64>)| {
            room.start + bytes <= room.end && room.end + area <= buffer.bytes
        };
        let (buffer, start, room) = match chunk.take().filter(has_room) {
            Some(own) => chunk.insert(own),
            None => {
                let room = bytes.max(CHUNK_BYTES);
                let buffer = self.buffer(room + area, Kind::DEVICE_LOCAL)?;
                let address = self.address.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
                let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.handle);
                chunk.insert((buffer.into(), unsafe { address(self.raw.handle(), &info) }, 0..room))
            }
        };
        let offset = room.start;
        room.start += bytes;
        unsafe { ((buffer.mapped + offset as usize) as *mut u8).write_bytes(0, bytes as usize) };
        let slot = Slot {
            prepared: prepared.clone(),
            chunk: buffer.clone(),
            offset,
            address: *start + offset,
        };
        Ok(all.entry(key).or_insert(slot.into()).clone())
    }

    pub(super) fn close(&self) {
        *lock(&self.counters) = Slots::default();
    }
}
