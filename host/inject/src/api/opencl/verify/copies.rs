//! Copies of the buffers and images that a launch is given, which overlap as the originals do.

use std::ops::Range;
use std::ptr::null_mut;

use bbprof_protocol::{Digest, Obstacle};

use super::waiting;
use crate::api::opencl::driver::*;
use crate::api::opencl::owned::{Owned, check};

const BUFFER: u32 = 0x10f0;
const IMAGE_2D_ARRAY: u32 = 0x10f3;
const IMAGE_1D_ARRAY: u32 = 0x10f5;
const IMAGE_1D_BUFFER: u32 = 0x10f6;
/// The flags that say how kernels may use memory.
const KERNEL_ACCESS: u64 = 0b111;
const BY_REGION: u32 = 0x1220;
const ORIGIN: &[usize; 3] = &[0; 3];

/// `cl_image_desc`
#[repr(C)]
#[derive(Default)]
struct ImageShape {
    kind: u32,
    size: [usize; 3],
    layers: usize,
    pitches: [usize; 2],
    levels_and_samples: [u32; 2],
    buffer: Memory,
}

/// One of the application's memory objects.
struct Original {
    handle: Memory,
    /// The arguments that it is passed as.
    indexes: Vec<u32>,
    /// The object that owns its memory, and which bytes of that it is.
    owner: Memory,
    range: Range<usize>,
}

/// The copy of one image, or of all the buffers that share an owner.
struct Allocation {
    memory: Memory,
    /// The size of an image.
    region: Option<[usize; 3]>,
    /// What it held at first.
    inputs: Vec<u8>,
    /// The arguments in it, each with its bytes.
    arguments: Vec<(u32, Range<usize>)>,
}

pub(super) struct Copies {
    context: Context,
    queue: Queue,
    allocations: Vec<Allocation>,
    /// What to pass for each argument.
    pub(super) arguments: Vec<(u32, Memory)>,
    held: Vec<Owned<Memory>>,
}

impl Original {
    fn new(handle: Memory) -> Self {
        let (size, mut start) = (handle.get(MEM_SIZE).unwrap_or(0), 0);
        let mut owner = handle;
        while let Some(parent) = owner.get::<Memory>(MEM_ASSOCIATED).filter(|up| up.0 != 0) {
            start += owner.get(MEM_OFFSET).unwrap_or(0);
            owner = parent;
        }
        Self { handle, indexes: Vec::new(), owner, range: start..start + size }
    }

    fn is_buffer(&self) -> bool {
        self.handle.get(MEM_TYPE) == Some(BUFFER)
    }
}

impl Copies {
    /// Copies `arguments` as they are now. `queue` is ours, and outlives the copies.
    pub(super) fn new(
        context: Context,
        queue: Queue,
        arguments: &[(u32, Memory)],
    ) -> Result<Self, Obstacle> {
        let mut originals: Vec<Original> = Vec::new();
        for &(index, handle) in arguments {
            let at =
                originals.iter().position(|known| known.handle == handle).unwrap_or_else(|| {
                    originals.push(Original::new(handle));
                    originals.len() - 1
                });
            originals[at].indexes.push(index);
        }
        originals.sort_by_key(|original| original.owner.0);
        let (allocations, arguments, held) = Default::default();
        let mut copies = Self { context, queue, allocations, arguments, held };
        for sharing in originals.chunk_by(|a, b| a.owner == b.owner) {
            let has_many = |image: &Original, what| Image(image.handle).get::<u32>(what) > Some(1);
            let allocation = match sharing {
                _ if sharing.iter().all(Original::is_buffer) => copies.of_buffers(sharing),
                [image] if !has_many(image, IMAGE_LEVELS) && !has_many(image, IMAGE_SAMPLES) => {
                    copies.of_image(image)
                }
                _ => return Err(Obstacle::UnusualImage),
            };
            copies.allocations.push(allocation.map_err(Obstacle::NoCopy)?);
        }
        waiting::until_ready(queue, &[])?;
        for allocation in &mut copies.allocations {
            allocation.inputs = allocation.read(queue).map_err(Obstacle::NoCopy)?;
        }
        Ok(copies)
    }

    fn hold(&mut self, create: impl FnOnce(*mut Status) -> Memory) -> Result<Memory, Status> {
        let owned = Owned::new(create, clReleaseMemObject)?;
        let memory = owned.0;
        self.held.push(owned);
        Ok(memory)
    }

    fn buffer(&mut self, size: usize) -> Result<Memory, Status> {
        let context = self.context;
        // SAFETY: there is no host memory.
        self.hold(|status| unsafe { clCreateBuffer(context, 0, size, null_mut(), status) })
    }

