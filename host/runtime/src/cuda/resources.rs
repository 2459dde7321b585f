//! What a session holds in its context: memory, modules and streams.

use std::ffi::{CString, c_int};

use bbprof_driver::cuda::{Handle, out};
use bbprof_pipeline::DriverCode;

use super::driver::{CUDA, failed};
use super::linker;
use crate::error::Error;

/// An address on the device, and the size of what is there.
pub(super) type Span = (u64, usize);

/// A stream, with the events that time a launch in it.
#[derive(Clone, Copy)]
pub(super) struct TimedStream {
    pub(super) stream: Handle,
    pub(super) start: Handle,
    pub(super) end: Handle,
}

pub(super) struct Resources {
    context: Handle,
    allocations: Vec<u64>,
    modules: Vec<Handle>,
    streams: Vec<TimedStream>,
}

impl Resources {
    pub(super) fn new(device: c_int) -> Result<Self, Error> {
        // SAFETY: it writes one handle. The context is never released, since making one is slow.
        let context = out(|context| unsafe { CUDA.cuDevicePrimaryCtxRetain(context, device) });
        let context = context.map_err(failed("open the device"))?;
        Ok(Self { context, allocations: Vec::new(), modules: Vec::new(), streams: Vec::new() })
    }

    /// Makes the context the thread's, which another session may have changed. All else needs that.
    pub(super) fn enter(&self) -> Result<(), Error> {
        // SAFETY: the context is alive.
        unsafe { CUDA.cuCtxSetCurrent(self.context) }.check().map_err(failed("open the device"))
    }

    /// A new buffer that holds `bytes`, or null if there are none.
    pub(super) fn upload(&mut self, bytes: &[u8]) -> Result<Span, Error> {
        let (size, action) = (bytes.len(), format!("allocate {} bytes", bytes.len()));
        if size == 0 {
            return Ok((0, 0));
        }
        // SAFETY: it writes one address.
        let address = out(|at| unsafe { CUDA.cuMemAlloc_v2(at, size) }).map_err(failed(&action))?;
        self.allocations.push(address);
        // SAFETY: both sides have `size` bytes, and the driver has read them when it returns.
        let status = unsafe { CUDA.cuMemcpyHtoD_v2(address, bytes.as_ptr(), size) };
        status.check().map(|()| (address, size)).map_err(failed(&action))
    }

    pub(super) fn download(&self, buffer: Option<Span>) -> Result<Vec<u8>, Error> {
        let Some((address, size @ 1..)) = buffer else { return Ok(Vec::new()) };
        self.enter()?;
        let mut bytes = vec![0; size];
        // SAFETY: both sides have `size` bytes, and the copy blocks.
        let status = unsafe { CUDA.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, size) };
        status.check().map(|()| bytes).map_err(failed("read a buffer back"))
    }

    pub(super) fn load(&mut self, code: &DriverCode) -> Result<Handle, Error> {
        if code.needs_more_stack {
            CUDA.enlarge_stack().map_err(failed("enlarge the stack"))?;
        }
        linker::load(code).inspect(|&module| self.modules.push(module))
    }

    /// A variable of one of the loaded modules.
    pub(super) fn variable(&self, module: Handle, name: &str) -> Result<Span, Error> {
        let (mut size, text) = (0, CString::new(name).unwrap_or_default());
        // SAFETY: the module is loaded, the name ends in a NUL, and the call writes two numbers.
        let found =
            out(|at| unsafe { CUDA.cuModuleGetGlobal_v2(at, &mut size, module, text.as_ptr()) });
        Ok((found.map_err(failed(&format!("find {name}")))?, size))
    }

    /// So many streams, each of which waits for the uploads.
    pub(super) fn streams(&mut self, count: usize) -> Result<Vec<TimedStream>, Error> {
        // SAFETY: each call writes one handle.
        let make = || unsafe {
            Ok(TimedStream {
                stream: out(|stream| CUDA.cuStreamCreate(stream, 0))?,
                start: out(|event| CUDA.cuEventCreate(event, 0))?,
                end: out(|event| CUDA.cuEventCreate(event, 0))?,
            })
        };
        while self.streams.len() < count {
            self.streams.push(make().map_err(failed("make a stream"))?);
        }
        Ok(self.streams[..count].into())
    }
}

impl Drop for Resources {
    fn drop(&mut self) {
        let _ = self.enter();
        // SAFETY: each handle is our own, and is released once.
        unsafe {
            for timed in &self.streams {
                CUDA.cuEventDestroy_v2(timed.start);
                CUDA.cuEventDestroy_v2(timed.end);
                CUDA.cuStreamDestroy_v2(timed.stream);
            }
            for &module in &self.modules {
                CUDA.cuModuleUnload(module);
            }
            for &address in &self.allocations {
                CUDA.cuMemFree_v2(address);
            }
        }
    }
}
