//! `bbprof run` on OpenCL applications.

mod applications;
mod cache;
mod callers;
mod capture;
mod crashes;
mod differential;
mod frameworks;
mod memory;
mod on_test_driver;
mod options;
mod per_launch;
mod processes;
mod programs;
mod provided_il;
mod public;
mod rebuild;
mod sources;
mod surroundings;
mod times;
mod unchanged;
mod values;
mod verify;

use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use bbprof_tests::tools::{self, installed, repository};
use serde_json::Value;

use crate::sandbox::Sandbox;

/// What `app.c` launches with.
const ITEMS: u64 = 256;
const LAUNCHES: u64 = 5;
/// The atomic increments of one launch: three for each work-item, and its id modulo 4.
const INCREMENTS: u64 = ITEMS * 3 + ITEMS / 4 * (1 + 2 + 3);

/// A sandbox with the files of `fixtures/apps/opencl`, their program as `./app`, and empty caches.
struct Apps(Sandbox);

impl Deref for Apps {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Apps {
    fn new() -> Self {
        Self::on("pocl")
    }

    fn on(runtime: &'static str) -> Self {
        let mut apps = Self(Sandbox::new());
        apps.0.runtime = runtime;
        for file in repository("fixtures/apps/opencl").read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), apps.path(file.file_name().to_str().unwrap())).unwrap();
        }
        for folder in ["lib", "caches", "parts"] {
            std::fs::create_dir(apps.path(folder)).unwrap();
        }
        apps.link(runtime, "lib/libOpenCL.so.1", "lib/libOpenCL.so.1");
        apps.link("pocl", "include", "include");
        apps.run("cc -Iinclude app.c -o app -pthread lib/libOpenCL.so.1");
        apps
    }

    /// Gives `path` of the tools `set` a short name here.
    fn link(&self, set: &str, path: &str, name: &str) {
        std::os::unix::fs::symlink(installed(set, path).unwrap(), self.path(name)).unwrap();
    }

    /// Compiles `NAME.cl` to `NAME.spv`.
    fn to_spirv(&self, name: &str) {
        let [source, module] = ["cl", "spv"].map(|ending| self.path(&format!("{name}.{ending}")));
        tools::compile(&source, &[], &module).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        self.equip(self.0.command(line))
    }

    fn with_signals(&self, option: &str, words: &str) -> Command {
        self.equip(self.0.with_signals(option, words))
    }

    fn equip(&self, mut command: Command) -> Command {
        command.env("LD_LIBRARY_PATH", self.path("lib")).env("XDG_CACHE_HOME", self.path("caches"));
        command.env("BBPROF_CLANG", installed("clang", "bin/clang").unwrap());
        command.env_remove("BBPROF_CACHE");
        command
    }

    fn run(&self, line: &str) -> String {
        tools::output(&mut self.command(line)).unwrap()
    }

    /// Runs a shell `script`, in which `./python` has pyopencl and the package `bbprof`.
    fn python(&self, script: &str) -> String {
        if !self.path("python").exists() {
            self.link("python", "bin/python", "python");
        }
        let mut command = self.equip(self.shell(script));
        command.env("PYTHONPATH", repository("host/python")).env("PYTHONDONTWRITEBYTECODE", "1");
        tools::output(&mut command).unwrap()
    }

    fn cache_entries(&self) -> Vec<PathBuf> {
        let all = self.path("caches/bbprof").read_dir().unwrap();
        all.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect()
    }

    /// Checks that `line` prints the same under `bbprof run` as it does alone.
    fn profile_of(&self, line: &str) {
        assert_eq!(self.run(&format!("bbprof run -- {line}")), self.run(line), "{line}");
    }

    /// Checks that the profile is whole, and has just `launches` of `walk`, with exact counts.
    fn walked(&self, launches: u64) {
        let (profile, report) = (self.profile(), self.report());
        assert_eq!((&profile.skipped[..], profile.partial), (&[][..], None));
        assert_eq!(profile.kernels.len(), 1);
        assert_exact(&report, "walk", launches);
    }

    /// The reason that `launches` of `walk`, and nothing else, ran without counts.
    fn skipped(&self, launches: u64) -> String {
        let profile = self.profile();
        let [skipped] = &profile.skipped[..] else { panic!("{:?}", profile.skipped) };
        assert_eq!((&*skipped.name, skipped.launches), ("walk", launches));
        assert_eq!((skipped.sizes[0].global, skipped.sizes[0].launches), ([ITEMS, 1, 1], launches));
        assert!(skipped.time_ns > Some(0));
        skipped.reason.clone()
    }
}

fn assert_exact(report: &Value, name: &str, launches: u64) {
    let kernel = report["kernels"].as_array().unwrap().iter().find(|kernel| kernel["name"] == name);
    let kernel = kernel.unwrap_or_else(|| panic!("{name} is not counted: {}", report["skipped"]));
    assert_eq!(kernel["launches"], launches);
    assert_eq!(kernel["work_items"], launches * ITEMS);
    assert_eq!(kernel["opcodes"]["OpAtomicIIncrement"], launches * INCREMENTS);
}
