//! Code as the application gave it, and as it comes back with counters.

use bbprof_driver::opencl::OpenClDevice;
use nanoserde::{DeBin, SerBin};

use crate::{Reason, ShaderInput, ShaderWords, VulkanDevice};

/// How the application came by a program.
#[derive(Clone, Debug, SerBin, DeBin)]
pub enum BuildInput {
    /// A module in an IR.
    Module {
        code: Vec<u8>,
        load: Load,
    },
    /// OpenCL C.
    Source(Source),
    /// A driver's own format, which says something only if it was remembered.
    Binary(Vec<u8>),
    /// Programs that were compiled apart.
    Link {
        parts: Vec<BuildInput>,
        options: String,
    },
    /// A module for CUDA.
    Ptx(Ptx),
    /// The PTX that a driver made of OpenCL C. The text is empty unless it was one piece of source.
    Compiled {
        code: Vec<u8>,
        text: Vec<u8>,
        options: String,
    },
    Shader(ShaderInput),
}

/// The PTX behind something that a CUDA application loads.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Ptx {
    pub code: Vec<u8>,
    pub kernels: Vec<String>,
    /// Those that only the original has.
    pub missing_kernels: Vec<String>,
    /// For ptxas.
    pub compiler_options: String,
    /// The names and texts of sources that were only in the application's memory.
    pub sources: Vec<(String, String)>,
    pub notes: Vec<String>,
    /// Whether it will be linked with other modules.
    pub is_linked: bool,
    /// The registers that each kernel takes without counters.
    pub registers: Vec<(String, u32)>,
}

/// What a driver must be told as it loads a module.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Load {
    pub options: String,
    /// If there are any, the module is compiled with `options`, and then linked with these.
    pub link_options: Option<String>,
    /// Specialisation constants, by id.
    pub constants: Vec<(u32, Vec<u8>)>,
}

/// One translation unit of OpenCL C.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Source {
    pub text: Vec<u8>,
    pub options: String,
    /// What the driver added to them.
    pub extra_options: String,
    /// Headers that the application passed in memory, by name.
    pub headers: Vec<(String, Vec<u8>)>,
    /// The working directory, for relative include paths.
    pub folder: Vec<u8>,
    /// The text with its includes in place, if it has any.
    pub expanded: Option<Vec<u8>>,
}

/// A kernel that asks a driver about its compiler: `bbprof_probe`, for one work-item.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct Probe {
    /// OpenCL C.
    pub text: String,
    pub options: String,
    /// The size of its one argument, a buffer that starts as zeros.
    pub bytes: u64,
}

/// The device that code will run on, and the API that loads it.
#[derive(Clone, Debug, SerBin, DeBin)]
pub enum Device {
    OpenCl(OpenClDevice),
    Cuda { architecture: u32 },
    Vulkan(VulkanDevice),
}

/// What a framework compiled a kernel with, as in `BLOCK=64`. The most telling items come first.
pub type Configuration = Vec<String>;

/// Names a prepared module for the length of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerBin, DeBin)]
pub struct ModuleKey(pub u32);

/// A module with counters.
#[derive(Clone, Debug, Default, SerBin, DeBin)]
pub struct Prepared {
    pub module: ModuleKey,
    pub code: Vec<u8>,
    pub load: Load,
    pub counter_bytes: u64,
    /// Set if it can record addresses.
    pub trace: Option<TraceRoom>,
    /// The module's variable that holds the counters, if they are not passed as a last argument.
    pub variable: Option<String>,
    /// Whether launches find their buffer through one pointer, which each of them sets.
    pub shares_pointer: bool,
    /// Whether it has variables that outlast a launch, which the original would not share.
    pub has_variables: bool,
    /// Whether the driver's fixed stack may be too small for it with counters.
    pub needs_more_stack: bool,
    /// Whether the source's language version forbids work-groups of uneven size.
    pub needs_even_groups: bool,
    /// The kernels that need the other placement in groups that are one work-item wide.
    pub miscounted_when_narrow: Vec<String>,
    /// Each kernel's name, and how many parameters the original has.
    pub kernels: Vec<(String, u32)>,
    /// The kernels that must be taken from the original, each with the reason.
    pub excluded: Vec<(String, Reason)>,
    /// Where kernels find the tensor maps that size their copies.
    pub tensor_maps: Vec<TensorMap>,
    /// Set if it is a shader.
    pub shader: Option<ShaderWords>,
}

/// How a launch is given an area for its addresses.
#[derive(Clone, Copy, Debug, SerBin, DeBin)]
pub struct TraceRoom {
    /// Where in the counter buffer the area's offset from that buffer goes, as 64 bits. 0 means none.
    pub control: u64,
    /// The size of the area, which must start as zeros.
    pub bytes: u64,
}

/// The place of a tensor map among the arguments of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerBin, DeBin)]
pub struct TensorMap {
    pub kernel: String,
    pub parameter: u32,
    pub offset: u32,
}
