//! Where the cases come from, and how each gets the results that are taken as right: those of
//! Intel's CPU runtime, or of the one that a `runtime:` comment names.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_runtime::Argument;
use tempfile::TempDir;

use super::{ARGUMENTS, CPU, Case, KIND, MODULE, USUAL};
use crate::fixture::{self, settings};
use crate::random_spirv::{GROUP, ITEMS, Program};
use crate::tools::{compile, installed, output, repository, use_runtime};
use crate::workloads::{NAMES, Scale, Workload};

const RANDOM_PROGRAMS: u64 = 24;
const FOR_RECORDS: &str = "--global 96 --local 32 --arg u64[240000]";
const WITH_FLOATS: [&str; 5] = ["vector_add", "stencil", "matmul", "nbody", "sparse"];

/// A case that has not been compiled or run.
pub struct Draft {
    /// The name of its source, and a number.
    pub name: String,
    source: PathBuf,
    flags: Vec<String>,
    arguments: String,
    kind: &'static str,
    runtime: String,
}

impl Draft {
    /// Makes the case in a folder of its own in `parent`.
    pub fn make(&self, bbprof: &Path, parent: &Path) -> Result<Case> {
        let case = Case(parent.join(&self.name));
        std::fs::create_dir_all(&case.0)?;
        let flags = Vec::from_iter(self.flags.iter().map(String::as_str));
        fixture::build(&self.source, &flags, &case.0.join(MODULE))?;
        if self.name.strip_suffix("-0").is_some_and(|stem| NAMES.contains(&stem)) {
            compile(&self.source, &[], &case.0.join(USUAL))?;
        }
        for input in self.arguments.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            std::fs::copy(self.source.with_file_name(input), case.0.join(input))?;
        }
        std::fs::write(case.0.join(ARGUMENTS), &self.arguments)?;
        std::fs::write(case.0.join(KIND), self.kind)?;
        let mut bbprof = Command::new(bbprof);
        use_runtime(&mut bbprof, &self.runtime)?;
        case.launch(bbprof, CPU, &["--device", &self.runtime]).context(self.name.clone())?;
        Ok(case)
    }
}

/// The drafts of all cases.
pub struct Drafts {
    /// They can be made for as long as this lives.
    pub all: Vec<Draft>,
    /// Where sources and inputs that are not in the repository lie.
    scratch: TempDir,
}

impl Drafts {
    /// Those of the fixtures, the benchmark kernels, random programs, and PyOpenCL's kernels.
    pub fn new() -> Result<Self> {
        let mut drafts = Self { all: Vec::new(), scratch: tempfile::tempdir()? };
        drafts.add_all(&repository("fixtures/lower/cases"), "records")?;
        drafts.add_all(&repository("fixtures/spirv"), "")?;
        NAMES.into_iter().try_for_each(|name| drafts.add_workload(name))?;
        for seed in 0..RANDOM_PROGRAMS {
            let launch = format!("; launch: --global {ITEMS} --local {GROUP} --arg u32[{ITEMS}]\n");
            let text = launch + &Program::new(seed).assembly()?;
            drafts.add(&drafts.write(&format!("random_{seed}.spvasm"), text)?, "")?;
        }
        drafts.add_pyopencl()?;
        Ok(drafts)
    }

    /// Drafts a case of each `clang:` comment in `path` with each `launch:` comment.
    fn add(&mut self, path: &Path, kind: &'static str) -> Result<()> {
        let source = std::fs::read_to_string(path)?;
        let stem = path.file_stem().context("no name")?.to_string_lossy();
        let mut launches = Vec::from_iter(settings(&source, "launch:"));
        if launches.is_empty() && kind == "records" {
            launches.push(FOR_RECORDS);
        }
        let builds = fixture::builds(&source);
        let pairs = builds.iter().flat_map(|flags| launches.iter().map(move |line| (flags, line)));
        self.all.extend(pairs.enumerate().map(|(at, (flags, &line))| Draft {
            name: format!("{stem}-{at}"),
            source: path.into(),
            flags: flags.iter().map(|&flag| flag.into()).collect(),
            arguments: line.into(),
            kind,
            runtime: settings(&source, "runtime: ").next().unwrap_or("intel").into(),
        }));
        Ok(())
    }

    fn add_all(&mut self, folder: &Path, kind: &'static str) -> Result<()> {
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

    fn add_workload(&mut self, name: &'static str) -> Result<()> {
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
                    self.write(
                        &format!("{name}.{at}.npy"),
                        [&[0x93], start.as_bytes(), bytes].concat(),
                    )?;
                    format!(" @{name}.{at}.npy")
                }
            };
        }
        let source = std::fs::read_to_string(repository(&format!("fixtures/bench/{name}.cl")))?;
        // Whether a multiply-add is fused is up to the device, and changes Mandelbrot's trips.
        let flags = if name == "mandelbrot" { "-ffp-contract=off" } else { "" };
        let header = format!("// clang: {flags}\n// clang: {flags} -O0\n// launch: {line}\n");
        let path = self.write(&format!("{name}.cl"), header + &source)?;
        self.add(&path, if WITH_FLOATS.contains(&name) { "floats" } else { "" })
    }

    fn add_pyopencl(&mut self) -> Result<()> {
        let recorded = self.scratch.path().join("pyopencl");
        std::fs::create_dir(&recorded)?;
        let mut python = Command::new(installed("python", "bin/python")?);
        use_runtime(&mut python, "pocl")?;
        python.env("PYOPENCL_BUILD_OPTIONS", "-cl-kernel-arg-info").env("PYOPENCL_NO_CACHE", "1");
        python.arg(repository("fixtures/lower/record_pyopencl.py"));
        output(python.arg(repository("fixtures/apps/opencl/arrays.py")).arg(&recorded))?;
        self.add_all(&recorded, "")
    }
}
