//! Runs one small kernel through `values.c`, which prints all that it writes.

use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use bbprof_counters::{SkipCode, Skipped};
use bbprof_tests::tools;

use super::Apps;

/// What `values.c` launches with.
pub(super) const ITEMS: u64 = 128;
const PLACEMENTS: [&str; 2] = ["tuned", "every-block"];

/// A sandbox with `values.c` as `./values`.
pub(super) struct Values {
    apps: Apps,
    pub(super) environment: Vec<(&'static str, String)>,
}

impl Deref for Values {
    type Target = Apps;

    fn deref(&self) -> &Apps {
        &self.apps
    }
}

/// `before`, and a kernel `k` whose first work-item does `body`. Each work-item makes two atomic
/// increments of the last word.
pub(super) fn kernel(before: &str, body: &str) -> String {
    format!(
        "{before}\nkernel void k(global uint *out, uint n) {{\n\
         for (uint t = 0; t < n; t++) atomic_inc(out + 127);\n\
         if (get_global_id(0) == 0) {{\n{body}\n}}\n}}\n"
    )
}

impl Values {
    pub(super) fn on(runtime: &'static str) -> Self {
        let apps = Apps::on(runtime);
        apps.run("cc -Iinclude values.c -o values lib/libOpenCL.so.1");
        Self { apps, environment: Vec::new() }
    }

    pub(super) fn on_intel() -> Option<Self> {
        tools::optional("intel").unwrap().map(|_| Self::on("intel"))
    }

    pub(super) fn on_both() -> impl Iterator<Item = Self> {
        [Self::on("pocl")].into_iter().chain(Self::on_intel())
    }

    pub(super) fn is_pocl(&self) -> bool {
        self.runtime == "pocl"
    }

    /// Makes the shell's `script` stand in for the tool that `variable` names.
    pub(super) fn wrap_tool(&mut self, variable: &'static str, script: &str) {
        let folder = tools::installed("clang", "bin").unwrap();
        self.write(variable, format!("#!/bin/sh\nPATH={}:$PATH\n{script}\n", folder.display()));
        std::fs::set_permissions(self.path(variable), PermissionsExt::from_mode(0o755)).unwrap();
        self.environment.push((variable, self.path(variable).display().to_string()));
        if variable == "BBPROF_CLANG" {
            let translator = folder.join("llvm-spirv-19").display().to_string();
            self.environment.push(("BBPROF_LLVM_SPIRV", translator));
        }
    }

    pub(super) fn values(&self, before: &str, words: &[&str]) -> Command {
        let mut command = self.command(&format!("{before} ./values"));
        command.args(words).envs(self.environment.iter().cloned());
        command
    }

    pub(super) fn printed(&self, before: &str, words: &[&str]) -> String {
        tools::output(&mut self.values(before, words)).unwrap()
    }

    /// Checks that `./values` with `words` prints `expected` first, that it prints all the same in
    /// both placements, and that the increments of [`kernel`] are counted.
    #[track_caller]
    pub(super) fn gives(&self, words: &[&str], expected: &[u32]) {
        let (plain, at) = (self.printed("", words), format!("{words:?} on {}", self.runtime));
        let first = plain.split_whitespace().take(expected.len()).map(|word| word.parse().unwrap());
        assert_eq!(first.collect::<Vec<u32>>(), expected, "{at}, without bbprof");
        for placement in PLACEMENTS {
            let counted = self.printed(&format!("bbprof run --placement {placement} --"), words);
            assert_eq!(counted, plain, "{at}, {placement}");
            self.has_counted(&at);
        }
    }

    #[track_caller]
    pub(super) fn has_counted(&self, at: &str) {
        assert_eq!(self.profile().skipped, [], "{at}");
        let kernel = &self.report()["kernels"][0];
        assert_eq!(kernel["work_items"], ITEMS, "{at}");
        assert_eq!(kernel["opcodes"]["OpAtomicIIncrement"], 2 * ITEMS, "{at}");
    }

    /// Checks that the original runs, for a reason of the kind `code`, and gives that reason.
    #[track_caller]
    pub(super) fn skips(&self, words: &[&str], code: SkipCode) -> String {
        assert_eq!(self.printed("bbprof run --", words), self.printed("", words));
        let profile = self.profile();
        assert!(profile.kernels.is_empty(), "{words:?} is counted on {}", self.runtime);
        let [Skipped { code: found, reason, .. }] = &profile.skipped[..] else { panic!() };
        assert_eq!(*found, code, "{reason}");
        reason.clone()
    }

    /// The level that the last profile's module was compiled at, and its notes.
    pub(super) fn build(&self) -> (String, Vec<String>) {
        let module = self.profile().modules.first().unwrap().clone();
        (module.build.unwrap().optimisation.unwrap(), module.notes)
    }
}
