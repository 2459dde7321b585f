//! Runs the kernels by which `bbprof run` asks a driver about its compiler.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use bbprof_driver::opencl::Query;
use bbprof_protocol::{Probe, Reason, Reply, Request, SkipCode};

use super::driver::*;
use super::owned::{Owned, check};
use crate::core::client;

/// Asks `request`, and runs on `device` each probe that must come first.
pub(super) fn ask(request: &Request, context: Context, device: Device) -> Result<Reply, Reason> {
    loop {
        let probe = match client::ask(request)? {
            Reply::Probe(probe) => probe,
            reply => return Ok(reply),
        };
        let written = run(&probe, context, device)
            .map_err(|status| SkipCode::DriverRefused.because(format!("error {status}")));
        let (written, failure) = (written.clone().unwrap_or_default(), written.err());
        let (device, options) = (device.describe(), probe.options);
        client::ask(&Request::Probed { device, options, written, failure })?;
    }
}

/// It has a queue of its own, so it waits for nothing of the application's.
fn run(probe: &Probe, context: Context, device: Device) -> Result<Vec<u8>, Status> {
    let options = CString::new(&*probe.options).map_err(|_| INVALID_VALUE)?;
    let mut bytes = vec![0u8; probe.bytes as usize];
    let (text, size, start) = (probe.text.as_ptr().cast(), bytes.len(), bytes.as_mut_ptr().cast());
    // SAFETY: each size is that of what goes with it, and the read blocks.
    unsafe {
        let create =
            |status| clCreateProgramWithSource(context, 1, &text, &probe.text.len(), status);
        let program = Owned::new(create, clReleaseProgram)?;
        check(clBuildProgram(program.0, 1, &device, options.as_ptr(), null_mut(), null_mut()))?;
        let create = |status| clCreateKernel(program.0, c"bbprof_probe".as_ptr(), status);
        let kernel = Owned::new(create, clReleaseKernel)?;
        let create = |status| clCreateBuffer(context, COPY_HOST_PTR, size, start, status);
        let mut buffer = Owned::new(create, clReleaseMemObject)?;
        check(clSetKernelArg(kernel.0, 0, size_of::<Memory>(), (&raw mut buffer.0).cast()))?;
        let create = |status| clCreateCommandQueue(context, device, 0, status);
        let queue = Owned::new(create, clReleaseCommandQueue)?;
        let (on, none, no_event) = (queue.0, null_mut(), null_mut());
        check(clEnqueueNDRangeKernel(on, kernel.0, 1, none, &1, null(), 0, none, no_event))?;
        check(clEnqueueReadBuffer(on, buffer.0, 1, 0, size, start, 0, none, no_event))?;
    }
    Ok(bytes)
}
