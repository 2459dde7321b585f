//! The pinned tools, which `scripts/test` installs.
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::{Path, PathBuf};
use std::process::Command;

use bbprof_counters::Placement;
use bbprof_ptx_rw::Options;

pub(crate) fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub(crate) fn tool(path: &str) -> PathBuf {
    let found = root(".tools").join(path);
    let set = path.split('/').next().unwrap();
    assert!(found.exists(), "{path} is missing: run `scripts/tools.py {set}`");
    found
}

pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{log}");
    log
}

/// Compiles a fixture with nvcc, and returns what comes out.
pub(crate) fn nvcc(fixture: &str, flags: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let mut nvcc = Command::new(tool("cuda/nvidia/cu13/bin/nvcc"));
    run(nvcc
        .args(flags.split_whitespace())
        .arg(root("fixtures").join(fixture))
        .arg("-o")
        .arg(&out));
    std::fs::read(out).unwrap()
}

/// Has ptxas compile `ptx`, and returns its log.
pub(crate) fn assemble(ptx: &str, flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.ptx"), ptx).unwrap();
    let mut ptxas = Command::new(tool("cuda/bin/ptxas"));
    run(ptxas.current_dir(&folder).args(["-arch=sm_90a", "in.ptx"]).args(flags.split_whitespace()))
}

/// The tuned placement, the plain one, and the tuned one with warps.
pub(crate) fn modes() -> [Options; 3] {
    [
        Options::default(),
        Options { placement: Placement::EveryBlock, ..Options::default() },
        Options { warps: true, ..Options::default() },
    ]
}

/// A module around the statements of one kernel.
pub(crate) fn kernel(body: &str) -> String {
    format!(".version 8.0\n.target sm_90\n.address_size 64\n.entry k()\n{{\n{body}\n}}\n")
}
