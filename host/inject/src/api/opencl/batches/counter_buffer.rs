//! The counter buffer of a batch, and a limit on those that each serve one launch or one caller.

use std::sync::Mutex;

use bbprof_protocol::{ModuleKey, Reason, SkipCode};

use crate::api::opencl::counted_program::CountedProgram;
use crate::api::opencl::driver::*;
use crate::core::{PerProcess, client, lock};

/// Buffers of single launches are limited to so many, and to so many bytes.
const MOST: u64 = 256;
const MOST_BYTES: usize = 8 << 20;
/// Or to so many, where they may hold areas for addresses.
const MOST_BYTES_WITH_AREAS: usize = 128 << 20;

#[derive(Default)]
struct Singles {
    made: u64,
    released: u64,
    bytes: usize,
}

static SINGLES: PerProcess<Mutex<Singles>> = PerProcess::new();

/// Whether the buffers of single launches have reached their limit.
pub(super) fn are_too_many() -> bool {
    let singles = lock(SINGLES.get());
    let most_bytes = if client::settings().memory { MOST_BYTES_WITH_AREAS } else { MOST_BYTES };
    singles.made - singles.released >= MOST || singles.bytes >= most_bytes
}

/// How many of them have been released so far.
pub(super) fn released() -> u64 {
    lock(SINGLES.get()).released
}

/// A zeroed counter buffer. It keeps its context alive.
pub(super) struct Buffer {
    pub(super) memory: Memory,
    pub(super) context: Context,
    pub(super) device: Device,
    pub(super) module: ModuleKey,
    pub(super) size: usize,
    /// Where its counters end, and any area for the addresses of one launch starts.
    pub(super) counter_bytes: usize,
    /// Launches find it through one pointer, so no other may be in use at the same time.
    pub(super) is_exclusive: bool,
    /// It counts towards that limit.
    pub(super) is_limited: bool,
}

impl Buffer {
    pub(super) fn new(
        counted: &CountedProgram,
        is_limited: bool,
        is_traced: bool,
    ) -> Result<Self, Reason> {
        let CountedProgram { context, device, ref facts, .. } = *counted;
        let (room, counter_bytes) =
            (facts.trace.filter(|_| is_traced), facts.counter_bytes as usize);
        let (size, mut status) =
            (counter_bytes + room.map_or(0, |room| room.bytes as usize), SUCCESS);
        let mut zeros = vec![0u8; size];
        if let Some(control) =
            room.and_then(|room| zeros.get_mut(room.control as usize..)?.first_chunk_mut())
        {
            *control = facts.counter_bytes.to_le_bytes();
        }
        // SAFETY: the driver copies `size` bytes.
        let memory = unsafe {
            clCreateBuffer(context, COPY_HOST_PTR, size, zeros.as_mut_ptr().cast(), &mut status)
        };
        if memory.0 == 0 {
            return Err(SkipCode::ResourceLimit
                .because(format!("the device had no memory for its counters (error {status})")));
        }
        // SAFETY: the counted program shows that the context is alive.
        unsafe { clRetainContext(context) };
        if is_limited {
            let singles = &mut *lock(SINGLES.get());
            (singles.made, singles.bytes) = (singles.made + 1, singles.bytes + size);
        }
        Ok(Self {
            is_limited,
            memory,
            context,
            device,
            module: facts.module,
            size,
            counter_bytes,
            is_exclusive: facts.shares_pointer,
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.is_limited {
            let singles = &mut *lock(SINGLES.get());
            (singles.released, singles.bytes) = (singles.released + 1, singles.bytes - self.size);
        }
        // SAFETY: we hold one reference to each.
        unsafe {
            clReleaseMemObject(self.memory);
            clReleaseContext(self.context);
        }
    }
}
