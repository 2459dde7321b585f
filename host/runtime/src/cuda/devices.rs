//! Finds the CUDA devices and what each can do.

use std::ffi::c_int;
use std::sync::Arc;

use bbprof_counters::Ir;
use bbprof_driver::cuda::device_attribute::{COOPERATIVE, MULTIPROCESSORS, SHARED_BYTES};
use bbprof_pipeline::Target;

use super::driver::{self, CUDA};
use super::session::Cuda;
use crate::device::{Backend, Device};
use crate::error::{Error, Missing};
use crate::session::{Argument, Session};

#[derive(Debug)]
struct Handle(c_int);

impl Backend for Handle {
    fn open(&self, target: &Target, arguments: &[Argument]) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(Cuda::open(self.0, target, arguments)?))
    }
}

/// Every device, or why there is none.
pub(crate) fn devices() -> Result<Vec<Device>, Missing> {
    driver::start()?;
    Ok(CUDA.devices().map(describe).collect())
}

fn describe(device: c_int) -> Device {
    let attribute = |attribute| CUDA.device_attribute(device, attribute);
    let architecture = CUDA.architecture(device);
    let mut abilities = vec![
        format!("sm_{architecture}"),
        format!("{} multiprocessors", attribute(MULTIPROCESSORS)),
        format!("{} bytes of shared memory per block", attribute(SHARED_BYTES)),
    ];
    abilities.extend((attribute(COOPERATIVE) > 0).then(|| "cooperative launches".into()));
    Device {
        name: CUDA.device_name(device),
        driver: format!("CUDA {}", CUDA.version()),
        loads: vec![Ir::Ptx, Ir::Spirv],
        abilities,
        target: Target::Cuda { architecture },
        backend: Arc::new(Handle(device)),
    }
}
