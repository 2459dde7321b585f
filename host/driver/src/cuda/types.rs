//! The types of `cuda.h`, and ways to take a call's result.

use std::ffi::{CStr, c_char, c_int, c_uint};

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const OUT_OF_RESOURCES: Self = Self(701);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);

    /// Whether this is a stray address, a failed assertion, a stack overflow, a trap, or their like.
    pub fn is_trap(self) -> bool {
        matches!(self.0, 700 | 710 | 714..=719)
    }

    pub fn check(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

/// Any of the driver's opaque pointers: a context, module, function, stream, event or graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);
    pub const LEGACY_STREAM: Self = Self(1);
    pub const PER_THREAD_STREAM: Self = Self(2);
}

/// Values of `CUdevice_attribute`.
pub mod device_attribute {
    use std::ffi::c_int;

    pub const MULTIPROCESSORS: c_int = 16;
    pub const MAJOR: c_int = 75;
    pub const MINOR: c_int = 76;
    pub const COOPERATIVE: c_int = 95;
    pub const SHARED_BYTES: c_int = 97;
    /// Of a multiprocessor: threads, blocks, registers, shared bytes, and those reserved for a block.
    pub const CAPACITY: [c_int; 5] = [39, 106, 82, 81, 111];
}

/// Values of `CUfunction_attribute`.
pub mod function_attribute {
    use std::ffi::c_int;

    pub const MAX_THREADS: c_int = 0;
    pub const STATIC_SHARED_BYTES: c_int = 1;
    pub const LOCAL_BYTES: c_int = 3;
    pub const REGISTERS: c_int = 4;
    pub const MAX_DYNAMIC_SHARED: c_int = 8;
}

/// Values of `CUjitInputType`.
pub mod input_kind {
    use std::ffi::c_int;

    pub const PTX: c_int = 1;
    pub const FATBIN: c_int = 2;
    pub const LIBRARY: c_int = 4;
}

/// `CUDA_KERNEL_NODE_PARAMS`, whose first version stops before `kernel`.
#[derive(Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub sizes: [c_uint; 6],
    pub shared_bytes: c_uint,
    /// The address of an array with that of each, or 0.
    pub arguments: usize,
    extra: usize,
    pub kernel: Handle,
    pub context: Handle,
}

/// What `call` writes through the pointer that it is given.
pub fn out<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    call(&mut value).check().map(|()| value)
}

/// The same for a string.
///
/// # Safety
/// If `call` succeeds, it has written null or a C string.
pub unsafe fn name(call: impl FnOnce(*mut *const c_char) -> Status) -> Option<String> {
    // SAFETY: by the caller.
    unsafe { text(out(call).ok()?) }
}

/// # Safety
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: by the caller.
    Some(unsafe { CStr::from_ptr(pointer.as_ref()?) }.to_string_lossy().into_owned())
}
