//! Makes programs through the entry points that a platform's version has. A loader exports them
//! all, and calls a null pointer for one that the platform lacks.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cl3::error_codes::{CL_INVALID_OPERATION, CL_SUCCESS};
use cl3::program as cl;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::kernel::Kernel;
use opencl3::platform::Platform;
use opencl3::types::{cl_context, cl_int, cl_program};

/// A program for one device.
pub(super) struct Program {
    handle: cl_program,
    device: Device,
}

/// Whether the platform of `device` has the functions of `version`, such as "2.1".
fn has_version(device: Device, version: &str) -> bool {
    let own = device.platform().and_then(|platform| Platform::new(platform).version());
    own.is_ok_and(|own| own.strip_prefix("OpenCL ") >= Some(version))
}

impl Program {
    /// `context` must have been made from `device`, here and below.
    pub(super) fn from_spirv(
        context: &Context,
        device: Device,
        il: &[u8],
    ) -> Result<Self, ClError> {
        type Create = unsafe extern "C" fn(cl_context, *const u8, usize, *mut cl_int) -> cl_program;
        if has_version(device, "2.1") {
            return Ok(Self { handle: cl::create_program_with_il(context.get(), il)?, device });
        }
        let (platform, name) = (device.platform()?, c"clCreateProgramWithILKHR".as_ptr());
        let find = |loader: &cl3::OpenClRuntime| {
            loader.clGetExtensionFunctionAddressForPlatform(platform, name)
        };
        let address = cl3::load_library().as_ref().ok().and_then(find).unwrap_or(null_mut());
        // SAFETY: the address is null, or of a function with the signature of `cl_khr_il_program`.
        let create = unsafe { std::mem::transmute::<*mut c_void, Option<Create>>(address) };
        let (create, mut status) = (create.ok_or(CL_INVALID_OPERATION)?, CL_SUCCESS);
        // SAFETY: the driver copies the module, whose size it is given.
        let handle = unsafe { create(context.get(), il.as_ptr(), il.len(), &mut status) };
        if status == CL_SUCCESS { Ok(Self { handle, device }) } else { Err(status.into()) }
    }

    pub(super) fn from_ptx(context: &Context, device: Device, ptx: &[u8]) -> Result<Self, ClError> {
        let text = [ptx, &[0]].concat();
        // SAFETY: the device is one of the context's.
        let made =
            unsafe { cl::create_program_with_binary(context.get(), &[device.id()], &[&text]) };
        Ok(Self { handle: made?, device })
    }

    pub(super) fn specialise(&self, id: u32, bytes: &[u8]) -> Result<(), ClError> {
        if !has_version(self.device, "2.2") {
            return Err(CL_INVALID_OPERATION.into());
        }
        let value = bytes.as_ptr().cast();
        // SAFETY: the driver copies the value, whose size it is given.
        Ok(unsafe { cl::set_program_specialization_constant(self.handle, id, bytes.len(), value) }?)
    }

    pub(super) fn build(&self, options: &str) -> Result<(), ClError> {
        let options = CString::new(options).unwrap_or_default();
        Ok(cl::build_program(self.handle, &[self.device.id()], &options, None, null_mut())?)
    }

    pub(super) fn log(&self) -> String {
        let log =
            cl::get_program_build_info(self.handle, self.device.id(), cl::CL_PROGRAM_BUILD_LOG);
        log.map(String::from).unwrap_or_default()
    }

    pub(super) fn kernel(&self, name: &str) -> Result<Kernel, ClError> {
        let name = CString::new(name).unwrap_or_default();
        Ok(Kernel::new(cl3::kernel::create_kernel(self.handle, &name)?))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        let _ = unsafe { cl::release_program(self.handle) };
    }
}
