//! Counts the bytes that the application copies or maps between the host and devices.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::batches::COLLECTOR;
use super::driver::*;
use crate::core::capture;
use crate::core::{PerProcess, guard, lock, report};

/// The flags of a map, which serve here for the direction of any copy.
pub(super) const TO_HOST: u64 = 1;
pub(super) const TO_DEVICE: u64 = 2 | 4;

/// The size of each allocation of shared virtual memory, by its start.
static SHARED: PerProcess<Mutex<BTreeMap<usize, usize>>> = PerProcess::new();

pub(super) fn record(succeeded: bool, ways: u64, bytes: impl FnOnce() -> usize) {
    guard(|| {
        if succeeded && ways != 0 {
            let bytes = bytes() as u64;
            COLLECTOR.arm();
            let moved = |way| if ways & way != 0 && capture::is_recording() { bytes } else { 0 };
            report::copied(moved(TO_DEVICE), moved(TO_HOST));
        }
    });
}

/// The direction of a copy between two pointers.
pub(super) fn way(to: Raw, from: Raw, is_on_device: impl Fn(Raw) -> bool) -> u64 {
    match guard(|| (is_on_device(to), is_on_device(from))) {
        Some((true, false)) => TO_DEVICE,
        Some((false, true)) => TO_HOST,
        _ => 0,
    }
}

fn volume(region: &[usize; 3]) -> usize {
    region.iter().product()
}

fn pixel(image: Memory) -> usize {
    Image(image).get(IMAGE_ELEMENT_SIZE).unwrap_or(0)
}

fn is_among(allocations: &BTreeMap<usize, usize>, address: usize) -> bool {
    allocations.range(..=address).next_back().is_some_and(|(start, size)| address - start < *size)
}

fn is_shared(address: Raw) -> bool {
    is_among(&lock(SHARED.get()), address as usize)
}

/// Whether any aligned word of `bytes` is an address in shared virtual memory.
pub(super) fn points_to_shared(bytes: &[u8]) -> bool {
    let shared = lock(SHARED.get()).clone();
    let mut words = bytes.as_chunks().0.iter().map(|word| usize::from_ne_bytes(*word));
    !shared.is_empty() && words.any(|address| is_among(&shared, address))
}

/// Declares hooks that make the real call, and then record `bytes` going `ways` if it succeeded.
macro_rules! copies {
    ($($hook:ident = $real:ident($($arg:ident: $ty:ty),*) -> $out:ty, $ways:expr, $bytes:expr;)*) => {$(
        pub(super) unsafe extern "C" fn $hook($($arg: $ty),*) -> $out {
            // SAFETY: these are the application's arguments, read only if the driver took them.
            unsafe {
                let result = $real($($arg),*);
                record(result.is_success(), $ways, || $bytes);
                result
            }
        }
    )*};
}

trait Outcome {
    fn is_success(&self) -> bool;
}

impl Outcome for Status {
    fn is_success(&self) -> bool {
        *self == SUCCESS
    }
}

impl Outcome for Raw {
    fn is_success(&self) -> bool {
        !self.is_null()
    }
}

type Region = *const [usize; 3];

