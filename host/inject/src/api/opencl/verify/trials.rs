//! Launches a kernel on copies of its memory, with counters and without.

use std::ffi::CString;
use std::ptr::null_mut;

use bbprof_protocol::{Counters, Digest, ModuleKey, Obstacle};

use super::copies::Copies;
use crate::api::opencl::arguments::Settings;
use crate::api::opencl::driver::*;
use crate::api::opencl::kernels::CountedKernel;
use crate::api::opencl::owned::{Owned, check};
use crate::api::opencl::range::Range;
use crate::api::opencl::transfers;
use crate::core::in_flight::{Activity, Slot};

const OUT_OF_RESOURCES: Status = -5;

/// Why a trial has no results.
pub(super) enum Failure {
    /// It did not start, or its results could not be read.
    Refused(Status),
    /// It started, and failed on the device.
    OnDevice(Status),
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self::Refused(status)
    }
}

impl From<Failure> for Obstacle {
    fn from((Failure::Refused(status) | Failure::OnDevice(status)): Failure) -> Self {
        Self::NoTrial(status)
    }
}

/// One launch of the application's, made ready to be repeated.
pub(super) struct Trials<'a> {
    name: &'a str,
    range: &'a Range<'a>,
    /// The application's, with the copies in place of its memory.
    settings: Settings,
    original: Owned<Kernel>,
    copies: Copies,
    queue: Owned<Queue>,
    context: Context,
}

impl<'a> Trials<'a> {
    /// `memory` has the indexes of the arguments that are buffers or images. Those must be ready.
    pub(super) fn new(
        (kernel, name): (Kernel, &'a str),
        settings: &Settings,
        memory: &[u32],
        range: &'a Range<'a>,
        (context, device): (Context, Device),
    ) -> Result<Self, Obstacle> {
        // SAFETY: the device is that of a queue of this context.
        let create = |status| unsafe { clCreateCommandQueue(context, device, 0, status) };
        let queue = Owned::new(create, clReleaseCommandQueue).map_err(Obstacle::NoTrial)?;
        let handles = memory.iter().filter_map(|&index| Some((index, settings.memory(index)?)));
        let copies = Copies::new(context, queue.0, &Vec::from_iter(handles))?;
        if settings.values().chain(copies.inputs()).any(transfers::points_to_shared) {
            return Err(Obstacle::SharedMemory);
        }
        let settings = settings.with_memory(&copies.arguments);
        let original = another(kernel, name, device).map_err(Obstacle::NoTrial)?;
        settings.apply(original.0, 0).map_err(Obstacle::NoTrial)?;
        Ok(Self { name, range, settings, original, copies, queue, context })
    }

    pub(super) fn of_original(&self) -> Result<Vec<Digest>, Failure> {
        self.run(self.original.0, None)
    }

    /// `counted` is left with the copies as its arguments.
    pub(super) fn of_counted(
        &self,
        counted: &mut CountedKernel,
    ) -> Result<(Vec<Digest>, Counters), Failure> {
        let facts = &counted.program.facts;
        let (module, mut bytes) = (facts.module, vec![0u8; facts.counter_bytes as usize]);
        let (size, host) = (bytes.len(), bytes.as_mut_ptr().cast());
        // SAFETY: the driver copies `size` bytes.
        let create =
            |status| unsafe { clCreateBuffer(self.context, COPY_HOST_PTR, size, host, status) };
        let buffer = Owned::new(create, clReleaseMemObject)?;
        counted.set_up(&self.settings, buffer.0).map_err(|_| OUT_OF_RESOURCES)?;
        let (results, queue) = (self.run(counted.kernel, Some(module))?, self.queue.0);
        // SAFETY: the bytes have the buffer's size, and the read blocks.
        check(unsafe {
            clEnqueueReadBuffer(queue, buffer.0, 1, 0, size, host, 0, null_mut(), null_mut())
        })?;
        Ok((results, Counters::between(module, &[], &bytes)))
    }

    fn run(&self, kernel: Kernel, module: Option<ModuleKey>) -> Result<Vec<Digest>, Failure> {
        let activity = Activity::Launch { kernel: self.name.into(), module, is_trial: true };
        let _mark = Slot::of(activity).mark();
        let event = Owned::event(|event| self.range.enqueue(self.queue.0, kernel, event))?;
        // SAFETY: the event is ours.
        unsafe { clWaitForEvents(1, &event.0) };
        let results = self.copies.take_results();
        check(event.0.state()).map_err(Failure::OnDevice)?;
        Ok(results?)
    }
}

/// A second kernel object like `kernel`, whose arguments we may set.
fn another(kernel: Kernel, name: &str, device: Device) -> Result<Owned<Kernel>, Status> {
    let name = CString::new(name).unwrap_or_default();
    let program = kernel.get(KERNEL_PROGRAM).unwrap_or_default();
    // SAFETY: the name is a C string, and `clCloneKernel` is called only where it exists.
    unsafe {
        let created =
            Owned::new(|status| clCreateKernel(program, name.as_ptr(), status), clReleaseKernel);
        // Intel's runtime makes nothing of a program that only its kernels hold.
        match created.is_err() && device.text(DEVICE_VERSION).as_str() >= "OpenCL 2.1" {
            true => Owned::new(|status| clCloneKernel(kernel, status), clReleaseKernel),
            false => created,
        }
    }
}
