//! Shaders on lavapipe, with the validation layer on.

mod layer;
mod modules;
mod public;

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::sync::Once;

use bbprof_tests::tools::{output, repository};
use bbprof_tests::vulkan::use_lavapipe;
use serde_json::Value;

use crate::sandbox::Sandbox;

/// Scripts that put the validation layer above ours, nowhere, and below ours.
const VALIDATING: [(&str, &str); 3] = [
    ("above", "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation:$VK_INSTANCE_LAYERS exec \"$@\""),
    ("nowhere", "exec \"$@\""),
    ("below", "VK_INSTANCE_LAYERS=$VK_INSTANCE_LAYERS:VK_LAYER_KHRONOS_validation exec \"$@\""),
];

/// A sandbox with all that `scripts/vulkan-apps` builds.
struct Apps(Sandbox);

impl Deref for Apps {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Apps {
    fn new() -> Self {
        static BUILT: Once = Once::new();
        let (apps, built) = (Sandbox::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("vulkan"));
        BUILT.call_once(|| {
            _ = output(Command::new(repository("scripts/vulkan-apps")).arg(&built)).unwrap()
        });
        for folder in [built, repository("fixtures/apps/vulkan")] {
            for file in folder.read_dir().unwrap().map(Result::unwrap) {
                std::os::unix::fs::symlink(file.path(), apps.path("").join(file.file_name()))
                    .unwrap();
            }
        }
        VALIDATING.iter().for_each(|(name, script)| apps.write(name, script));
        Self(apps)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(line);
        use_lavapipe(&mut command).unwrap().env("XDG_CACHE_HOME", self.path("caches"));
        command
    }

    /// What `line` prints, which includes what the validation layer finds.
    fn run(&self, line: &str) -> String {
        output(&mut self.command(line)).unwrap()
    }

    /// Checks that `line` prints the same with each of `options` as alone, with no finding. Gives the last report.
    fn is_unchanged(&self, options: &[&str], line: &str) -> Value {
        let plain = self.run(&format!("sh below {line}"));
        assert!(!plain.contains("Validation"), "{line}: {plain}");
        for (options, (place, _)) in options.iter().zip(VALIDATING.iter().rev()) {
            assert_eq!(
                self.run(&format!("bbprof run {options} -- sh {place} {line}")),
                plain,
                "{options}: {line}"
            );
        }
        self.report()
    }

    /// The same, with validation in each place.
    fn report_of(&self, line: &str) -> Value {
        self.is_unchanged(&[""; 3], line)
    }
}