copies! {
    read_buffer = clEnqueueReadBuffer(
        queue: Queue, buffer: Memory, blocks: u32, offset: usize, size: usize, host: Raw,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_HOST, size;
    write_buffer = clEnqueueWriteBuffer(
        queue: Queue, buffer: Memory, blocks: u32, offset: usize, size: usize, host: Raw,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_DEVICE, size;
    read_box = clEnqueueReadBufferRect(
        queue: Queue, buffer: Memory, blocks: u32, origin: Raw, host_origin: Raw, region: Region,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Raw,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_HOST, volume(&*region);
    write_box = clEnqueueWriteBufferRect(
        queue: Queue, buffer: Memory, blocks: u32, origin: Raw, host_origin: Raw, region: Region,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Raw,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_DEVICE, volume(&*region);
    read_image = clEnqueueReadImage(
        queue: Queue, image: Memory, blocks: u32, origin: Raw, region: Region, row: usize,
        slice: usize, host: Raw, waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_HOST, volume(&*region) * pixel(image);
    write_image = clEnqueueWriteImage(
        queue: Queue, image: Memory, blocks: u32, origin: Raw, region: Region, row: usize,
        slice: usize, host: Raw, waits: u32, list: Raw, event: *mut Event
    ) -> Status, TO_DEVICE, volume(&*region) * pixel(image);
    map_buffer = clEnqueueMapBuffer(
        queue: Queue, buffer: Memory, blocks: u32, flags: u64, offset: usize, size: usize,
        waits: u32, list: Raw, event: *mut Event, status: *mut Status
    ) -> Raw, flags, size;
    map_image = clEnqueueMapImage(
        queue: Queue, image: Memory, blocks: u32, flags: u64, origin: Raw, region: Region,
        row: Raw, slice: Raw, waits: u32, list: Raw, event: *mut Event, status: *mut Status
    ) -> Raw, flags, volume(&*region) * pixel(image);
    map_shared = clEnqueueSVMMap(
        queue: Queue, blocks: u32, flags: u64, start: Raw, size: usize,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, flags, size;
    copy_shared = clEnqueueSVMMemcpy(
        queue: Queue, blocks: u32, to: Raw, from: Raw, size: usize,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status, way(to, from, is_shared), size;
}

/// Declares hooks that make memory, which starts as a copy of the host's under `$flags`.
macro_rules! creations {
    ($($hook:ident = $real:ident($($arg:ident: $ty:ty),*), $flags:ident;)*) => {$(
        pub(super) unsafe extern "C" fn $hook($($arg: $ty),*) -> Memory {
            // SAFETY: these are the application's arguments.
            let memory = unsafe { $real($($arg),*) };
            let is_copy = memory.0 != 0 && $flags & COPY_HOST_PTR != 0;
            record(is_copy, TO_DEVICE, || memory.get(MEM_SIZE).unwrap_or(0));
            memory
        }
    )*};
}

creations! {
    create_buffer = clCreateBuffer(
        context: Context, flags: u64, size: usize, host: Raw, status: *mut Status
    ), flags;
    create_buffer_with_properties = clCreateBufferWithProperties(
        context: Context, list: Raw, flags: u64, size: usize, host: Raw, status: *mut Status
    ), flags;
    create_image = clCreateImage(
        context: Context, flags: u64, format: Raw, shape: Raw, host: Raw, status: *mut Status
    ), flags;
    create_image_with_properties = clCreateImageWithProperties(
        context: Context, list: Raw, flags: u64, format: Raw, shape: Raw, host: Raw,
        status: *mut Status
    ), flags;
    create_image_2d = clCreateImage2D(
        context: Context, flags: u64, format: Raw, width: usize, height: usize, row: usize,
        host: Raw, status: *mut Status
    ), flags;
    create_image_3d = clCreateImage3D(
        context: Context, flags: u64, format: Raw, width: usize, height: usize, depth: usize,
        row: usize, slice: usize, host: Raw, status: *mut Status
    ), flags;
}

pub(super) unsafe extern "C" fn allocate(
    context: Context,
    flags: u64,
    size: usize,
    alignment: u32,
) -> Raw {
    // SAFETY: these are the application's arguments.
    let start = unsafe { clSVMAlloc(context, flags, size, alignment) };
    guard(|| (!start.is_null()).then(|| lock(SHARED.get()).insert(start as usize, size)));
    start
}

fn forget(start: Raw) {
    guard(|| lock(SHARED.get()).remove(&(start as usize)));
}

pub(super) unsafe extern "C" fn free(context: Context, start: Raw) {
    forget(start);
    // SAFETY: these are the application's arguments.
    unsafe { clSVMFree(context, start) }
}

pub(super) unsafe extern "C" fn free_later(
    queue: Queue,
    count: u32,
    starts: *const Raw,
    notify: Raw,
    data: Raw,
    waits: u32,
    list: Raw,
    event: *mut Event,
) -> Status {
    // SAFETY: these are the application's arguments.
    unsafe {
        array(starts, count as usize).iter().copied().for_each(forget);
        clEnqueueSVMFree(queue, count, starts, notify, data, waits, list, event)
    }
}
