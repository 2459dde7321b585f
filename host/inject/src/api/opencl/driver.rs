//! OpenCL's types and constants, and the functions below us.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use bbprof_driver::opencl::until_nul;

use super::hooked::with_hooked;
use super::loader::below;
use crate::core::lookup::Address;

pub(super) type Status = i32;
/// Memory that the application owns, or a callback of its own.
pub(super) type Raw = *mut c_void;

pub(super) const SUCCESS: Status = 0;
pub(super) const PROFILING_INFO_NOT_AVAILABLE: Status = -7;
pub(super) const INVALID_VALUE: Status = -30;
pub(super) const INVALID_BINARY: Status = -42;
pub(super) const INVALID_OPERATION: Status = -59;
pub(super) const INVALID_SPEC_ID: Status = -71;

/// What a function returns where the loader does not have it.
pub(super) trait Missing {
    const MISSING: Self;
}

impl Missing for Status {
    const MISSING: Self = INVALID_OPERATION;
}

impl Missing for Raw {
    const MISSING: Self = null_mut();
}

impl Missing for () {
    const MISSING: Self = ();
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub(super) struct $name(pub(super) usize);

        impl Missing for $name {
            const MISSING: Self = Self(0);
        }
    )*};
}
handles!(Platform Device Context Queue Memory Program Kernel Event);

/// Declares `pub unsafe fn NAME` for functions at these places in the dispatch table.
macro_rules! functions {
    ($($slot:literal $name:ident($($arg:ident: $ty:ty),*) -> $out:ty;)*) => {$(
        #[allow(non_snake_case)]
        pub(super) unsafe fn $name($($arg: $ty),*) -> $out {
            let real = below($slot, c_name!($name));
            // SAFETY: the slot and the name are those of a function with this signature.
            unsafe {
                std::mem::transmute::<Address, Option<unsafe extern "C" fn($($ty),*) -> $out>>(real)
                    .map_or(Missing::MISSING, |real| real($($arg),*))
            }
        }
    )*};
}

macro_rules! c_name {
    ($name:ident) => {
        const {
            match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => c"",
            }
        }
    };
}
pub(super) use c_name;

macro_rules! unhooked {
    ($($slot:literal $name:ident($($arg:ident: $ty:ty),*) -> $out:ty = $hook:path;)*) => {
        functions! { $($slot $name($($arg: $ty),*) -> $out;)* }
    };
}
with_hooked!(unhooked);

