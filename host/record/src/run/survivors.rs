//! Finds the processes that outlive the command, and may still load the injected library.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::kernel_names::listed;

const POLL: Duration = Duration::from_millis(20);

/// The names and ids of those that have `socket` in their environment.
fn find(socket: &Path) -> Vec<String> {
    let setting = [bbprof_protocol::SOCKET.to_bytes(), socket.as_os_str().as_bytes()].join(&b'=');
    let describe = |entry: fs::DirEntry| {
        let process: u32 = entry.file_name().to_str()?.parse().ok()?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        environment.split(|&byte| byte == 0).find(|&own| own == setting)?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        Some(format!("{} [{process}]", name.trim_end()))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(describe).collect()
}

/// Waits for them until `deadline`, and lists those that are left then.
pub(super) fn left_at(deadline: Instant, socket: &Path) -> Option<String> {
    loop {
        let left = Some(find(socket)).filter(|left| !left.is_empty())?;
        if Instant::now() >= deadline {
            return Some(listed(left.iter().map(String::as_str)));
        }
        std::thread::sleep(POLL);
    }
}
