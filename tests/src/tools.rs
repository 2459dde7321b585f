//! The outside tools that `scripts/tools.py` installs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// `path` in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// `path` in the set of tools `set`, which must be installed.
pub fn installed(set: &str, path: &str) -> Result<PathBuf> {
    let folder = repository(".tools").join(set);
    ensure!(folder.join(".installed").exists(), "{set} is missing: run `scripts/tools.py {set}`");
    Ok(folder.join(path))
}

/// The folder of a set that not every machine can or should install. Without it the test says
/// that it was skipped, except in CI, where it fails.
pub fn optional(set: &str) -> Result<Option<PathBuf>> {
    match installed(set, "") {
        Err(missing) if std::env::var_os("CI").is_none() => {
            skipped(&missing.to_string());
            Ok(None)
        }
        found => found.map(Some),
    }
}

/// A program on PATH that only a system package provides. It is missed like an [`optional`] set.
pub fn system(program: &str) -> Result<Option<PathBuf>> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).map(|folder| folder.join(program)).find(|at| at.is_file());
    if found.is_none() {
        let why = format!("{program} is not on PATH; .ci/run shows how to install it");
        ensure!(std::env::var_os("CI").is_none(), why);
        skipped(&why);
    }
    Ok(found)
}

/// Says that the running test was skipped, where the test harness does not capture it.
pub fn skipped(why: &str) {
    use std::io::Write;
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: {why}");
}

/// Runs `command`, which must succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let (out, errors) =
        (String::from_utf8_lossy(&done.stdout), String::from_utf8_lossy(&done.stderr));
    ensure!(done.status.success(), "{command:?} ended with {}\n{out}{errors}", done.status);
    Ok(out.into_owned())
}

/// One of SPIRV-Tools' programs.
pub fn spirv_tool(name: &str) -> Result<Command> {
    Ok(Command::new(installed("spirv-tools", "bin")?.join(name)))
}

/// Makes `command` see the OpenCL runtime of `set`, and no other.
pub fn use_runtime<'a>(command: &'a mut Command, set: &str) -> Result<&'a mut Command> {
    Ok(command
        .env("OPENCL_DYLIB_PATH", installed(set, "lib/libOpenCL.so.1")?)
        .env("OCL_ICD_VENDORS", installed(set, "etc/OpenCL/vendors")?)
        .env("POCL_CACHE_DIR", repository("target/pocl-cache")))
}

/// Compiles OpenCL C to SPIR-V. `flags` go to clang, except those that start with `--spirv`.
pub fn compile(source: &Path, flags: &[&str], spirv: &Path) -> Result<()> {
    let (translator, clang): (Vec<&str>, Vec<&str>) =
        flags.iter().partition(|flag| flag.starts_with("--spirv"));
    let bitcode = spirv.with_extension("bc");
    let usual = ["-c", "-emit-llvm", "-target", "spir64", "-cl-std=CL3.0", "-O2"];
    let mut command = Command::new(installed("clang", "bin/clang")?);
    output(command.args(usual).args(clang).arg(source).arg("-o").arg(&bitcode))?;
    let mut command = Command::new(installed("clang", "bin/llvm-spirv-19")?);
    output(command.args(translator).args([
        bitcode.as_os_str(),
        OsStr::new("-o"),
        spirv.as_os_str(),
    ]))?;
    Ok(())
}

/// Compiles `fixtures/FIXTURE` with nvcc.
pub fn nvcc(fixture: &str, flags: &str, out: &Path) -> Result<()> {
    let mut command = Command::new(installed("cuda", "nvidia/cu13/bin/nvcc")?);
    command.args(flags.split_whitespace()).arg(repository("fixtures").join(fixture));
    output(command.arg("-o").arg(out)).map(drop)
}

/// Has ptxas assemble `ptx` for `sm_{architecture}`, as a part that may be linked.
pub fn ptxas(ptx: &Path, architecture: u32) -> Result<()> {
    let mut command = Command::new(installed("cuda", "nvidia/cu13/bin/ptxas")?);
    command.arg(format!("-arch=sm_{architecture}")).args(["-c", "-o", "/dev/null"]);
    output(command.arg(ptx)).map(drop)
}

/// OpenCL's math library as one SPIR-V module of 2.5 MB, if it is installed.
pub fn libclc() -> Result<Option<PathBuf>> {
    Ok(optional("libclc")?.map(|folder| folder.join("usr/lib/clc/spirv64-mesa3d-.spv")))
}
