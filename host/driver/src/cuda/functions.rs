//! The functions of the driver, each found when it is first called.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::copies::{ArrayDescription, Copy3d};
use super::types::{Handle, KernelNode, Status};

type Address = *mut c_void;

macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        /// The CUDA driver. A function that it lacks gives [`Status::NOT_FOUND`].
        #[allow(non_snake_case)]
        pub struct Driver {
            find: fn(&CStr) -> Address,
            $($name: AtomicPtr<c_void>,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            /// `find` gives null, or the address of the driver's function of that name.
            pub const fn new(find: fn(&CStr) -> Address) -> Self {
                Self { find, $($name: AtomicPtr::new(null_mut()),)* }
            }

            $(
                /// # Safety
                /// As CUDA documents the function.
                pub unsafe fn $name(&self, $($argument: $ty),*) -> Status {
                    type Real = unsafe extern "C" fn($($ty),*) -> Status;
                    let address = self.address(&self.$name, concat!(stringify!($name), "\0"));
                    // SAFETY: the signature is that of `cuda.h`, and the caller vouches for the
                    // rest.
                    unsafe {
                        let real = std::mem::transmute::<Address, Option<Real>>(address);
                        real.map_or(Status::NOT_FOUND, |real| real($($argument),*))
                    }
                }
            )*
        }
    };
}

impl Driver {
    fn address(&self, known: &AtomicPtr<c_void>, name: &str) -> Address {
        let mut address = known.load(Ordering::Relaxed);
        if address.is_null() {
            address = (self.find)(CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default());
            known.store(address, Ordering::Relaxed);
        }
        address
    }
}

functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuGetErrorName(status: Status, name: *mut *const c_char);
    cuGetProcAddress(name: *const c_char, found: *mut Address, version: c_int, flags: u64);
    cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
    cuDeviceGet(device: *mut c_int, ordinal: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, device: c_int);
    cuDevicePrimaryCtxGetState(device: c_int, flags: *mut c_uint, is_active: *mut c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuDevicePrimaryCtxRelease_v2(device: c_int);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuCtxGetDevice(device: *mut c_int);
    cuCtxGetLimit(value: *mut usize, limit: c_int);
    cuCtxSetLimit(limit: c_int, value: usize);
    cuCtxFromGreenCtx(context: *mut Handle, green: Handle);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuModuleLoadDataEx(
        module: *mut Handle, image: *const u8, count: c_uint, options: *const c_int,
        values: *mut usize
    );
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuLibraryLoadData(
        library: *mut Handle, image: *const u8, options: *const c_int, values: *mut usize,
        count: c_uint, more: *const c_int, more_values: *mut usize, more_count: c_uint
    );
    cuLibraryUnload(library: Handle);
    cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char);
    cuLibraryGetKernelCount(count: *mut c_uint, library: Handle);
    cuLibraryGetModule(module: *mut Handle, library: Handle);
    cuModuleGetFunctionCount(count: *mut c_uint, module: Handle);
    cuLibraryGetGlobal(address: *mut u64, bytes: *mut usize, library: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    cuFuncGetName(name: *mut *const c_char, function: Handle);
    cuFuncGetModule(module: *mut Handle, function: Handle);
    cuKernelGetAttribute(value: *mut c_int, attribute: c_int, kernel: Handle, device: c_int);
    cuFuncLoad(function: Handle);
    cuKernelGetFunction(function: *mut Handle, kernel: Handle);
    cuKernelGetName(name: *mut *const c_char, kernel: Handle);
    cuKernelGetLibrary(library: *mut Handle, kernel: Handle);
    cuLinkCreate_v2(count: c_uint, options: *const c_int, values: *mut usize, link: *mut Handle);
    cuLinkAddData_v2(
        link: Handle, kind: c_int, data: *const u8, size: usize, name: *const c_char, count: c_uint,
        options: *const c_int, values: *mut usize
    );
    cuLinkComplete(link: Handle, cubin: *mut *const u8, size: *mut usize);
    cuLinkDestroy(link: Handle);
    cuStreamCreate(stream: *mut Handle, flags: c_uint);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamGetCtx_v2(stream: Handle, context: *mut Handle, green: *mut Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint);
    cuStreamIsCapturing(stream: Handle, state: *mut c_int);
    cuStreamSynchronize(stream: Handle);
    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventDestroy_v2(event: Handle);
    cuEventSynchronize(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemcpyHtoD_v2(device: u64, host: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(host: *mut u8, device: u64, bytes: usize);
    cuMemAllocHost_v2(address: *mut usize, bytes: usize);
    cuMemcpyDtoHAsync_v2(host: usize, device: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(device: u64, host: usize, bytes: usize, stream: Handle);
    cuMemsetD32Async(address: u64, value: u32, times: usize, stream: Handle);
    cuArray3DGetDescriptor_v2(description: *mut ArrayDescription, array: Handle);
    cuPointerGetAttribute(value: *mut c_uint, attribute: c_int, address: u64);
    cuLaunchHostFunc(stream: Handle, function: extern "C" fn(Address), data: Address);
    cuLaunchKernel(
        function: Handle, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint,
        depth: c_uint, shared: c_uint, stream: Handle, arguments: *mut Address, extra: *mut Address
    );
    cuLaunchCooperativeKernel(
        function: Handle, x: c_uint, y: c_uint, z: c_uint, width: c_uint, height: c_uint,
        depth: c_uint, shared: c_uint, stream: Handle, arguments: *mut Address
    );
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize);
    cuGraphNodeGetType(node: Handle, kind: *mut c_int);
    cuGraphChildGraphNodeGetGraph(node: Handle, graph: *mut Handle);
    cuGraphMemcpyNodeGetParams(node: Handle, copy: *mut Copy3d);
    cuGraphKernelNodeGetParams(node: Handle, parameters: *mut KernelNode);
    cuGraphKernelNodeGetParams_v2(node: Handle, parameters: *mut KernelNode);
}
