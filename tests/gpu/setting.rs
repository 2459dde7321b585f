//! What the tests run on, and where their inputs are: a GPU and the kit's files under the kit's
//! `run`, and otherwise the test driver and files that are built on the spot.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, Once, PoisonError};

use bbprof_counters::Ir;
use bbprof_pipeline::{Module, Target};
use bbprof_runtime::{Device, Machine};
use bbprof_tests::tools::{installed, output, repository};
use bbprof_tests::{kit, test_driver};

const OFFLOADING: &str = "thermal thermal_plain thermal_acc thermal_fortran thermal_fortran_acc \
    nearest nearest_acc search lu diffusion";

pub(crate) fn is_on_gpu() -> bool {
    std::env::var_os(kit::FOLDER).is_some()
}

fn choose(driver: &str) -> Device {
    let device = Machine::survey().choose(Ir::Ptx, Some(driver)).unwrap().clone();
    assert_eq!(device.name.starts_with("Simulated"), !is_on_gpu(), "{device}");
    device
}

/// The first CUDA device.
pub(crate) fn device() -> Device {
    if !is_on_gpu() {
        test_driver::load().unwrap();
    }
    choose("(CUDA ")
}

/// The same, for a test that is ignored elsewhere.
pub(crate) fn gpu() -> Device {
    assert!(is_on_gpu(), "this test needs a GPU: run it from the kit that scripts/gpu-kit builds");
    device()
}

pub(crate) fn hopper() -> Device {
    let device = gpu();
    assert!(device.target == Target::Cuda { architecture: 90 }, "{device} is not of sm_90");
    device
}

/// The GPU, through NVIDIA's OpenCL.
pub(crate) fn opencl_gpu() -> Device {
    gpu();
    choose("OpenCL")
}

fn with_driver(mut command: Command) -> Command {
    if !is_on_gpu() {
        test_driver::use_in(&mut command).unwrap().env("BBPROF_CACHE", built("cache"));
    }
    command
}

/// A command whose CUDA driver is that of [`device`].
pub(crate) fn command(program: impl AsRef<Path>) -> Command {
    with_driver(Command::new(program.as_ref()))
}

/// The same for a program that offloads with libgomp.
pub(crate) fn offloading(program: &Path) -> Command {
    with_driver(kit::offloading(program))
}

pub(crate) fn bbprof() -> PathBuf {
    if is_on_gpu() { kit::path("bbprof") } else { env!("CARGO_BIN_EXE_bbprof").into() }
}

fn built(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("gpu").join(name)
}

/// What the kit has as `name`.
pub(crate) fn input(name: &str) -> PathBuf {
    static OFFLOAD_APPS: Once = Once::new();
    static UNCHANGED: Once = Once::new();
    static NVCC: Mutex<()> = Mutex::new(());
    let script = |name| Command::new(repository("scripts").join(name));
    match name.split('/').next().unwrap() {
        _ if is_on_gpu() => return kit::path(name),
        "runs" => return repository("fixtures/ptx").join(name),
        "trap.ptx" => return repository("fixtures/ptx/shapes").join(name),
        "matrices.ptx" => return repository("fixtures/memory").join(name),
        "libclc.spv" => return installed("libclc", "usr/lib/clc/spirv64-mesa3d-.spv").unwrap(),
        "unchanged" => UNCHANGED.call_once(|| {
            output(script("cuda-unchanged").arg(built("unchanged"))).unwrap();
        }),
        "offload" => OFFLOAD_APPS.call_once(|| {
            installed("gcc-offload", "").unwrap();
            output(script("offload-apps").arg(built("offload")).args(OFFLOADING.split(' ')))
                .unwrap();
        }),
        _ => {
            let _alone = NVCC.lock().unwrap_or_else(PoisonError::into_inner);
            output(script("cuda-kernels").arg(built("")).arg(name)).unwrap();
        }
    }
    built(name)
}

pub(crate) fn module(name: &str) -> Module {
    Module::parse(&std::fs::read(input(name)).unwrap()).unwrap()
}
