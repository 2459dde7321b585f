//! The CUDA back end. It needs the driver, and of the toolkit only what device enqueue links.

mod driver;
mod linker;
mod session;

use bbprof_counters::Ir;
use bbprof_pipeline::Target;

pub(crate) use driver::Handle;
pub(crate) use session::Cuda;

use crate::Device;
use crate::device::Backend;
use driver::{Attribute, Driver};

/// Every device, or why there is none.
pub(crate) fn devices() -> Result<Vec<Device>, String> {
    let driver = Driver::get()?;
    Ok(driver.devices().map(|device| describe(driver, device)).collect())
}

fn describe(driver: &Driver, device: Handle) -> Device {
    let attribute = |attribute| driver.attribute(device, attribute);
    let architecture = 10 * attribute(Attribute::Major) + attribute(Attribute::Minor);
    let mut abilities = vec![
        format!("sm_{architecture}"),
        format!("{} multiprocessors", attribute(Attribute::Multiprocessors)),
        format!("{} bytes of shared memory per block", attribute(Attribute::SharedBytes)),
    ];
    abilities
        .extend((attribute(Attribute::Cooperative) > 0).then(|| "cooperative launches".into()));
    Device {
        name: driver.name(device),
        driver: format!("CUDA {}", driver.version()),
        loads: vec![Ir::Ptx, Ir::Spirv],
        abilities,
        target: Target::Cuda { architecture },
        backend: Backend::Cuda(device),
    }
}
