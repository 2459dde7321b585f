//! Makes the cases of [`bbprof_tests::lowered`], with the results of Intel's CPU runtime, or of
//! the one that a `runtime:` comment names: `cpu-results BBPROF FOLDER [NAME...]`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_runtime::Argument;
use bbprof_tests::fixture::{self, settings};
use bbprof_tests::lowered::{ARGUMENTS, CPU, Case, KIND, MODULE, USUAL};
use bbprof_tests::random_spirv::{GROUP, ITEMS, Program};
use bbprof_tests::tools::{compile, installed, output, repository, use_runtime};
use bbprof_tests::workloads::{NAMES, Scale, Workload};

const RANDOM_PROGRAMS: u64 = 24;
const FOR_RECORDS: &str = "--global 96 --local 32 --arg u64[240000]";
const WITH_FLOATS: [&str; 5] = ["vector_add", "stencil", "matmul", "nbody", "sparse"];

struct Maker {
    bbprof: PathBuf,
    folder: PathBuf,
    /// Where sources and inputs that are not in the repository lie.
    scratch: tempfile::TempDir,
    wanted: Vec<String>,
}

impl Maker {
    fn wants(&self, name: &str) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|start| name.starts_with(start))
    }

    /// Makes a case of each `clang:` comment in `path` with each `launch:` comment.
    fn add(&self, path: &Path, kind: &str) -> Result<()> {
        let source = std::fs::read_to_string(path)?;
        let stem = path.file_stem().context("no name")?.to_string_lossy();
        let mut launches = Vec::from_iter(settings(&source, "launch:"));
        if launches.is_empty() && kind == "records" {
            launches.push(FOR_RECORDS);
        }
        let builds = fixture::builds(&source);
        let pairs = builds.iter().flat_map(|flags| launches.iter().map(move |line| (flags, line)));
        for (at, (flags, line)) in pairs.enumerate().filter(|_| self.wants(&stem)) {
            let case = Case(self.folder.join(format!("{stem}-{at}")));
            let module = case.0.join(MODULE);
            std::fs::create_dir_all(&case.0)?;
            fixture::build(path, flags, &module)?;
            for input in line.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
                std::fs::copy(path.with_file_name(input), case.0.join(input))?;
            }
            std::fs::write(case.0.join(ARGUMENTS), line)?;
            std::fs::write(case.0.join(KIND), kind)?;
            let mut bbprof = Command::new(&self.bbprof);
            let runtime = settings(&source, "runtime: ").next().unwrap_or("intel");
            use_runtime(&mut bbprof, runtime)?;
            let done = case.launch(bbprof, CPU, runtime);
            done.with_context(|| case.0.display().to_string())?;
        }
        Ok(())
    }

    fn add_all(&self, folder: &Path, kind: &str) -> Result<()> {
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if fixture::is_module(&path) {
                self.add(&path, kind)?;
            }
        }
        Ok(())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.scratch.path().join(name);
        std::fs::write(&path, bytes)?;
        Ok(path)
    }

    fn add_workload(&self, name: &'static str) -> Result<()> {
        let Workload { grid, arguments, .. } = Workload::new(name, Scale::TINY);
        let list = |sizes: &[usize]| Vec::from_iter(sizes.iter().map(usize::to_string)).join(",");
        let mut line = format!("--global {}", list(&grid.global));
        line.extend(grid.local.map(|local| format!(" --local {}", list(&local))));
        line += " --arg";
        for (at, argument) in arguments.iter().enumerate() {
            line += &match argument {
                Argument::Value(bytes) => {
                    format!(" u32:{}", u32::from_le_bytes(bytes[..].try_into()?))
                }
                Argument::Local(size) => format!(" local:{size}"),
                Argument::Buffer(bytes) => {
                    // A pointer to integers takes a buffer of any type.
                    let shape = bytes.len() / 4;
                    let header =
                        format!("{{'descr':'<f4','fortran_order':False,'shape':({shape},)}}");
                    let start = format!("NUMPY\x01\0\x76\0{header:117}\n");
                    self.write(&format!("{at}.npy"), [&[0x93], start.as_bytes(), bytes].concat())?;
                    format!(" @{at}.npy")
                }
            };
        }
        let source = std::fs::read_to_string(repository(&format!("fixtures/bench/{name}.cl")))?;
        // Whether a multiply-add is fused is up to the device, and changes Mandelbrot's trips.
        let flags = if name == "mandelbrot" { "-ffp-contract=off" } else { "" };
        let header = format!("// clang: {flags}\n// clang: {flags} -O0\n// launch: {line}\n");
        let path = self.write(&format!("{name}.cl"), header + &source)?;
        self.add(&path, if WITH_FLOATS.contains(&name) { "floats" } else { "" })?;
        if self.wants(name) {
            compile(&path, &[], &self.folder.join(format!("{name}-0")).join(USUAL))?;
        }
        Ok(())
    }

    fn add_pyopencl(&self) -> Result<()> {
        let recorded = tempfile::tempdir()?;
        let mut python = Command::new(installed("python", "bin/python")?);
        use_runtime(&mut python, "pocl")?;
        python.env("PYOPENCL_BUILD_OPTIONS", "-cl-kernel-arg-info").env("PYOPENCL_NO_CACHE", "1");
        python.arg(repository("fixtures/lower/record_pyopencl.py"));
        output(python.arg(repository("fixtures/apps/opencl/arrays.py")).arg(recorded.path()))?;
        self.add_all(recorded.path(), "")
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut path = || anyhow::Ok(std::path::absolute(arguments.next().context("too few paths")?)?);
    let (bbprof, folder, scratch) = (path()?, path()?, tempfile::tempdir()?);
    let maker = Maker { bbprof, folder, scratch, wanted: arguments.collect() };
    maker.add_all(&repository("fixtures/lower/cases"), "records")?;
    maker.add_all(&repository("fixtures/spirv"), "")?;
    NAMES.into_iter().try_for_each(|name| maker.add_workload(name))?;
    for seed in 0..RANDOM_PROGRAMS {
        let launch = format!("; launch: --global {ITEMS} --local {GROUP} --arg u32[{ITEMS}]\n");
        let text = launch + &Program::new(seed).assembly()?;
        maker.add(&maker.write(&format!("random_{seed}.spvasm"), text)?, "")?;
    }
    if maker.wants("pyopencl") { maker.add_pyopencl() } else { Ok(()) }
}
