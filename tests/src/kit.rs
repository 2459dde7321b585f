//! What the GPU tests and benchmark need, which `scripts/gpu-kit` gathers in one folder so that
//! they run on a machine without the sources.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_counters::{Ir, KernelProfile, Placement, Profile};
use bbprof_pipeline::{Loadable, Module, Options, Target};
use bbprof_runtime::{Argument, Counted, Device, Grid, KernelHandle, Machine, Session};
use opencl3::platform::{Platform, get_platforms};
use opencl3::program::Program;
use rand::{Rng, SeedableRng};

use crate::tools::{repository, skipped};
use crate::workloads::Workload;

/// The variable by which the kit's `run` names the kit's folder.
pub const FOLDER: &str = "BBPROF_KIT";

/// `name` in the kit.
pub fn path(name: &str) -> PathBuf {
    std::env::var_os(FOLDER).map_or_else(|| repository("target/gpu-kit"), PathBuf::from).join(name)
}

/// `LD_LIBRARY_PATH` with the kit's Vulkan loader at its end, for a machine that has none.
pub fn library_path() -> String {
    let own = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    format!("{own}:{}", path("vulkan/lib").display())
}

/// The text of `name` in the kit.
pub fn text(name: &str) -> Result<String> {
    std::fs::read_to_string(path(name)).with_context(|| format!("no {name}: run `scripts/gpu-kit`"))
}

/// The module `name` in the kit.
pub fn module(name: &str) -> Result<Module> {
    let bytes = std::fs::read(path(name));
    Ok(Module::parse(&bytes.with_context(|| format!("no {name}: run `scripts/gpu-kit`"))?)?)
}

/// The first CUDA device. Without one, the benchmark says that it was skipped.
pub fn gpu() -> Option<Device> {
    let mut devices = Machine::survey().devices.into_iter();
    let found = devices.find(|device| matches!(device.target, Target::Cuda { .. }));
    found.is_none().then(|| skipped("no NVIDIA GPU"));
    found
}

/// The first device of NVIDIA's OpenCL. Without one, the benchmark says that it was skipped.
pub fn opencl_gpu() -> Option<Device> {
    let found = Machine::survey().choose(Ir::Ptx, Some("OpenCL")).ok().cloned();
    found.is_none().then(|| skipped("no NVIDIA OpenCL"));
    found
}

/// The PTX that NVIDIA's OpenCL compiler makes of those of the nine kernels with these `names`.
pub fn built_by_nvidia(names: &[&str], options: &str) -> Result<Vec<Module>> {
    let is_nvidia = |platform: &Platform| platform.name().is_ok_and(|name| name.contains("NVIDIA"));
    let nvidia = get_platforms()?.into_iter().find(is_nvidia).context("no NVIDIA OpenCL")?;
    let device = nvidia.get_devices(opencl3::device::CL_DEVICE_TYPE_GPU)?[0];
    let context = opencl3::context::Context::from_device(&device.into())?;
    let build = |name| {
        let source = text(&format!("opencl/{name}.cl"))?;
        let program = Program::create_and_build_from_source(&context, &source, options);
        Ok(Module::parse(&program.map_err(anyhow::Error::msg)?.get_binaries()?[0])?)
    };
    names.iter().map(build).collect()
}

/// A command for a program that offloads with libgomp. Without the driver's cache, each of its runs
/// would spend seconds on compiling libgomp's device code.
pub fn offloading(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_remove("CUDA_CACHE_DISABLE");
    command
}

/// The tuned placement, the plain one, and the tuned one with warps and with addresses.
pub fn modes() -> [Options; 4] {
    let mut modes = [Options::default(); 4];
    (modes[1].placement, modes[2].warps, modes[3].memory) = (Placement::EveryBlock, true, true);
    modes
}

/// A kernel on a device, with counters or without.
pub struct Build {
    /// Its handle in the session.
    pub handle: KernelHandle,
    loadable: Loadable,
}