    /// They are copied on the device, since the host may have no access to them.
    fn of_buffers(&mut self, originals: &[Original]) -> Result<Allocation, Status> {
        let start = originals.iter().map(|one| one.range.start).min().unwrap_or(0);
        let size = originals.iter().map(|one| one.range.end).max().unwrap_or(0) - start;
        let (memory, mut arguments) = (self.buffer(size)?, Vec::new());
        for Original { handle, indexes, range, .. } in originals {
            let mut region @ [offset, bytes] = [range.start - start, range.len()];
            let (queue, region, none) = (self.queue, (&raw mut region).cast(), null_mut());
            // SAFETY: the region is a `cl_buffer_region`, and the driver checks both calls' sizes.
            let copy = unsafe {
                check(clEnqueueCopyBuffer(
                    queue,
                    *handle,
                    memory,
                    0,
                    offset,
                    bytes,
                    0,
                    none,
                    null_mut(),
                ))?;
                let part = |status| clCreateSubBuffer(memory, 0, BY_REGION, region, status);
                if bytes == size { memory } else { self.hold(part)? }
            };
            self.arguments.extend(indexes.iter().map(|&index| (index, copy)));
            arguments.extend(indexes.iter().map(|&index| (index, offset..offset + bytes)));
        }
        Ok(Allocation { memory, region: None, inputs: vec![0; size], arguments })
    }

    fn of_image(&mut self, original: &Original) -> Result<Allocation, Status> {
        let Original { handle, ref indexes, .. } = *original;
        let [width, height, depth, layers, pixel] =
            [IMAGE_WIDTH, IMAGE_HEIGHT, IMAGE_DEPTH, IMAGE_ARRAY_SIZE, IMAGE_ELEMENT_SIZE]
                .map(|what| Image(handle).get::<usize>(what).unwrap_or(0));
        let kind = handle.get(MEM_TYPE).unwrap_or(0);
        let region = match kind {
            IMAGE_1D_ARRAY => [width, layers, 1],
            IMAGE_2D_ARRAY => [width, height, layers],
            _ => [width, height.max(1), depth.max(1)],
        };
        let (size, bytes) = ([width, height, depth], pixel * region.iter().product::<usize>());
        let buffer = if kind == IMAGE_1D_BUFFER { self.buffer(bytes)? } else { Memory(0) };
        let mut shape = ImageShape { kind, size, layers, buffer, ..ImageShape::default() };
        let mut format = Image(handle).get::<[u32; 2]>(IMAGE_FORMAT).unwrap_or_default();
        let flags = handle.get::<u64>(MEM_FLAGS).unwrap_or(0) & KERNEL_ACCESS;
        let (format, shape, none) = ((&raw mut format).cast(), (&raw mut shape).cast(), null_mut());
        let Self { context, queue, .. } = *self;
        // SAFETY: the format and the shape have OpenCL's layout, and there is no host memory.
        let memory = unsafe {
            let copy =
                self.hold(|status| clCreateImage(context, flags, format, shape, none, status))?;
            check(clEnqueueCopyImage(
                queue,
                handle,
                copy,
                ORIGIN,
                ORIGIN,
                &region,
                0,
                none,
                null_mut(),
            ))?;
            copy
        };
        self.arguments.extend(indexes.iter().map(|&index| (index, memory)));
        let arguments = indexes.iter().map(|&index| (index, 0..bytes)).collect();
        Ok(Allocation { memory, region: Some(region), inputs: vec![0; bytes], arguments })
    }

    /// What the buffers held at first.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &[u8]> {
        self.allocations.iter().filter(|one| one.region.is_none()).map(|one| &one.inputs[..])
    }

    /// What each argument holds now. The inputs are then put back, for the next trial.
    pub(super) fn take_results(&self) -> Result<Vec<Digest>, Status> {
        let mut digests = Vec::new();
        for allocation in &self.allocations {
            let bytes = allocation.read(self.queue)?;
            let digest = |(index, range): &(_, Range<_>)| Digest::of(*index, &bytes[range.clone()]);
            digests.extend(allocation.arguments.iter().map(digest));
            if bytes != allocation.inputs {
                allocation.restore(self.queue)?;
            }
        }
        Ok(digests)
    }
}

impl Allocation {
    fn read(&self, queue: Queue) -> Result<Vec<u8>, Status> {
        let mut bytes = vec![0u8; self.inputs.len()];
        let (memory, size, host) = (self.memory, bytes.len(), bytes.as_mut_ptr().cast());
        let (origin, none, event) = (ORIGIN.as_ptr().cast_mut().cast(), null_mut(), null_mut());
        // SAFETY: the bytes have the size of the memory, and the read blocks.
        check(unsafe {
            match &self.region {
                None => clEnqueueReadBuffer(queue, memory, 1, 0, size, host, 0, none, event),
                Some(all) => {
                    clEnqueueReadImage(queue, memory, 1, origin, all, 0, 0, host, 0, none, event)
                }
            }
        })?;
        Ok(bytes)
    }

    fn restore(&self, queue: Queue) -> Result<(), Status> {
        let (memory, size) = (self.memory, self.inputs.len());
        let host = self.inputs.as_ptr().cast_mut().cast();
        let (origin, none, event) = (ORIGIN.as_ptr().cast_mut().cast(), null_mut(), null_mut());
        // SAFETY: the inputs have the size of the memory, are only read, and the write blocks.
        check(unsafe {
            match &self.region {
                None => clEnqueueWriteBuffer(queue, memory, 1, 0, size, host, 0, none, event),
                Some(all) => {
                    clEnqueueWriteImage(queue, memory, 1, origin, all, 0, 0, host, 0, none, event)
                }
            }
        })
    }
}
