//! Finds and runs the tools that make SPIR-V of OpenCL C.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Releases of LLVM whose tools may have their number in their name, newest first.
const RELEASES: std::ops::RangeInclusive<u32> = 14..=30;

pub(super) struct Tool {
    name: &'static str,
    pub(super) path: PathBuf,
}

/// Each tool, or the reason to skip a kernel that needs it.
pub(super) struct Toolchain {
    pub(super) clang: Result<Tool, String>,
    pub(super) translator: Result<Tool, String>,
    pub(super) linker: Result<Tool, String>,
}

impl Toolchain {
    pub(super) fn find() -> Self {
        let named =
            |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let on_path = env::var_os("PATH").unwrap_or_default();
        let beside_clang = named("BBPROF_CLANG").and_then(|clang| Some(clang.parent()?.to_owned()));
        let folders: Vec<PathBuf> =
            beside_clang.into_iter().chain(env::split_paths(&on_path)).collect();
        let search =
            |name: &str| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        // The translator reads only the bitcode of its own release and earlier ones.
        let pair = |ending: &str| {
            search(&format!("clang{ending}")).zip(search(&format!("llvm-spirv{ending}")))
        };
        let endings = || RELEASES.rev().map(|release| format!("-{release}")).chain([String::new()]);
        let (clang, translator) = endings().find_map(|ending| pair(&ending)).unzip();
        let tool = |name: &'static str, variable, paired: Option<PathBuf>, need: &str| {
            let chosen =
                named(variable).map(|path| search(&path.to_string_lossy()).unwrap_or(path));
            let any = || endings().find_map(|ending| search(&format!("{name}{ending}")));
            let path =
                chosen.or(paired).or_else(any).and_then(|path| std::path::absolute(path).ok());
            path.map(|path| Tool { name, path }).ok_or_else(|| {
                format!("{need}, and {name} is not on PATH; install it, or name it in {variable}")
            })
        };
        let source = "it is built from source, which takes clang and llvm-spirv of one release";
        Self {
            clang: tool("clang", "BBPROF_CLANG", clang, source),
            translator: tool("llvm-spirv", "BBPROF_LLVM_SPIRV", translator, source),
            linker: tool(
                "spirv-link",
                "BBPROF_SPIRV_LINK",
                None,
                "it is linked from SPIR-V modules",
            ),
        }
    }
}

impl Tool {
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // In a group of its own it outlasts a Ctrl-C that the application survives.
        command.stdin(Stdio::null()).process_group(0);
        command
    }

    /// The standard output of `command`, or the gist of its failure.
    pub(super) fn run(&self, command: &mut Command) -> Result<Vec<u8>, String> {
        let done = command.output();
        let done =
            done.map_err(|error| format!("cannot start {}: {error}", self.path.display()))?;
        if done.status.success() {
            return Ok(done.stdout);
        }
        let errors = String::from_utf8_lossy(&done.stderr);
        let gist = match errors.lines().find(|line| line.to_lowercase().contains("error: ")) {
            Some(line) => line.into(),
            None => errors.lines().take(2).collect::<Vec<_>>().join(" "),
        };
        Err(format!("{} failed on it ({}): {:.300}", self.name, done.status, gist.trim()))
    }

    /// As in "clang 19.1.7".
    pub(super) fn version(&self) -> String {
        let number = self.run(self.command().arg("-dumpversion")).unwrap_or_default();
        format!("{} {}", self.name, String::from_utf8_lossy(&number)).trim().into()
    }
}

/// The name of each tool, and where it is.
pub fn tools_found() -> [(&'static str, Option<PathBuf>); 3] {
    let Toolchain { clang, translator, linker } = Toolchain::find();
    [("clang", clang), ("llvm-spirv", translator), ("spirv-link", linker)]
        .map(|(name, tool)| (name, tool.ok().map(|tool| tool.path).filter(|path| path.is_file())))
}
