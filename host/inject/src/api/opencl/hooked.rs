//! The list of hooked functions. Their slots are their places in the ICD dispatch table.

/// Gives the list of hooked functions to `$user`: slot, signature and hook.
macro_rules! with_hooked {
    ($user:ident) => { $user! {
        3 clGetDeviceInfo(
            a: Device, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = provide::device_info;
        7 clReleaseContext(a: Context) -> Status = destructors::release_context;
        8 clGetContextInfo(
            a: Context, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = queues::context_info;
        9 clCreateCommandQueue(
            a: Context, on: Device, flags: u64, status: *mut Status
        ) -> Queue = queues::create;
        10 clRetainCommandQueue(a: Queue) -> Status = queues::retain;
        11 clReleaseCommandQueue(a: Queue) -> Status = queues::release;
        12 clGetCommandQueueInfo(
            a: Queue, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = queues::info;
        14 clCreateBuffer(
            a: Context, flags: u64, size: usize, host: Raw, status: *mut Status
        ) -> Memory = transfers::create_buffer;
        15 clCreateImage2D(
            a: Context, flags: u64, format: Raw, width: usize, height: usize, row: usize, host: Raw,
            status: *mut Status
        ) -> Memory = transfers::create_image_2d;
        16 clCreateImage3D(
            a: Context, flags: u64, format: Raw, width: usize, height: usize, depth: usize,
            row: usize, slice: usize, host: Raw, status: *mut Status
        ) -> Memory = transfers::create_image_3d;
        26 clCreateProgramWithSource(
            a: Context, count: u32, texts: *const *const c_char, sizes: *const usize,
            status: *mut Status
        ) -> Program = programs::from_source;
        27 clCreateProgramWithBinary(
            a: Context, count: u32, on: *const Device, sizes: *const usize,
            binaries: *const *const u8, each: *mut Status, status: *mut Status
        ) -> Program = programs::from_binary;
        28 clRetainProgram(a: Program) -> Status = programs::retain;
        29 clReleaseProgram(a: Program) -> Status = programs::release;
        30 clBuildProgram(
            a: Program, count: u32, on: *const Device, options: *const c_char, notify: Raw,
            data: Raw
        ) -> Status = programs::build;
        32 clGetProgramInfo(
            a: Program, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = programs::info;
        34 clCreateKernel(
            a: Program, name: *const c_char, status: *mut Status
        ) -> Kernel = kernels::create;
        35 clCreateKernelsInProgram(
            a: Program, room: u32, out: *mut Kernel, used: *mut u32
        ) -> Status = kernels::create_all;
        36 clRetainKernel(a: Kernel) -> Status = kernels::retain;
        37 clReleaseKernel(a: Kernel) -> Status = kernels::release;
        38 clSetKernelArg(
            a: Kernel, index: u32, size: usize, value: Raw
        ) -> Status = kernels::set_value;
        42 clGetEventInfo(
            a: Event, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = queues::event_info;
        45 clGetEventProfilingInfo(
            a: Event, what: u32, size: usize, out: Raw, used: *mut usize
        ) -> Status = queues::event_times;
        48 clEnqueueReadBuffer(
            a: Queue, b: Memory, blocks: u32, offset: usize, size: usize, host: Raw, waits: u32,
            list: Raw, event: *mut Event
        ) -> Status = transfers::read_buffer;
        49 clEnqueueWriteBuffer(
            a: Queue, b: Memory, blocks: u32, offset: usize, size: usize, host: Raw, waits: u32,
            list: Raw, event: *mut Event
        ) -> Status = transfers::write_buffer;
        51 clEnqueueReadImage(
            a: Queue, b: Memory, blocks: u32, origin: Raw, region: *const [usize; 3], row: usize,
            slice: usize, host: Raw, waits: u32, list: Raw, event: *mut Event
        ) -> Status = transfers::read_image;
        52 clEnqueueWriteImage(
            a: Queue, b: Memory, blocks: u32, origin: Raw, region: *const [usize; 3], row: usize,
            slice: usize, host: Raw, waits: u32, list: Raw, event: *mut Event
        ) -> Status = transfers::write_image;
        56 clEnqueueMapBuffer(
            a: Queue, b: Memory, blocks: u32, flags: u64, offset: usize, size: usize, waits: u32,
            list: Raw, event: *mut Event, status: *mut Status
        ) -> Raw = transfers::map_buffer;
        57 clEnqueueMapImage(
            a: Queue, b: Memory, blocks: u32, flags: u64, origin: Raw, region: *const [usize; 3],
            row: Raw, slice: Raw, waits: u32, list: Raw, event: *mut Event, status: *mut Status
        ) -> Raw = transfers::map_image;
        59 clEnqueueNDRangeKernel(
            a: Queue, b: Kernel, dimensions: u32, offset: Raw, global: *const usize,
            local: *const usize, waits: u32, list: Raw, event: *mut Event
        ) -> Status = launch::range;
        60 clEnqueueTask(
            a: Queue, b: Kernel, waits: u32, list: Raw, event: *mut Event
        ) -> Status = launch::task;
        65 clGetExtensionFunctionAddress(name: *const c_char) -> Raw = find_extension_anywhere;
        84 clCreateUserEvent(a: Context, status: *mut Status) -> Event = user_events::create;
        85 clSetUserEventStatus(a: Event, state: Status) -> Status = user_events::set;
        86 clEnqueueReadBufferRect(
            a: Queue, b: Memory, blocks: u32, origin: Raw, host_origin: Raw,
            region: *const [usize; 3], row: usize, slice: usize, host_row: usize, host_slice: usize,
            host: Raw, waits: u32, list: Raw, event: *mut Event
        ) -> Status = transfers::read_box;
        87 clEnqueueWriteBufferRect(
            a: Queue, b: Memory, blocks: u32, origin: Raw, host_origin: Raw,
            region: *const [usize; 3], row: usize, slice: usize, host_row: usize, host_slice: usize,
            host: Raw, waits: u32, list: Raw, event: *mut Event
        ) -> Status = transfers::write_box;
        96 clCreateImage(
            a: Context, flags: u64, format: Raw, shape: Raw, host: Raw, status: *mut Status
        ) -> Memory = transfers::create_image;
        98 clCompileProgram(
            a: Program, count: u32, on: *const Device, options: *const c_char, includes: u32,
            headers: *const Program, names: *const *const c_char, notify: Raw, data: Raw
        ) -> Status = programs::compile;
        99 clLinkProgram(
            a: Context, count: u32, on: *const Device, options: *const c_char, inputs: u32,
            parts: *const Program, notify: Raw, data: Raw, status: *mut Status
        ) -> Program = linking::link;
        107 clGetExtensionFunctionAddressForPlatform(
            a: Platform, name: *const c_char
        ) -> Raw = find_extension;
        123 clCreateCommandQueueWithProperties(
            a: Context, on: Device, list: *const u64, status: *mut Status
        ) -> Queue = queues::create_with_properties;
        126 clSVMAlloc(
            a: Context, flags: u64, size: usize, alignment: u32
        ) -> Raw = transfers::allocate;
        127 clSVMFree(a: Context, start: Raw) -> () = transfers::free;
        128 clEnqueueSVMFree(
            a: Queue, count: u32, starts: *const Raw, notify: Raw, data: Raw, waits: u32, list: Raw,
            event: *mut Event
        ) -> Status = transfers::free_later;
        129 clEnqueueSVMMemcpy(
            a: Queue, blocks: u32, to: Raw, from: Raw, size: usize, waits: u32, list: Raw,
            event: *mut Event
        ) -> Status = transfers::copy_shared;
        131 clEnqueueSVMMap(
            a: Queue, blocks: u32, flags: u64, start: Raw, size: usize, waits: u32, list: Raw,
            event: *mut Event
        ) -> Status = transfers::map_shared;
        134 clSetKernelArgSVMPointer(
            a: Kernel, index: u32, value: Raw
        ) -> Status = kernels::set_shared;
        135 clSetKernelExecInfo(
            a: Kernel, what: u32, size: usize, value: Raw
        ) -> Status = kernels::set_info;
        137 clCloneKernel(a: Kernel, status: *mut Status) -> Kernel = kernels::clone;
        138 clCreateProgramWithIL(
            a: Context, code: Raw, size: usize, status: *mut Status
        ) -> Program = programs::from_il;
        145 clSetProgramSpecializationConstant(
            a: Program, id: u32, size: usize, value: Raw
        ) -> Status = programs::specialise;
        146 clCreateBufferWithProperties(
            a: Context, list: Raw, flags: u64, size: usize, host: Raw, status: *mut Status
        ) -> Memory = transfers::create_buffer_with_properties;
        147 clCreateImageWithProperties(
            a: Context, list: Raw, flags: u64, format: Raw, shape: Raw, host: Raw,
            status: *mut Status
        ) -> Memory = transfers::create_image_with_properties;
        148 clSetContextDestructorCallback(
            a: Context, notify: Raw, data: Raw
        ) -> Status = destructors::watch_context;
    }};
}
pub(super) use with_hooked;
