//! Why a launch has no profile.

use bbprof_counters::{Ir, Kernel, Parameter, ParameterKind as Kind, Profile, Space};

use crate::reasons::no_counts;

/// The most kernels that an error lists.
const LISTED: usize = 20;

/// Why a kernel could not be launched, or its counts not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// A module cannot be read.
    #[error(transparent)]
    Module(#[from] bbprof_pipeline::Error),
    /// The modules have no kernel at all.
    #[error(
        "the module has no kernel: it is a library\n\
         help: link it with a module that has one, or instrument it for your own host code"
    )]
    Library,
    /// The module is for Vulkan.
    #[error(
        "this is a Vulkan shader, which only its own application can launch\nhelp: profile that with `bbprof run`"
    )]
    Shader,
    /// No kernel has the wanted name.
    #[error("there is no kernel {wanted:?}\n{}", choices(found))]
    NoSuchKernel {
        /// The name.
        wanted: String,
        /// The kernels that there are.
        found: Vec<Kernel>,
    },
    /// Several kernels could be meant.
    #[error("there are {} kernels\n{}", .0.len(), choices(.0))]
    SeveralKernels(Vec<Kernel>),
    /// A parameter is an image, a sampler or their like.
    #[error(
        "`bbprof launch` cannot make the argument `{parameter}`\nsignature: {kernel}\n\
         help: run the kernel from host code; `spv-instrument --help` shows how"
    )]
    ObjectParameter {
        /// The kernel.
        kernel: Box<Kernel>,
        /// That parameter.
        parameter: Parameter,
    },
    /// The arguments do not fit the kernel's parameters.
    #[error("{problem}\nsignature: {kernel}\nhelp: for example, pass{}", examples(kernel))]
    Arguments {
        /// The kernel.
        kernel: Box<Kernel>,
        /// Which do not, and how.
        problem: String,
    },
    /// An option does not suit the kernel or its device.
    #[error("{problem}\nhelp: {help}")]
    Option {
        /// Which does not, and why.
        problem: String,
        /// What to do.
        help: &'static str,
    },
    /// The module could not be instrumented, or built by the driver.
    #[error(transparent)]
    Load(bbprof_runtime::Error),
    /// There is no device, or it failed.
    #[error(transparent)]
    Device(#[from] bbprof_runtime::Error),
    /// The kernel was stopped in mid-launch.
    #[error("{error}")]
    Trapped {
        /// What the driver said.
        error: bbprof_runtime::Error,
        /// A profile that lists the kernel as skipped.
        profile: Box<Profile>,
    },
    /// The counters contradict each other.
    #[error(
        "the counters do not add up: the kernel wrote outside its buffers, or did something else \
         that is undefined\nhelp: {}",
        Self::CHECK_SIZES
    )]
    FailedCheck,
    /// The launch of this IR succeeded, and left the counters at zero.
    #[error("{}", no_counts(Some(*.0)))]
    NoCounts(Ir),
}

impl LaunchError {
    /// What to try when a kernel may have strayed outside its buffers.
    pub const CHECK_SIZES: &str = "check that each buffer is large enough for --global and for \
        the sizes that you pass; --time-only shows what the original does without counters";
}

fn choices(kernels: &[Kernel]) -> String {
    let list: String = kernels.iter().take(LISTED).map(|one| format!("found: {one}\n")).collect();
    list + "help: choose one with --kernel NAME; `bbprof inspect` lists all"
}

fn examples(kernel: &Kernel) -> String {
    let examples: String = kernel.parameters.iter().map(example).collect();
    if examples.is_empty() { " no --arg".into() } else { examples }
}

fn example(parameter: &Parameter) -> String {
    match &parameter.kind {
        Kind::Number { scalar, lanes } => {
            format!(" --arg {scalar}:{}", vec!["1"; *lanes as usize].join(","))
        }
        Kind::Pointer { space: Space::Local, .. } => " --arg local:1024".into(),
        Kind::Pointer { element: Some(element), .. } => format!(" --arg '{element}[4096]'"),
        Kind::Bytes { size: 4 } => " --arg u32:1".into(),
        Kind::Bytes { size } => format!(" --arg 'u8[{size}]'"),
        _ => " --arg 'f32[4096]'".into(),
    }
}
