//! Finds and runs the tools that make SPIR-V of OpenCL C.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::error::{Error, MissingTool, ToolFailure};

/// Releases of LLVM whose tools may have their number in their name, newest first.
const RELEASES: std::ops::RangeInclusive<u32> = 14..=30;

pub(super) struct Tool {
    name: &'static str,
    pub(super) path: PathBuf,
}

/// Each tool, or the reason to skip a kernel that needs it.
pub(super) struct Toolchain {
    pub(super) clang: Result<Tool, MissingTool>,
    pub(super) translator: Result<Tool, MissingTool>,
    pub(super) linker: Result<Tool, MissingTool>,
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
        let tool = |name: &'static str, variable, paired: Option<PathBuf>, need| {
            let chosen =
                named(variable).map(|path| search(&path.to_string_lossy()).unwrap_or(path));
            let any = || endings().find_map(|ending| search(&format!("{name}{ending}")));
            let path =
                chosen.or(paired).or_else(any).and_then(|path| std::path::absolute(path).ok());
            path.map(|path| Tool { name, path }).ok_or(MissingTool { name, variable, need })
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

    /// clang and llvm-spirv.
    pub(super) fn for_source(&self) -> Result<(&Tool, &Tool), MissingTool> {
        let [clang, translator] = [&self.clang, &self.translator].map(Result::as_ref);
        clang.and_then(|clang| Ok((clang, translator?))).map_err(|missing| *missing)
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
    pub(super) fn run(&self, command: &mut Command) -> Result<Vec<u8>, Error> {
        let done = command.output();
        let done = done.map_err(|cause| Error::Start { path: self.path.clone(), cause })?;
        if done.status.success() {
            return Ok(done.stdout);
        }
        let errors = String::from_utf8_lossy(&done.stderr);
        let gist = match errors.lines().find(|line| line.to_lowercase().contains("error: ")) {
            Some(line) => line.into(),
            None => errors.lines().take(2).collect::<Vec<_>>().join(" "),
        };
        let (status, gist, output) = (done.status, gist.trim().into(), done.stdout);
        Err(ToolFailure { name: self.name, status, gist, output }.into())
    }
}

/// Tells one build of the program at `path` from another.
pub(crate) fn identity(path: &Path) -> String {
    let found = path.metadata().ok();
    format!("{:?}", found.map(|found| (found.len(), found.mtime(), found.mtime_nsec())))
}

/// The name of each tool, and where it is.
pub fn tools_found() -> [(&'static str, Option<PathBuf>); 3] {
    let Toolchain { clang, translator, linker } = Toolchain::find();
    [("clang", clang), ("llvm-spirv", translator), ("spirv-link", linker)]
        .map(|(name, tool)| (name, tool.ok().map(|tool| tool.path).filter(|path| path.is_file())))
}