functions! {
    2 clGetDeviceIDs(a: Platform, kinds: u64, room: u32, out: *mut Device, used: *mut u32) -> Status;
    6 clRetainContext(a: Context) -> Status;
    18 clReleaseMemObject(a: Memory) -> Status;
    20 clGetMemObjectInfo(
        a: Memory, what: u32, size: usize, out: Raw, used: *mut usize
    ) -> Status;
    21 clGetImageInfo(a: Memory, what: u32, size: usize, out: Raw, used: *mut usize) -> Status;
    33 clGetProgramBuildInfo(
        a: Program, on: Device, what: u32, size: usize, out: Raw, used: *mut usize
    ) -> Status;
    39 clGetKernelInfo(a: Kernel, what: u32, size: usize, out: Raw, used: *mut usize) -> Status;
    40 clGetKernelWorkGroupInfo(
        a: Kernel, on: Device, what: u32, size: usize, out: Raw, used: *mut usize
    ) -> Status;
    41 clWaitForEvents(count: u32, events: *const Event) -> Status;
    43 clRetainEvent(a: Event) -> Status;
    44 clReleaseEvent(a: Event) -> Status;
    46 clFlush(a: Queue) -> Status;
    50 clEnqueueCopyBuffer(
        a: Queue, from: Memory, to: Memory, from_offset: usize, to_offset: usize, size: usize,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status;
    53 clEnqueueCopyImage(
        a: Queue, from: Memory, to: Memory, from_origin: *const [usize; 3],
        to_origin: *const [usize; 3], region: *const [usize; 3], waits: u32, list: Raw,
        event: *mut Event
    ) -> Status;
    82 clCreateSubBuffer(
        a: Memory, flags: u64, kind: u32, region: Raw, status: *mut Status
    ) -> Memory;
    102 clEnqueueFillBuffer(
        a: Queue, b: Memory, pattern: Raw, pattern_size: usize, offset: usize, size: usize,
        waits: u32, list: Raw, event: *mut Event
    ) -> Status;
    105 clEnqueueMarkerWithWaitList(a: Queue, waits: u32, list: Raw, event: *mut Event) -> Status;
}

impl Event {
    /// Positive until the command is complete, and negative if it failed.
    pub(super) fn state(self) -> Status {
        self.get(EVENT_STATUS).unwrap_or(INVALID_OPERATION)
    }
}

/// A handle that the driver answers questions about. Ours come from the driver, or from the
/// application, which has just passed them to the driver itself.
pub(super) trait Ask: Copy {
    /// # Safety
    /// `out` has room for `size` bytes, and `used` is null or writable.
    unsafe fn ask(self, what: u32, size: usize, out: Raw, used: *mut usize) -> Status;

    /// An answer that is a number or a handle.
    fn get<T: Copy + Default>(self, what: u32) -> Option<T> {
        let mut value = T::default();
        // SAFETY: the size is that of `value`, whose type is plain data.
        let status = unsafe { self.ask(what, size_of::<T>(), (&raw mut value).cast(), null_mut()) };
        (status == SUCCESS).then_some(value)
    }

    /// An answer that is an array of them. It is empty if there is none.
    fn list<T: Copy + Default>(self, what: u32) -> Vec<T> {
        let mut size = 0;
        // SAFETY: the first call writes only the size, and the second gets that much room.
        unsafe {
            self.ask(what, 0, null_mut(), &mut size);
            let mut items = vec![T::default(); size.div_ceil(size_of::<T>())];
            let is_read =
                size > 0 && self.ask(what, size, items.as_mut_ptr().cast(), null_mut()) == SUCCESS;
            if is_read { items } else { Vec::new() }
        }
    }

    fn text(self, what: u32) -> String {
        until_nul(&self.list(what))
    }
}

macro_rules! ask {
    ($($ty:ty, $handle:pat => $function:ident($($arg:expr),*);)*) => {$(
        impl Ask for $ty {
            unsafe fn ask(self, what: u32, size: usize, out: Raw, used: *mut usize) -> Status {
                let $handle = self;
                // SAFETY: by the caller.
                unsafe { $function($($arg),*, what, size, out, used) }
            }
        }
    )*};
}

/// An event, asked for its times.
#[derive(Clone, Copy)]
pub(super) struct Times(pub(super) Event);

/// Memory, asked about as an image.
#[derive(Clone, Copy)]
pub(super) struct Image(pub(super) Memory);

ask! {
    Device, a => clGetDeviceInfo(a);
    Context, a => clGetContextInfo(a);
    Queue, a => clGetCommandQueueInfo(a);
    Memory, a => clGetMemObjectInfo(a);
    Image, Image(a) => clGetImageInfo(a);
    Program, a => clGetProgramInfo(a);
    (Program, Device), (a, on) => clGetProgramBuildInfo(a, on);
    Kernel, a => clGetKernelInfo(a);
    (Kernel, Device), (a, on) => clGetKernelWorkGroupInfo(a, on);
    Event, a => clGetEventInfo(a);
    Times, Times(a) => clGetEventProfilingInfo(a);
}

/// Answers a query with `items`.
///
/// # Safety
/// `out` is null or has room for `size` bytes, and `used` is null or writable.
pub(super) unsafe fn answer<T>(items: &[T], size: usize, out: Raw, used: *mut usize) -> Status {
    let bytes = size_of_val(items);
    if !out.is_null() && size < bytes {
        return INVALID_VALUE;
    }
    // SAFETY: by the caller, and there is room.
    unsafe {
        if !out.is_null() {
            out.copy_from(items.as_ptr().cast(), bytes);
        }
        if let Some(used) = used.as_mut() {
            *used = bytes;
        }
    }
    SUCCESS
}

/// The application's array, which may be null.
///
/// # Safety
/// `start` is null, or points to `count` items that outlive their use.
pub(super) unsafe fn array<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: by the caller.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// The application's string, which may be null.
///
/// # Safety
/// `start` is null or a C string.
pub(super) unsafe fn string(start: *const c_char) -> String {
    // SAFETY: by the caller.
    let text = unsafe { (!start.is_null()).then(|| CStr::from_ptr(start)) };
    text.unwrap_or_default().to_string_lossy().into()
}

pub(super) const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
pub(super) const DEVICE_NAME: u32 = 0x102b;
pub(super) const DEVICE_VERSION: u32 = 0x102f;
pub(super) const DEVICE_EXTENSIONS: u32 = 0x1030;
pub(super) const DEVICE_PLATFORM: u32 = 0x1031;
pub(super) const DEVICE_PARENT_DEVICE: u32 = 0x1042;
pub(super) const DEVICE_IL_VERSION: u32 = 0x105b;
pub(super) const DEVICE_EXTENSIONS_WITH_VERSION: u32 = 0x1060;
pub(super) const DEVICE_ILS_WITH_VERSION: u32 = 0x1061;
pub(super) const CONTEXT_REFERENCE_COUNT: u32 = 0x1080;
pub(super) const CONTEXT_DEVICES: u32 = 0x1081;
pub(super) const QUEUE_CONTEXT: u32 = 0x1090;
pub(super) const QUEUE_DEVICE: u32 = 0x1091;
pub(super) const QUEUE_REFERENCE_COUNT: u32 = 0x1092;
pub(super) const QUEUE_PROPERTIES: u32 = 0x1093;
pub(super) const QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;
pub(super) const MEM_TYPE: u32 = 0x1100;
pub(super) const MEM_FLAGS: u32 = 0x1101;
pub(super) const MEM_SIZE: u32 = 0x1102;
pub(super) const MEM_ASSOCIATED: u32 = 0x1107;
pub(super) const MEM_OFFSET: u32 = 0x1108;
pub(super) const IMAGE_FORMAT: u32 = 0x1110;
pub(super) const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
pub(super) const IMAGE_WIDTH: u32 = 0x1114;
pub(super) const IMAGE_HEIGHT: u32 = 0x1115;
pub(super) const IMAGE_DEPTH: u32 = 0x1116;
pub(super) const IMAGE_ARRAY_SIZE: u32 = 0x1117;
pub(super) const IMAGE_LEVELS: u32 = 0x1119;
pub(super) const IMAGE_SAMPLES: u32 = 0x111a;
pub(super) const PROGRAM_CONTEXT: u32 = 0x1161;
pub(super) const PROGRAM_DEVICES: u32 = 0x1163;
pub(super) const PROGRAM_BINARY_SIZES: u32 = 0x1165;
pub(super) const PROGRAM_BINARIES: u32 = 0x1166;
pub(super) const PROGRAM_KERNEL_NAMES: u32 = 0x1168;
pub(super) const PROGRAM_IL: u32 = 0x1169;
pub(super) const PROGRAM_BUILD_STATUS: u32 = 0x1181;
pub(super) const PROGRAM_BUILD_LOG: u32 = 0x1183;
pub(super) const KERNEL_FUNCTION_NAME: u32 = 0x1190;
pub(super) const KERNEL_NUM_ARGS: u32 = 0x1191;
pub(super) const KERNEL_CONTEXT: u32 = 0x1193;
pub(super) const KERNEL_PROGRAM: u32 = 0x1194;
pub(super) const KERNEL_WORK_GROUP_SIZE: u32 = 0x11b0;
pub(super) const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11b2;
pub(super) const KERNEL_PRIVATE_MEM_SIZE: u32 = 0x11b4;
pub(super) const EVENT_COMMAND_QUEUE: u32 = 0x11d0;
pub(super) const EVENT_REFERENCE_COUNT: u32 = 0x11d2;
pub(super) const EVENT_STATUS: u32 = 0x11d3;
pub(super) const PROFILING_QUEUED: u32 = 0x1280;
pub(super) const PROFILING_START: u32 = 0x1282;
pub(super) const PROFILING_END: u32 = 0x1283;
/// A flag of memory objects.
pub(super) const COPY_HOST_PTR: u64 = 1 << 5;
