//! The driver's own functions, past our hooks.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::core::lookup::{self, Address};

pub(super) const LIBRARIES: &[&str] = &["libcuda.so"];

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Status(pub(super) c_int);

impl Status {
    pub(super) const SUCCESS: Self = Self(0);
    pub(super) const NOT_FOUND: Self = Self(500);
    pub(super) const NOT_READY: Self = Self(600);

    pub(super) fn check(self) -> Result<(), Self> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // SAFETY: the driver gives a static C string.
        match unsafe { name(|name| cuGetErrorName(*self, name)) } {
            Some(name) => f.write_str(&name),
            None => write!(f, "CUDA error {}", self.0),
        }
    }
}

/// Any of the driver's opaque pointers: a context, module, function, stream, event or graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Handle(pub(super) usize);

impl Handle {
    pub(super) const NULL: Self = Self(0);
    pub(super) const LEGACY_STREAM: Self = Self(1);
    pub(super) const PER_THREAD_STREAM: Self = Self(2);
}

/// A function of the driver, found when it is first needed.
pub(super) struct Symbol {
    /// Ends in a NUL.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    pub(super) fn name(&self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.name.as_bytes()).unwrap_or_default()
    }

    /// Takes `address` for the function unless one is known, and says whether that is now it.
    pub(super) fn offer(&self, address: Address) -> bool {
        let (none, order) = (ptr::null_mut(), Ordering::Relaxed);
        self.address
            .compare_exchange(none, address, order, order)
            .err()
            .is_none_or(|a| a == address)
    }

    /// # Safety
    /// `F` is the type of a pointer to this function.
    pub(super) unsafe fn get<F: Copy>(&self) -> Option<F> {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            address = lookup::next(self.name(), LIBRARIES);
            self.offer(address);
        }
        // SAFETY: by the caller.
        (!address.is_null()).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub(super) unsafe fn $name($($argument: $ty),*) -> Status {
            static REAL: Symbol = Symbol::new(concat!(stringify!($name), "\0"));
            // SAFETY: the signature is that of `cuda.h`, and the caller vouches for the arguments.
            unsafe {
                let real = REAL.get::<unsafe extern "C" fn($($ty),*) -> Status>();
                real.map_or(Status::NOT_FOUND, |real| real($($argument),*))
            }
        }
    )*};
}

functions! {
    cuGetErrorName(status: Status, name: *mut *const c_char);
    cuGetProcAddress(name: *const c_char, found: *mut Address, version: c_int, flags: u64);
    cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: c_int);
    cuDevicePrimaryCtxGetState(device: c_int, flags: *mut c_uint, is_active: *mut c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxGetDevice(device: *mut c_int);
    cuCtxGetLimit(value: *mut usize, limit: c_int);
    cuCtxSetLimit(limit: c_int, value: usize);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuModuleLoadDataEx(module: *mut Handle, image: *const u8, count: c_uint, options: *const c_int, values: *mut usize);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuLibraryLoadData(library: *mut Handle, image: *const u8, options: *const c_int, values: *mut usize, count: c_uint, more: *const c_int, more_values: *mut usize, more_count: c_uint);
    cuLibraryUnload(library: Handle);
    cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char);
    cuLibraryGetGlobal(address: *mut u64, bytes: *mut usize, library: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    cuFuncGetName(name: *mut *const c_char, function: Handle);
    cuFuncGetModule(module: *mut Handle, function: Handle);
    cuKernelGetAttribute(value: *mut c_int, attribute: c_int, kernel: Handle, device: c_int);
    cuKernelGetName(name: *mut *const c_char, kernel: Handle);
    cuKernelGetLibrary(library: *mut Handle, kernel: Handle);
    cuLinkCreate_v2(count: c_uint, options: *const c_int, values: *mut usize, link: *mut Handle);
    cuLinkAddData_v2(link: Handle, kind: c_int, data: *const u8, size: usize, name: *const c_char, count: c_uint, options: *const c_int, values: *mut usize);
    cuLinkComplete(link: Handle, cubin: *mut *const u8, size: *mut usize);
    cuLinkDestroy(link: Handle);
    cuStreamCreate(stream: *mut Handle, flags: c_uint);
    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamIsCapturing(stream: Handle, state: *mut c_int);
    cuStreamSynchronize(stream: Handle);
    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuMemAllocHost_v2(address: *mut usize, bytes: usize);
    cuMemcpyDtoHAsync_v2(host: usize, device: u64, bytes: usize, stream: Handle);
    cuPointerGetAttribute(value: *mut c_uint, attribute: c_int, address: u64);
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize);
    cuGraphNodeGetType(node: Handle, kind: *mut c_int);
    cuGraphChildGraphNodeGetGraph(node: Handle, graph: *mut Handle);
    cuGraphKernelNodeGetParams(node: Handle, parameters: *mut KernelNode);
    cuGraphKernelNodeGetParams_v2(node: Handle, parameters: *mut KernelNode);
}

/// `CUDA_KERNEL_NODE_PARAMS`, whose first version stops before `kernel`.
#[derive(Default)]
#[repr(C)]
pub(super) struct KernelNode {
    pub(super) function: Handle,
    pub(super) sizes: [c_uint; 6],
    shared_bytes: c_uint,
    arguments: [usize; 2],
    pub(super) kernel: Handle,
    context: Handle,
}

/// What `call` writes through the pointer that it is given.
pub(super) fn out<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    call(&mut value).check().map(|()| value)
}

/// The same for a string.
///
/// # Safety
/// If `call` succeeds, it has written null or a C string.
pub(super) unsafe fn name(call: impl FnOnce(*mut *const c_char) -> Status) -> Option<String> {
    // SAFETY: by the caller.
    unsafe { text(out(call).ok()?) }
}

/// # Safety
/// `pointer` is null or a C string.
pub(super) unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: by the caller.
    Some(unsafe { CStr::from_ptr(pointer.as_ref()?) }.to_string_lossy().into_owned())
}

/// The calling thread's context, or null.
pub(super) fn current_context() -> Handle {
    // SAFETY: it only writes its result.
    out(|context| unsafe { cuCtxGetCurrent(context) }).unwrap_or_default()
}

/// The device of that context, or the first.
pub(super) fn current_device() -> c_int {
    // SAFETY: it only writes its result.
    out(|device| unsafe { cuCtxGetDevice(device) }).unwrap_or(0)
}

/// Whether work on `stream` is recorded into a graph, or refused, rather than run.
pub(super) fn is_capturing(stream: Handle) -> bool {
    // SAFETY: the application is about to pass the same stream.
    out(|state| unsafe { cuStreamIsCapturing(stream, state) }) != Ok(0)
}

/// While this lives, our calls go to one context, and cannot invalidate a capture that the
/// application has under way on any thread.
pub(super) struct Scope {
    mode: c_int,
    has_pushed: bool,
}

impl Scope {
    /// A null `context` stands for the thread's own.
    pub(super) fn enter(context: Handle) -> Self {
        const RELAXED: c_int = 2;
        let mut mode = RELAXED;
        let is_other = context != Handle::NULL && context != current_context();
        // SAFETY: both calls change only this thread's state, which `drop` puts back.
        unsafe {
            cuThreadExchangeStreamCaptureMode(&mut mode);
            Self { mode, has_pushed: is_other && cuCtxPushCurrent_v2(context).check().is_ok() }
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // SAFETY: this undoes `enter`.
        unsafe {
            if self.has_pushed {
                let _ = out(|context| cuCtxPopCurrent_v2(context));
            }
            cuThreadExchangeStreamCaptureMode(&mut self.mode);
        }
    }
}
