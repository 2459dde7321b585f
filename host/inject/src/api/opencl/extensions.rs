//! Hooks for the functions that a driver hands out by name, past the loader.

use std::ffi::CStr;
use std::ptr::null_mut;

use bbprof_protocol::WhichPlacement;

use super::counted_program::LocalMemory;
use super::devices::{any_of, extension};
use super::driver::*;
use super::range::Range;
use super::{command_buffers, kernels, programs, queues, transfers};
use crate::core::guard;

/// Declares hooks. Each finds the driver's function through a device, and has it as `$real`.
macro_rules! hooks {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $out:ty, on $device:expr, |$real:ident| $body:expr;)*) => {
        /// The hook for the extension function `name`.
        pub(super) fn hook(name: &CStr) -> Option<Raw> {
            $(if name == c_name!($name) {
                unsafe extern "C" fn hook($($arg: $ty),*) -> $out {
                    type Real = unsafe extern "C" fn($($ty),*) -> $out;
                    // SAFETY: these are the application's arguments, for a function of this type.
                    unsafe {
                        let real = $device.and_then(|on| extension::<Real>(on, c_name!($name)));
                        real.map_or(Missing::MISSING, |$real| $body)
                    }
                }
                return Some(hook as Raw);
            })*
            None
        }
    };
}

hooks! {
    clCreateProgramWithILKHR(context: Context, code: Raw, size: usize, status: *mut Status)
        -> Program, on any_of(context),
        |real| programs::with_il(context, code, size, status, || real(context, code, size, status));
    clSetKernelArgMemPointerINTEL(kernel: Kernel, index: u32, value: Raw)
        -> Status, on device_of(kernel), |real| kernels::set_through(real, kernel, index, value);
    clSetKernelArgSVMPointerARM(kernel: Kernel, index: u32, value: Raw)
        -> Status, on device_of(kernel), |real| kernels::set_through(real, kernel, index, value);
    clSetKernelArgDevicePointerEXT(kernel: Kernel, index: u32, value: Raw)
        -> Status, on device_of(kernel), |real| kernels::set_through(real, kernel, index, value);
    clEnqueueMemcpyINTEL(
        queue: Queue, blocks: u32, to: Raw, from: Raw, size: usize, waits: u32, list: Raw, event: Raw
    ) -> Status, on queue.get(QUEUE_DEVICE), |real| {
        let status = real(queue, blocks, to, from, size, waits, list, event);
        let way = transfers::way(to, from, |address| is_unified(queue, address) == Some(true));
        transfers::record(status == SUCCESS, way, || size);
        status
    };
    clGetDeviceGlobalVariablePointerINTEL(
        device: Device, program: Program, name: Raw, size: Raw, out: Raw
    ) -> Status, on Some(device), |real| real(device, running(program, Some(device)), name, size, out);
    clEnqueueReadGlobalVariableINTEL(
        queue: Queue, program: Program, name: Raw, blocks: u32, size: usize, offset: usize,
        host: Raw, waits: u32, list: Raw, event: Raw
    ) -> Status, on queue.get(QUEUE_DEVICE), |real| {
        let program = running(program, queue.get(QUEUE_DEVICE));
        real(queue, program, name, blocks, size, offset, host, waits, list, event)
    };
    clEnqueueWriteGlobalVariableINTEL(
        queue: Queue, program: Program, name: Raw, blocks: u32, size: usize, offset: usize,
        host: Raw, waits: u32, list: Raw, event: Raw
    ) -> Status, on queue.get(QUEUE_DEVICE), |real| {
        let program = running(program, queue.get(QUEUE_DEVICE));
        real(queue, program, name, blocks, size, offset, host, waits, list, event)
    };
    clCreateCommandQueueWithPropertiesKHR(
        context: Context, device: Device, list: *const u64, status: *mut Status
    ) -> Queue, on any_of(context),
        |real| queues::with_profiling(list, |list| real(context, device, list, status));
    clCreateCommandBufferKHR(count: u32, queues: *const Queue, list: Raw, status: *mut Status)
        -> Raw, on array(queues, count as usize).first().and_then(|queue| queue.get(QUEUE_DEVICE)),
        |real| command_buffers::created(real(count, queues, list, status), array(queues, count as usize));
    clRetainCommandBufferKHR(buffer: Raw) -> Status, on command_buffers::device(buffer),
        |real| command_buffers::retain(buffer, || real(buffer));
    clReleaseCommandBufferKHR(buffer: Raw) -> Status, on command_buffers::device(buffer),
        |real| command_buffers::release(buffer, || real(buffer));
    clCommandNDRangeKernelKHR(
        buffer: Raw, queue: Queue, list: Raw, kernel: Kernel, dimensions: u32, offset: *const usize,
        global: *const usize, local: *const usize, waits: u32, points: Raw, point: Raw, command: Raw
    ) -> Status, on command_buffers::device(buffer), |real| {
        let add = |kernel, local| {
            real(buffer, queue, list, kernel, dimensions, offset, global, local, waits, points, point, command)
        };
        match Range::new(dimensions, [offset, global, local], &[]) {
            Some(range) => command_buffers::record(buffer, queue, kernel, range, !command.is_null(), &add),
            None => add(kernel, local),
        }
    };
    clEnqueueCommandBufferKHR(
        count: u32, queues: *const Queue, buffer: Raw, waits: u32, list: *const Event, event: *mut Event
    ) -> Status, on command_buffers::device(buffer), |real| {
        let on = array(queues, count as usize).first().copied();
        let enqueue = |waits, list, event| real(count, queues, buffer, waits, list, event);
        command_buffers::enqueue(buffer, on, (waits, list), event, &enqueue)
    };
    clRemapCommandBufferKHR(
        buffer: Raw, is_automatic: u32, count: u32, queues: *const Queue, handles: u32, old: Raw,
        new: Raw, status: *mut Status
    ) -> Raw, on command_buffers::device(buffer), |real| {
        let copy = real(buffer, is_automatic, count, queues, handles, old, new, status);
        command_buffers::remapped(copy, array(queues, count as usize), buffer)
    };
}

fn device_of(kernel: Kernel) -> Option<Device> {
    any_of(kernel.get(KERNEL_CONTEXT)?)
}

/// The program whose variables the kernels of `program` use on `device`.
fn running(program: Program, device: Option<Device>) -> Program {
    let counted = guard(|| {
        let build = programs::build_for(programs::find(program).as_deref(), device?).ok()?;
        build
            .counted(LocalMemory::Allowed, WhichPlacement::Chosen)
            .ok()
            .filter(|counted| counted.facts.has_variables)
    });
    counted.flatten().map_or(program, |counted| counted.handle)
}

/// Whether `address` is in device or shared memory of Intel's unified kind.
fn is_unified(queue: Queue, address: Raw) -> Option<bool> {
    const ALLOCATION_TYPE: u32 = 0x419a;
    const DEVICE_OR_SHARED: [u32; 2] = [0x4198, 0x4199];
    type Info = unsafe extern "C" fn(Context, Raw, u32, usize, *mut u32, *mut usize) -> Status;
    let mut kind = 0;
    // SAFETY: that is the function's type, and the answer takes four bytes.
    unsafe {
        let info: Info = extension(queue.get(QUEUE_DEVICE)?, c"clGetMemAllocInfoINTEL")?;
        info(queue.get(QUEUE_CONTEXT)?, address, ALLOCATION_TYPE, 4, &mut kind, null_mut());
    }
    Some(DEVICE_OR_SHARED.contains(&kind))
}
