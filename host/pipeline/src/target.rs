//! What is known of the device that a module will run on, and what counters make of it.

use bbprof_lower as lower;
use bbprof_spirv_rw::{self as spirv, Features};

use crate::Options;

/// The most local memory that counters take: more would push a CPU's work out of its cache.
const MOST_LOCAL_BYTES: u64 = 128 << 10;

/// The device that a module is instrumented for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Any device that runs the original.
    #[default]
    Any,
    /// An OpenCL device.
    OpenCl(OpenClFacts),
    /// A CUDA device.
    Cuda {
        /// Its architecture, such as 90.
        architecture: u32,
    },
    /// A Vulkan device.
    Vulkan(VulkanFacts),
}

/// What is enabled on a Vulkan device, and what is known of a shader's pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct VulkanFacts {
    /// `shaderInt64`.
    pub has_int64: bool,
    /// `shaderBufferInt64Atomics`.
    pub has_atomics64: bool,
    /// Whether the shader's stage has subgroup arithmetic.
    pub has_subgroups: bool,
    /// How many invocations a subgroup has.
    pub subgroup_size: Option<u32>,
    /// Whether the pipeline has no alpha-to-coverage.
    pub early_tests: bool,
    /// Whether the host adds launches and signatures to the counters itself.
    pub host_counts_launches: bool,
}

/// What `clGetDeviceInfo` says of a device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OpenClFacts {
    /// `CL_DEVICE_EXTENSIONS`.
    pub extensions: String,
    /// Whether `CL_DEVICE_PROFILE` is the full one.
    pub is_full_profile: bool,
    /// Whether `CL_DEVICE_TYPE` is a CPU.
    pub is_cpu: bool,
    /// `CL_DEVICE_LOCAL_MEM_SIZE`, less what the kernel is known to take.
    pub local_bytes: u64,
    /// The architecture of an NVIDIA device, for which SPIR-V is lowered to PTX.
    pub architecture: Option<u32>,
}

impl OpenClFacts {
    /// Whether the device lists `extension`.
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|listed| listed == extension)
    }
}

impl Target {
    /// How SPIR-V is lowered for this device, unless the device loads it as it is.
    pub fn lowering(&self) -> Option<lower::Options> {
        let mut options = lower::Options::default();
        (options.architecture, options.host) = match self {
            Self::Any | Self::Vulkan(_) => return None,
            Self::OpenCl(device) => (device.architecture?, lower::Host::OpenCl),
            Self::Cuda { architecture } => (*architecture, lower::Host::Cuda),
        };
        Some(options)
    }

    pub(crate) fn spirv_options(&self, options: Options) -> spirv::Options {
        let mut chosen = spirv::Options::default();
        chosen.placement = options.placement;
        chosen.memory = (options.memory || options.warps).then_some(options.trace);
        if self.lowering().is_some() {
            (chosen.features, chosen.local_memory) = (Some(Features::all()), Some(0));
            return chosen;
        }
        let mut features = Features::empty();
        if let Self::Vulkan(device) = self {
            features.set(Features::INT64, device.has_int64);
            features.set(Features::ATOMICS64, device.has_atomics64);
            features.set(Features::SUBGROUPS, device.has_subgroups);
            (chosen.features, chosen.memory) =
                (Some(features), chosen.memory.filter(|_| device.has_int64));
            (chosen.subgroup_size, chosen.early_tests) = (device.subgroup_size, device.early_tests);
            chosen.host_counts_launches = device.host_counts_launches;
        }
        let Self::OpenCl(device) = self else { return chosen };
        features.set(Features::INT64, device.is_full_profile || device.has("cles_khr_int64"));
        // SPIR-V has one capability for both extensions.
        let atomics = ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"];
        features.set(Features::ATOMICS64, atomics.iter().all(|name| device.has(name)));
        features.set(Features::SUBGROUPS, !device.is_cpu && device.has("cl_khr_subgroups"));
        chosen.features = Some(features);
        // On a CPU local memory is plain memory, and the fastest place to sum. On a GPU it limits
        // occupancy, and a subgroup sums in registers.
        if device.is_cpu {
            chosen.local_memory = Some((device.local_bytes / 2).min(MOST_LOCAL_BYTES) as u32);
        } else if features.contains(Features::SUBGROUPS) {
            chosen.local_memory = Some(0);
        }
        chosen
    }
}
