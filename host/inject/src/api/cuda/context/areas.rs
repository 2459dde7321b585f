//! The device memory in which chosen launches record their addresses.
//!
//! A module is told of an area on the stream, right before one launch, and loses it right after.
//! No launch on another stream may overlap that one, since it might write there too.

use bbprof_driver::cuda::{Handle, Status, out};
use bbprof_protocol::{ModuleKey, Outcome, TraceRoom};

use crate::api::cuda::driver::{CUDA, Scope};
use crate::api::cuda::functions::Function;
use crate::core::totals::CallerId;
use crate::core::traces;

/// With so many in use, the next launch that wants one waits.
const MOST: usize = 16;

#[derive(Clone, Copy)]
struct Area {
    address: u64,
    /// Pinned memory, from which its offset is copied.
    word: usize,
}

#[derive(Default)]
pub(super) struct Areas {
    free: Vec<Area>,
    made: usize,
    /// Pinned memory: a word for each area, and then room for the contents of one.
    pinned: usize,
}

/// An area that one launch has.
pub(super) struct Lent {
    area: Area,
    module: ModuleKey,
    /// The word of the module that names it.
    control: u64,
    bytes: usize,
    /// Where it is read into.
    copy: usize,
}

impl Areas {
    pub(super) fn are_used_up(&self) -> bool {
        self.free.is_empty() && self.made == MOST
    }

    fn take(&mut self, bytes: usize) -> Result<Area, Status> {
        if let Some(area) = self.free.pop() {
            return Ok(area);
        }
        // SAFETY: each call only writes its result.
        let address = unsafe {
            if self.pinned == 0 {
                self.pinned = out(|address| CUDA.cuMemAllocHost_v2(address, 8 * MOST + bytes))?;
            }
            out(|address| CUDA.cuMemAlloc_v2(address, bytes))?
        };
        self.made += 1;
        Ok(Area { address, word: self.pinned + 8 * (self.made - 1) })
    }

    /// Gives the next launch on `stream`, which is of `function`, a zeroed area.
    pub(super) fn lend(
        &mut self,
        context: Handle,
        function: &Function,
        stream: Handle,
    ) -> Option<Lent> {
        let (counted, &Outcome::Counted(module)) =
            (function.counted.as_ref()?, &function.kernel.outcome)
        else {
            return None;
        };
        let variable = counted.variables.iter().find(|variable| variable.module == module)?;
        let (_scope, TraceRoom { control, bytes }) = (Scope::enter(context), variable.trace?);
        let buffer = counted.address(variable).ok()?.filter(|_| !self.are_used_up())?;
        let (area, control, bytes) =
            (self.take(bytes as usize).ok()?, buffer + control, bytes as usize);
        // SAFETY: the area is free, so no copy from its word is in flight.
        let armed = unsafe {
            *(area.word as *mut u64) = area.address.wrapping_sub(buffer);
            (CUDA.cuMemsetD32Async(area.address, 0, bytes / 4, stream).check())
                .and_then(|()| CUDA.cuMemcpyHtoDAsync_v2(control, area.word, 8, stream).check())
        };
        armed.inspect_err(|_| self.free.push(area)).ok()?;
        Some(Lent { area, module, control, bytes, copy: self.pinned + 8 * MOST })
    }

    /// Call this once the launch has ended.
    pub(super) fn take_back(&mut self, lent: &Lent) {
        self.free.push(lent.area);
    }
}

impl Lent {
    /// Call this right after the launch.
    pub(super) fn withdraw(&self, stream: Handle) {
        // SAFETY: the word is in the module, which the application has just launched.
        unsafe { CUDA.cuMemsetD32Async(self.control, 0, 2, stream) };
    }

    /// Reports what the launch has written, by a copy on our own `stream`.
    ///
    /// # Safety
    /// No other area of the context is being reported.
    pub(super) unsafe fn report(&self, stream: Handle, caller: CallerId) -> Result<(), Status> {
        // SAFETY: the pinned memory has room for an area, and the copy ends here.
        let area = unsafe {
            CUDA.cuMemcpyDtoHAsync_v2(self.copy, self.area.address, self.bytes, stream).check()?;
            CUDA.cuStreamSynchronize(stream).check()?;
            std::slice::from_raw_parts(self.copy as *const u8, self.bytes)
        };
        traces::submit(self.module, caller, area);
        Ok(())
    }
}
