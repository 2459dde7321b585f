//! How to launch a kernel, and whether that suits it.

use bbprof_counters::{Ir, Kernel, TraceOptions};
use bbprof_pipeline::Target;
use bbprof_runtime::{Grid, Specialisation};

use super::error::LaunchError;

/// How to launch one kernel.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LaunchOptions {
    /// The work-items of the whole launch, in one to three dimensions.
    pub global: Vec<usize>,
    /// Those of a group. Without it, they are what the kernel requires, or the driver's choice.
    pub local: Option<Vec<usize>>,
    /// The global id of the first work-item.
    pub offset: Vec<usize>,
    /// The values of specialisation constants.
    pub constants: Vec<Specialisation>,
    /// How to count.
    pub counters: bbprof_pipeline::Options,
    /// The bytes of dynamic shared memory for each block, on CUDA.
    pub shared: Option<usize>,
    /// Launch all blocks at once, on CUDA.
    pub cooperative: bool,
    /// Run the original, without counters.
    pub time_only: bool,
    /// Also run the original, on buffers of its own, for its time. Unless the kernel prints, recording
    /// addresses implies this.
    pub time_pass: bool,
    /// First compare both placements with the original, on OpenCL. If they differ, the original
    /// runs, and is listed as skipped.
    pub verify: bool,
    /// A device's number, or a part of its name. Without it, the first that fits is taken.
    pub device: Option<String>,
}

fn require(holds: bool, problem: &str, help: &'static str) -> Result<(), LaunchError> {
    if holds { Ok(()) } else { Err(LaunchError::Option { problem: problem.into(), help }) }
}

impl LaunchOptions {
    /// Refuses what means nothing for a module of `ir` on `target`.
    pub(super) fn check(&self, ir: Ir, target: &Target) -> Result<(), LaunchError> {
        const OMIT: &str = "leave it out";
        let is_cuda_kernel = matches!(target, Target::Cuda { .. }) && ir == Ir::Ptx;
        require(
            is_cuda_kernel || self.shared.is_none(),
            "--shared is for CUDA kernels",
            "for OpenCL's, pass `--arg local:BYTES`",
        )?;
        let problem = "--offset is for OpenCL kernels, and this is CUDA's";
        require(!is_cuda_kernel || self.offset.is_empty(), problem, OMIT)?;
        let is_usual = self.counters.trace.warp_size == TraceOptions::default().warp_size;
        require(
            ir == Ir::Spirv || is_usual,
            "--warp-size is for SPIR-V, and PTX has its own warps",
            OMIT,
        )?;
        let problem = format!("--spec-constant is for SPIR-V, and this is {ir}");
        require(ir == Ir::Spirv || self.constants.is_empty(), &problem, OMIT)
    }

    pub(super) fn grid(&self, kernel: &Kernel) -> Result<Grid, LaunchError> {
        let is_sized = |sizes: &Vec<usize>| (1..=3).contains(&sizes.len()) && !sizes.contains(&0);
        require(
            is_sized(&self.global) && self.local.iter().all(is_sized),
            "a launch has one to three dimensions, none of them empty",
            "check --global and --local",
        )?;
        let problem = "--offset has more dimensions than --global";
        require(self.offset.len() <= self.global.len(), problem, "give one number for each")?;
        let required = kernel.required_group.map(|sizes| sizes.map(|size| size as usize).to_vec());
        if let (Some(local), Some(required)) = (&self.local, &required) {
            let problem = format!("{:?} requires groups of {required:?}", kernel.name);
            require(padded(local) == padded(required), &problem, "leave --local out")?;
        }
        let (mut global, mut local) = (self.global.clone(), self.local.clone().or(required));
        if let Some(local) = &mut local {
            let used = local.iter().rposition(|&size| size > 1).map_or(1, |at| at + 1);
            global.resize(global.len().max(used), 1);
            local.resize(global.len(), 1);
        }
        Ok(Grid { global, local })
    }
}

/// `sizes` in three dimensions.
pub(super) fn padded(sizes: &[usize]) -> [u64; 3] {
    [0, 1, 2].map(|dimension| sizes.get(dimension).map_or(1, |&size| size as u64))
}
