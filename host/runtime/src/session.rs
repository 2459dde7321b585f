//! What every back end does with a device.

use std::time::Duration;

use bbprof_pipeline::{DriverCode, Loadable, Target};

use crate::Error;

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// Bytes passed by value.
    Value(Vec<u8>),
    /// A buffer in device memory with these contents. An empty one is a null pointer.
    Buffer(Vec<u8>),
    /// This many bytes of local memory. On CUDA it is dynamic shared memory, and in PTX no
    /// parameter.
    Local(usize),
}

/// The size of a launch, in work-items, in one to three dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// The whole launch.
    pub global: Vec<usize>,
    /// One work-group, in as many dimensions. Without it, the back end chooses.
    pub local: Option<Vec<usize>>,
}

/// The value of a SPIR-V specialisation constant.
#[derive(Clone, Debug, PartialEq)]
pub struct Specialisation {
    /// Its `SpecId`.
    pub id: u32,
    /// Its value.
    pub bytes: Vec<u8>,
}

/// What the driver of `target` is given to run the kernel `name` of `module`.
pub(crate) fn for_driver(
    module: &Loadable,
    target: &Target,
    name: &str,
    constants: &[Specialisation],
) -> Result<DriverCode, Error> {
    let constants = constants.iter().map(|given| (given.id, given.bytes.clone())).collect();
    Ok(module.for_driver(target, Some(name), constants)?)
}

/// What a launch promises its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaunchMode {
    /// Nothing.
    Plain,
    /// They all run at once, and so can wait for each other.
    Cooperative,
}

/// A kernel that a [`Session`] has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelHandle(pub(crate) usize);

/// A device with one list of arguments on it, which every kernel loaded into it shares.
pub trait Session {
    /// Builds `module`, and readies its kernel `name` with the arguments and with zeroed counters.
    fn load(
        &mut self,
        module: &Loadable,
        name: &str,
        constants: &[Specialisation],
    ) -> Result<KernelHandle, Error>;

    /// Makes the global ids of later launches start at `offset`. PTX on CUDA has no such ids.
    fn set_offset(&mut self, offset: [usize; 3]);

    /// Runs a kernel to its end, and returns its time by the device's clock.
    fn launch(&mut self, kernel: KernelHandle, grid: &Grid) -> Result<Duration, Error>;

    /// Runs `kernels` side by side, each in a stream of its own, and returns the longest time.
    /// Only CUDA can.
    fn launch_as(
        &mut self,
        _: &[KernelHandle],
        _: &Grid,
        _: LaunchMode,
    ) -> Result<Duration, Error> {
        let help = Some("choose a CUDA device with --device".into());
        Err(Error::Driver {
            action: "run the kernel".into(),
            code: "OpenCL has no such launch".into(),
            help,
        })
    }

    /// The registers that each thread of a kernel takes, if the driver tells.
    fn registers(&self, _: KernelHandle) -> Option<u32> {
        None
    }

    /// All that the driver tells of what a kernel takes.
    #[doc(hidden)]
    fn usage(&self, _: KernelHandle) -> Option<bbprof_driver::Usage> {
        None
    }

    /// The contents of the buffer that is argument `index`. Other arguments have none.
    fn read_argument(&mut self, index: usize) -> Result<Vec<u8>, Error>;

    /// The counter buffer of a kernel. One without counters has an empty buffer.
    fn read_counters(&mut self, kernel: KernelHandle) -> Result<Vec<u8>, Error>;
}
