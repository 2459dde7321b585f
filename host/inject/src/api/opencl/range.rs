//! The work-items of a launch, and the events that it waits for.

use std::borrow::Cow;
use std::ptr::{null, null_mut};

use bbprof_protocol::Shape;

use super::devices::extension;
use super::driver::*;

/// A launch as the application asked for it. It lasts no longer than that call.
#[derive(Clone)]
pub(super) struct Range<'a> {
    pub(super) shape: Shape,
    pub(super) wait_list: &'a [Event],
    /// One to three sizes each. The first and the last may be empty instead.
    offset: &'a [usize],
    global: &'a [usize],
    local: Cow<'a, [usize]>,
}

impl<'a> Range<'a> {
    /// `None` for a launch that is an error, or runs nothing.
    ///
    /// # Safety
    /// The offset, the global and the local size are each null, or have so many `dimensions`.
    pub(super) unsafe fn new(
        dimensions: u32,
        sizes: [*const usize; 3],
        wait_list: &'a [Event],
    ) -> Option<Self> {
        let dimensions = (1..=3).contains(&dimensions).then_some(dimensions as usize)?;
        // SAFETY: by the caller.
        let [offset, global, local] = sizes.map(|start| unsafe { array(start, dimensions) });
        let padded = |sizes: &[usize]| {
            (!sizes.is_empty()).then(|| [0, 1, 2].map(|at| sizes.get(at).map_or(1, |&n| n as u64)))
        };
        let all = padded(global).filter(|global| !global.contains(&0))?;
        let shape = Shape { global: all, local: padded(local) };
        Some(Self { shape, wait_list, offset, global, local: local.into() })
    }

    /// That of `clEnqueueTask`.
    pub(super) fn task(wait_list: &'a [Event]) -> Self {
        let shape = Shape { global: [1; 3], local: Some([1; 3]) };
        Self { shape, wait_list, offset: &[], global: &[1], local: [1][..].into() }
    }

    /// The same, in the groups that the driver would choose for `original`. It may choose others
    /// for a kernel with counters, and results can depend on that.
    pub(super) fn in_groups_of(mut self, original: Kernel, queue: Queue, device: Device) -> Self {
        type Suggest = unsafe extern "C" fn(
            Queue,
            Kernel,
            u32,
            *const usize,
            *const usize,
            *mut usize,
        ) -> Status;
        if self.local.is_empty() {
            let mut local = vec![0; self.global.len()];
            let (dimensions, offset, global) =
                (local.len() as u32, start(self.offset), self.global.as_ptr());
            // SAFETY: that is the function's type, and each size is null or has so many dimensions.
            let status = unsafe {
                let suggest = extension::<Suggest>(device, c"clGetKernelSuggestedLocalWorkSizeKHR");
                suggest.map(|suggest| {
                    suggest(queue, original, dimensions, offset, global, local.as_mut_ptr())
                })
            };
            if status == Some(SUCCESS) && !local.contains(&0) {
                self.local = local.into();
            }
        }
        self
    }

    /// The size of a group, as the driver takes it.
    pub(super) fn local(&self) -> *const usize {
        start(&self.local)
    }

    /// Launches `kernel` on a queue of ours, without waiting for anything.
    pub(super) fn enqueue(&self, queue: Queue, kernel: Kernel, event: *mut Event) -> Status {
        let (dimensions, offset) = (self.global.len() as u32, start(self.offset).cast_mut().cast());
        let (global, local, none) = (self.global.as_ptr(), self.local(), null_mut());
        // SAFETY: each size is null or has so many dimensions, and is only read.
        unsafe {
            clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, 0, none, event)
        }
    }
}

fn start(sizes: &[usize]) -> *const usize {
    if sizes.is_empty() { null() } else { sizes.as_ptr() }
}
