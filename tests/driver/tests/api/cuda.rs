//! The calls that the tests make. Each test has a context of its own.
#![allow(unsafe_code, reason = "it calls a driver")]

use std::ffi::{CString, c_char};
use std::ptr::null;

pub(crate) type Handle = usize;
pub(crate) type Status = i32;

pub(crate) const LEGACY_STREAM: Handle = 0;

// SAFETY: these are the signatures of `cuda.h`. Those marked safe follow only references.
unsafe extern "C" {
    safe fn cuInit(flags: u32) -> Status;
    safe fn cuCtxCreate_v2(context: &mut Handle, flags: u32, device: i32) -> Status;
    pub(crate) safe fn cuCtxSynchronize() -> Status;
    fn cuModuleLoadData(module: &mut Handle, text: *const c_char) -> Status;
    fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char) -> Status;
    safe fn cuMemAlloc_v2(start: &mut u64, bytes: usize) -> Status;
    fn cuMemcpyDtoHAsync_v2(to: *mut u32, from: u64, bytes: usize, stream: Handle) -> Status;
    fn cuLaunchKernel(
        function: Handle,
        x: u32,
        y: u32,
        z: u32,
        width: u32,
        height: u32,
        depth: u32,
        shared_bytes: u32,
        stream: Handle,
        arguments: &[&u64; 1],
        extra: *const u8,
    ) -> Status;
    safe fn cuStreamCreate(stream: &mut Handle, flags: u32) -> Status;
    pub(crate) safe fn cuStreamSynchronize(stream: Handle) -> Status;
    pub(crate) safe fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status;
    pub(crate) safe fn cuStreamBeginCapture_v2(stream: Handle, mode: i32) -> Status;
    pub(crate) safe fn cuStreamEndCapture(stream: Handle, graph: &mut Handle) -> Status;
    pub(crate) safe fn cuEventCreate(event: &mut Handle, flags: u32) -> Status;
    pub(crate) safe fn cuEventRecord(event: Handle, stream: Handle) -> Status;
    pub(crate) safe fn cuGraphInstantiateWithFlags(
        to: &mut Handle,
        graph: Handle,
        flags: u64,
    ) -> Status;
    pub(crate) safe fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status;
    pub(crate) safe fn cuGetExportTable() -> Status;
}

/// What `call` writes.
pub(crate) fn made<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Result<T, Status> {
    let mut value = T::default();
    match call(&mut value) {
        0 => Ok(value),
        status => Err(status),
    }
}

/// Makes a new context the current one.
pub(crate) fn enter(device: i32) {
    assert_eq!(cuInit(0), 0);
    made(|context| cuCtxCreate_v2(context, 0, device)).unwrap();
}

/// A kernel for `sm_{target}`. `code` is on line 5, and has its argument in `%at`.
pub(crate) fn kernel_for(target: u32, code: &str) -> Result<Handle, Status> {
    let text = CString::new(format!(
        ".version 8.0 .target sm_{target} .address_size 64
        .func endless() {{ call endless; }}
        .entry k(.param .u64 out) {{ .reg .pred %p; .reg .b32 %r, %t; .reg .b64 %at; .shared .u32 word;
        ld.param.u64 %at, [out]; mov.u32 %t, %tid.x;
        {code}; }}"
    ))
    .unwrap();
    // SAFETY: the text ends in a NUL.
    let module = made(|module| unsafe { cuModuleLoadData(module, text.as_ptr()) })?;
    // SAFETY: so does the name.
    made(|function| unsafe { cuModuleGetFunction(function, module, c"k".as_ptr()) })
}

pub(crate) fn kernel(code: &str) -> Handle {
    kernel_for(80, code).unwrap()
}

/// Four new bytes.
pub(crate) fn word() -> u64 {
    made(|start| cuMemAlloc_v2(start, 4)).unwrap()
}

/// A stream that does not wait for the legacy one.
pub(crate) fn stream() -> Handle {
    made(|stream| cuStreamCreate(stream, 1)).unwrap()
}

/// Launches one block of two warps.
pub(crate) fn launch(kernel: Handle, stream: Handle, out: u64) -> Status {
    // SAFETY: each kernel here takes one address.
    unsafe { cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, &[&out], null()) }
}

/// The word at `address`, after the work of `stream`.
pub(crate) fn read(address: u64, stream: Handle) -> u32 {
    // SAFETY: there are four bytes, and a copy to pageable memory is done when the call returns.
    made(|value: &mut u32| unsafe { cuMemcpyDtoHAsync_v2(value, address, 4, stream) }).unwrap()
}
