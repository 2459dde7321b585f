//! Starts the application, with the library injected.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use super::error::RunError;
use super::sanitizers;
use super::signals::SignalRelay;

const LIBRARY: &[u8] = include_bytes!(env!("BBPROF_INJECTED"));
const LIBRARY_NAME: &str = "libbbprof.so";
const LAYER: &str = "VK_LAYER_BBPROF_counters";
const MANIFEST_NAME: &str = "bbprof-layer.json";
const NVTX_TOOL: &str = "NVTX_INJECTION64_PATH";
/// A socket's whole path must fit in 108 bytes.
const LONGEST_PARENT: usize = 80;

/// A private folder that holds the library and the socket.
pub(super) struct RunFolder(TempDir);

impl RunFolder {
    pub(super) fn new() -> Result<Self, RunError> {
        // LD_PRELOAD is split at spaces and colons, and has no way to quote them.
        let suits = |parent: &PathBuf| {
            let bytes = parent.as_os_str().as_bytes();
            parent.is_absolute()
                && bytes.len() <= LONGEST_PARENT
                && !bytes.iter().any(|byte| b" :$".contains(byte))
                && statvfs(parent)
                    .is_ok_and(|disk| !disk.f_flag.contains(StatVfsMountFlags::NOEXEC))
        };
        let make = |parent| {
            let mut folder = tempfile::Builder::new();
            let folder = folder.prefix("bbprof-").permissions(Permissions::from_mode(0o700));
            let made = Self(folder.tempdir_in(parent).ok()?);
            fs::write(made.path().join(MANIFEST_NAME), manifest()).ok()?;
            fs::write(made.library(), LIBRARY).ok().map(|()| made)
        };
        let parents = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        parents.into_iter().filter(suits).find_map(make).ok_or(RunError::NoFolder)
    }

    pub(super) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn socket(&self) -> PathBuf {
        self.path().join("socket")
    }

    fn library(&self) -> PathBuf {
        self.path().join(LIBRARY_NAME)
    }

    /// Removes all but the library and its manifest, and gives its path. Without it, loaders would print errors.
    pub(super) fn keep_library(self) -> PathBuf {
        let library = self.library();
        for entry in fs::read_dir(self.0.keep()).into_iter().flatten().flatten() {
            if entry.path() != library && entry.file_name() != MANIFEST_NAME {
                let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
            }
        }
        library
    }

    /// Runs `command` to its end.
    pub(super) fn run(
        &self,
        command: &mut Command,
        relay: &mut SignalRelay,
    ) -> io::Result<ExitStatus> {
        command.env(OsStr::from_bytes(bbprof_protocol::SOCKET.to_bytes()), self.socket());
        for list in ["LD_PRELOAD", "OPENCL_LAYERS"] {
            command.env(list, appended(list, self.library().as_os_str()));
        }
        // The first of these makes the loader ignore the second.
        let is_fixed = env::var_os("VK_LAYER_PATH").is_some();
        let folders = if is_fixed { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
        command.env(folders, appended(folders, self.path().as_os_str()));
        command.env("VK_INSTANCE_LAYERS", appended("VK_INSTANCE_LAYERS", LAYER.as_ref()));
        // NVTX takes one tool, and another that the user has named keeps it.
        if env::var_os(NVTX_TOOL).is_none() {
            command.env(NVTX_TOOL, self.library());
        }
        for (name, option) in sanitizers::options(self.path(), LIBRARY_NAME) {
            command.env(name, appended(name, option.as_ref()));
        }
        relay.run(command)
    }
}

/// What tells Vulkan's loader of the layer.
fn manifest() -> String {
    format!(
        r#"{{"file_format_version": "1.1.0", "layer": {{
    "name": "{LAYER}", "type": "GLOBAL", "library_path": "./{LIBRARY_NAME}", "api_version": "1.4.0",
    "implementation_version": "1", "description": "Counts what shaders execute",
    "functions": {{"vkNegotiateLoaderLayerInterfaceVersion": "bbprof_vulkan_negotiate"}}
}}}}"#
    )
}

/// The list in the environment variable `name`, with `item` at its end.
fn appended(name: &str, item: &OsStr) -> OsString {
    let mut list = env::var_os(name).unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(item);
    list
}