impl Build {
    /// Loads the kernel of `workload` as `bbprof launch` would.
    pub fn new(
        session: &mut dyn Session,
        device: &Device,
        module: &Module,
        workload: &Workload,
        options: Option<Options>,
    ) -> Result<Self> {
        let (kernel, target) = (workload.name, &device.target);
        let (handle, loadable) = match options {
            Some(options) => Counted { module, kernel, options, target, constants: &[] }
                .load(session, &workload.grid)?,
            None => (session.load(&module.original(), kernel, &[])?, module.original()),
        };
        Ok(Self { handle, loadable })
    }

    /// The profile so far. The original has none.
    pub fn profile(&self, session: &mut dyn Session) -> Result<Option<Profile>> {
        let Some(map) = &self.loadable.map else { return Ok(None) };
        Ok(Some(map.decode(&session.read_counters(self.handle)?)?))
    }

    /// The same, without what warps do.
    pub fn counts(&self, session: &mut dyn Session) -> Result<Option<Profile>> {
        let mut profile = self.profile(session)?;
        profile.iter_mut().flat_map(|own| &mut own.kernels).for_each(forget_warps);
        Ok(profile)
    }
}

/// Leaves the counts that every mode has.
pub fn forget_warps(kernel: &mut KernelProfile) {
    kernel.traced = None;
    kernel
        .functions
        .iter_mut()
        .for_each(|counts| (counts.warps, counts.accesses) = Default::default());
}

fn halves(count: usize, seed: u64) -> Argument {
    let mut random = rand_pcg::Pcg32::seed_from_u64(seed);
    // Any sign and fraction, with magnitudes from 1/8 to 1/2.
    Argument::Buffer(
        (0..count).flat_map(|_| (random.random::<u16>() & 0x87ff | 0x3000).to_le_bytes()).collect(),
    )
}

fn int(value: usize) -> Argument {
    Argument::Value((value as u32).to_le_bytes().into())
}

/// Adds what Triton's launcher does: two scratch pointers, and shared memory.
fn triton(
    name: &'static str,
    blocks: [usize; 2],
    threads: usize,
    mut arguments: Vec<Argument>,
) -> Result<Workload> {
    let facts: serde_json::Value = serde_json::from_str(&text(&format!("triton/{name}.json"))?)?;
    let shared = facts["shared"].as_u64().context("no size of shared memory")? as usize;
    arguments.extend([Argument::Buffer(vec![]), Argument::Buffer(vec![]), Argument::Local(shared)]);
    let grid = Grid { global: vec![blocks[0] * threads, blocks[1]], local: Some(vec![threads, 1]) };
    Ok(Workload { name, grid, arguments })
}

/// Triton's product of an `m` by `k` and a `k` by `n` matrix, each a multiple of 16.
pub fn triton_matmul(m: usize, n: usize, k: usize) -> Result<Workload> {
    let out = Argument::Buffer(vec![0; 2 * m * n]);
    let arguments = vec![halves(m * k, 1), halves(k * n, 2), out, int(m), int(n), int(k)];
    triton("matmul", [m.div_ceil(128), n.div_ceil(128)], 256, arguments)
}

/// Triton's attention over `heads` sequences of `length`, which is a multiple of 128.
pub fn triton_attention(heads: usize, length: usize) -> Result<Workload> {
    let count = heads * length * 64;
    let out = Argument::Buffer(vec![0; 2 * count]);
    let arguments = vec![halves(count, 1), halves(count, 2), halves(count, 3), out, int(length)];
    triton("attention", [length / 128, heads], 256, arguments)
}

/// Triton's sum of two vectors of any `length`.
pub fn triton_masked_add(length: usize) -> Result<Workload> {
    let arguments = [1, 2, 3].map(|seed| halves(2 * length, seed)).into_iter().chain([int(length)]);
    triton("masked_add", [length.div_ceil(512), 1], 128, arguments.collect())
}
