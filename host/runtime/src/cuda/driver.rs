//! The functions of the CUDA driver, found at run time.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;

/// A `CUdevice`.
pub(crate) type Handle = c_int;
/// A context, a module, a function, a stream or an event.
pub(super) type Object = *mut c_void;
pub(super) type Address = u64;
/// A `CUresult`: 0 is success.
pub(super) type Status = c_int;

macro_rules! driver {
    ($($field:ident = $symbol:literal ($($parameter:ty),*);)*) => {
        pub(super) struct Driver {
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
            _library: Library,
        }

        impl Driver {
            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: the driver's initialisers are sound, each type is that of cuda.h, and
                // the library lives as long as the pointers into it.
                unsafe {
                    let library = Library::new("libcuda.so.1")?;
                    Ok(Self { $($field: *library.get($symbol)?,)* _library: library })
                }
            }
        }
    };
}

driver! {
    init = b"cuInit"(c_uint);
    get_version = b"cuDriverGetVersion"(*mut c_int);
    error_name = b"cuGetErrorName"(Status, *mut *const c_char);
    get_device = b"cuDeviceGet"(*mut Handle, c_int);
    device_name = b"cuDeviceGetName"(*mut c_char, c_int, Handle);
    device_attribute = b"cuDeviceGetAttribute"(*mut c_int, Attribute, Handle);
    retain_context = b"cuDevicePrimaryCtxRetain"(*mut Object, Handle);
    set_context = b"cuCtxSetCurrent"(Object);
    load_module = b"cuModuleLoadDataEx"(*mut Object, *const u8, c_uint, *const c_int, *mut *mut c_void);
    create_link = b"cuLinkCreate_v2"(c_uint, *const c_int, *mut *mut c_void, *mut Object);
    add_to_link = b"cuLinkAddData_v2"(
        Object, c_int, *const u8, usize, *const c_char, c_uint, *const c_int, *mut *mut c_void
    );
    complete_link = b"cuLinkComplete"(Object, *mut *const u8, *mut usize);
    destroy_link = b"cuLinkDestroy"(Object);
    set_limit = b"cuCtxSetLimit"(c_int, usize);
    synchronise = b"cuCtxSynchronize"();
    unload_module = b"cuModuleUnload"(Object);
    get_function = b"cuModuleGetFunction"(*mut Object, Object, *const c_char);
    get_variable = b"cuModuleGetGlobal_v2"(*mut Address, *mut usize, Object, *const c_char);
    function_attribute = b"cuFuncGetAttribute"(*mut c_int, c_int, Object);
    set_function_attribute = b"cuFuncSetAttribute"(Object, c_int, c_int);
    allocate = b"cuMemAlloc_v2"(*mut Address, usize);
    free = b"cuMemFree_v2"(Address);
    upload = b"cuMemcpyHtoD_v2"(Address, *const u8, usize);
    download = b"cuMemcpyDtoH_v2"(*mut u8, Address, usize);
    create_stream = b"cuStreamCreate"(*mut Object, c_uint);
    destroy_stream = b"cuStreamDestroy_v2"(Object);
    create_event = b"cuEventCreate"(*mut Object, c_uint);
    destroy_event = b"cuEventDestroy_v2"(Object);
    record_event = b"cuEventRecord"(Object, Object);
    wait_for_event = b"cuEventSynchronize"(Object);
    elapsed = b"cuEventElapsedTime"(*mut f32, Object, Object);
    call_host = b"cuLaunchHostFunc"(Object, extern "C" fn(*mut c_void), *mut c_void);
    launch = b"cuLaunchKernel"(
        Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut *mut c_void,
        *mut *mut c_void
    );
    launch_cooperatively = b"cuLaunchCooperativeKernel"(
        Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut *mut c_void
    );
}

/// A `CUdevice_attribute`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum Attribute {
    Multiprocessors = 16,
    Major = 75,
    Minor = 76,
    Cooperative = 95,
    SharedBytes = 97,
}

impl Driver {
    /// The initialised driver, or why there is none.
    pub(super) fn get() -> Result<&'static Self, String> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        let driver = DRIVER.get_or_init(|| {
            let driver = Self::open().map_err(|error| match error {
                libloading::Error::DlOpen { .. } => "no NVIDIA driver (libcuda.so.1)",
                _ => "an NVIDIA driver older than CUDA 10",
            })?;
            // SAFETY: it takes no pointer.
            match unsafe { (driver.init)(0) } {
                0 => Ok(driver),
                status => Err(format!(
                    "an NVIDIA driver that does not start ({})",
                    driver.explain(status)
                )),
            }
        });
        driver.as_ref().map_err(String::clone)
    }

    pub(super) fn explain(&self, status: Status) -> String {
        let mut name = std::ptr::null();
        // SAFETY: on success the driver points `name` at a static string.
        unsafe {
            match (self.error_name)(status, &mut name) {
                0 => CStr::from_ptr(name).to_string_lossy().into_owned(),
                _ => format!("CUDA error {status}"),
            }
        }
    }

    /// The newest CUDA that the driver supports, such as "13.0".
    pub(super) fn version(&self) -> String {
        let mut version = 0;
        // SAFETY: it writes one number.
        unsafe { (self.get_version)(&mut version) };
        format!("{}.{}", version / 1000, version % 1000 / 10)
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = Handle> {
        (0..).map_while(|ordinal| {
            let mut device = 0;
            // SAFETY: it writes one handle.
            (unsafe { (self.get_device)(&mut device, ordinal) } == 0).then_some(device)
        })
    }

    pub(super) fn name(&self, device: Handle) -> String {
        let mut name = [0u8; 256];
        // SAFETY: it writes no more than it is told that there is room for.
        unsafe { (self.device_name)(name.as_mut_ptr().cast(), name.len() as c_int, device) };
        text(&name)
    }

    pub(super) fn attribute(&self, device: Handle, attribute: Attribute) -> u32 {
        let mut value = 0;
        // SAFETY: it writes one number.
        unsafe { (self.device_attribute)(&mut value, attribute, device) };
        value as u32
    }
}

/// The C string that `buffer` starts with.
pub(super) fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().into_owned()
}
