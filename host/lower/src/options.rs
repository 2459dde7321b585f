//! What goes into [`lower`](crate::lower) beside the module, and what comes out.

use std::path::PathBuf;

/// Under [`Host::Cuda`], the `.const` variable that holds what a CUDA launch cannot say: four
/// 64-bit words, for the global offset in x, y and z and the number of dimensions. Left at zero,
/// there is no offset, and trailing dimensions of size 1 do not count. A module that needs none of
/// these has no such variable.
pub const RANGE_VARIABLE: &str = "bbprof_range";

/// Under [`Host::Cuda`], a `local` parameter is a 32-bit offset into dynamic shared memory. A
/// multiple of this suits every type.
pub const LOCAL_ALIGNMENT: usize = 128;

/// The API that will load the PTX and launch its kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Host {
    /// The CUDA driver.
    #[default]
    Cuda,
    /// NVIDIA's OpenCL, through `clCreateProgramWithBinary`.
    OpenCl,
}

/// How to lower.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The GPU's architecture, from 70 up. The default is 80. Newer GPUs run the same PTX.
    pub architecture: u32,
    /// Who launches the kernels.
    pub host: Host,
    /// The only kernel to lower. By default all are.
    pub kernel: Option<String>,
    /// The values of specialisation constants, by `SpecId`, in little-endian order.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// libclc's `spirv64-mesa3d-.spv`, which is read only if the module needs it. The default is
    /// what [`find_libclc`](crate::find_libclc) finds.
    pub libclc: Option<PathBuf>,
    /// The most registers that a thread may take.
    pub max_registers: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            architecture: 80,
            host: Host::default(),
            kernel: None,
            constants: Vec::new(),
            libclc: None,
            max_registers: None,
        }
    }
}

/// A module in PTX.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// Its text.
    pub ptx: String,
    /// Whether it launches kernels, and so has to be linked with CUDA's `libcudadevrt.a`.
    pub enqueues: bool,
}
