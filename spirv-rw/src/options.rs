//! What the caller of [`instrument`](crate::instrument) can choose.

use bbprof_counters::{Placement, TraceOptions};

use crate::Error;
use crate::env::Environment;

bitflags::bitflags! {
    /// Optional device features that counters can use. They are exact without any.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        /// 64-bit integers. Without them, a count is a pair of 32-bit halves.
        const INT64 = 1;
        /// 64-bit atomics. Without them, the carry goes into the upper half by a second add.
        const ATOMICS64 = 2;
        /// Sums over a subgroup, which are used only with no local memory.
        const SUBGROUPS = 4;
    }
}

/// How to instrument. The default asks nothing of a device that the original does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// How to place the counters.
    pub placement: Placement,
    /// What the device has. By default, what the module itself already needs.
    pub features: Option<Features>,
    /// The bytes of local memory that each kernel may take on top of its own, to sum counters over
    /// a work-group. By default, what is left of 16 KiB, or none if arguments size local memory.
    /// With 0, no barrier is added either. With [`Features::SUBGROUPS`] too, the code is that for
    /// a GPU, which the compilers of CPU runtimes may get wrong.
    pub local_memory: Option<u32>,
    /// Also count calls that other modules make to exported functions. A module without kernels
    /// always does.
    pub library: bool,
    /// Also record addresses, for memory figures and idle lanes.
    pub memory: Option<TraceOptions>,
    /// For a shader, the set and the binding of the counter buffer. By default it comes by its address.
    pub descriptor: Option<[u32; 2]>,
    /// For a fragment shader, whether its pipelines have no alpha-to-coverage. Counters then keep early
    /// depth tests, where the shader itself allows that.
    pub early_tests: bool,
    /// For a shader, how many invocations share a subgroup's cooperative matrix. By default, 32.
    pub subgroup_size: Option<u32>,
    /// For a shader, whether the host adds [`Site::Launches`](bbprof_counters::Site::Launches) and
    /// the signature to the counters.
    pub host_counts_launches: bool,
}

impl Options {
    /// Fails for an option that means nothing in `environment`.
    pub(crate) fn check(self, environment: Environment) -> Result<(), Error> {
        let (only_for, options) = match environment {
            Environment::Vulkan => (
                "OpenCL's kernels",
                vec![("local memory", self.local_memory.is_some()), ("a library", self.library)],
            ),
            Environment::OpenCl { .. } => (
                "Vulkan's shaders",
                vec![
                    ("a descriptor", self.descriptor.is_some()),
                    ("keeping early tests", self.early_tests),
                    ("a subgroup size", self.subgroup_size.is_some()),
                ],
            ),
        };
        let stray = options.into_iter().find(|&(_, is_set)| is_set);
        stray.map_or(Ok(()), |(option, _)| Err(Error::Option { option, only_for }))
    }

    pub(crate) fn is_for_gpu(self) -> bool {
        self.local_memory == Some(0)
            && self.features.is_some_and(|features| features.contains(Features::SUBGROUPS))
    }
}
