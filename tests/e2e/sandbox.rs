//! An empty folder in which a test runs the programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use bbprof_counters::Profile;
use bbprof_tests::fixture;
use bbprof_tests::tools::{self, repository};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Sandbox {
    folder: TempDir,
    /// The set of tools whose OpenCL runtime the programs see.
    pub(crate) runtime: &'static str,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), runtime: "pocl" }
    }

    /// With the bundled kernel as `m.spv`.
    pub(crate) fn with_collatz() -> Self {
        let sandbox = Self::new();
        sandbox.write("m.spv", std::fs::read(repository("examples/collatz.spv")).unwrap());
        sandbox
    }

    /// With the OpenCL C or the SPIR-V assembly at `path` as `m.spv`. `flags` are for the former.
    pub(crate) fn with_module(path: &Path, flags: &[&str]) -> Self {
        let sandbox = Self::new();
        fixture::build(path, flags, &sandbox.path("m.spv")).unwrap();
        sandbox
    }

    /// With `source` as `k.cl`, compiled to `m.spv`.
    pub(crate) fn with_kernel(source: &str, flags: &[&str]) -> Self {
        let sandbox = Self::new();
        sandbox.write("k.cl", source);
        tools::compile(&sandbox.path("k.cl"), flags, &sandbox.path("m.spv")).unwrap();
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Compiles `fixtures/FIXTURE` to `m.spv`.
    pub(crate) fn compile(&self, fixture: &str, flags: &[&str]) {
        let source = repository("fixtures").join(fixture);
        tools::compile(&source, flags, &self.path("m.spv")).unwrap();
    }

    /// `line`, split at spaces, to be run here. Its first word may be one of our programs.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(match words.next().unwrap() {
            "bbprof" => env!("CARGO_BIN_EXE_bbprof"),
            "spv-instrument" => env!("CARGO_BIN_EXE_spv-instrument"),
            "ptx-instrument" => env!("CARGO_BIN_EXE_ptx-instrument"),
            other => other,
        });
        command.args(words).current_dir(self.folder.path());
        tools::use_runtime(&mut command, self.runtime).unwrap();
        command
    }

    /// `script` for bash, to be run here with our programs on PATH.
    pub(crate) fn shell(&self, script: &str) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_bbprof")).parent().unwrap().display();
        let mut command = self.command("bash -c");
        command.arg(script).env("PATH", format!("{ours}:{}", std::env::var("PATH").unwrap()));
        command
    }

    /// `bbprof` with `words`, with its signals set as `env`'s `option` says, and not as they are
    /// for the tests.
    pub(crate) fn with_signals(&self, option: &str, words: &str) -> Command {
        let mut command = self.command(&format!("env --default-signal {option}"));
        command.arg(env!("CARGO_BIN_EXE_bbprof")).args(words.split(' '));
        command
    }

    /// The names and contents of all that is here.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = std::fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).ok())).collect()
    }

    /// Runs `line`, which must succeed, and returns its standard output.
    pub(crate) fn run(&self, line: &str) -> String {
        tools::output(&mut self.command(line)).unwrap()
    }

    /// Checks that `line` is refused with each of `words`, and changes no file.
    pub(crate) fn refuses(&self, line: &str, words: &[&str]) {
        self.is_refused(&mut self.command(line), words);
    }

    pub(crate) fn is_refused(&self, command: &mut Command, words: &[&str]) {
        let (before, done) = (self.files(), command.output().unwrap());
        let message = String::from_utf8_lossy(&done.stderr);
        assert_eq!(done.status.code(), Some(2), "{command:?}\n{message}");
        for word in words {
            assert!(message.contains(word), "{command:?} does not say {word:?}:\n{message}");
        }
        assert!(done.stdout.is_empty() && self.files() == before, "{command:?} left output behind");
    }

    /// The profile that was last written under the default name.
    pub(crate) fn profile(&self) -> Profile {
        Profile::from_json(&self.read("bbprof.json")).unwrap()
    }

    /// The JSON report of that profile.
    pub(crate) fn report(&self) -> Value {
        serde_json::from_str(&self.run("bbprof report bbprof.json --format json")).unwrap()
    }
}
