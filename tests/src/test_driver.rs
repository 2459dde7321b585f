//! Puts the stand-in for the CUDA driver, `tests/driver`, in the place of the real one.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

/// The variable that lists the architectures of its devices. It is `90,80` unless it is set.
pub const DEVICES: &str = "BBPROF_TEST_DEVICES";

/// The library, as `libcuda.so.1` in a folder of its own. Cargo builds it beside the tests.
pub fn library() -> Result<PathBuf> {
    const BUILT: &str = "libbbprof_test_driver.so";
    let folder = std::env::current_exe()?.with_file_name("test-driver");
    std::fs::create_dir_all(&folder)?;
    let link = folder.join("libcuda.so.1");
    match std::os::unix::fs::symlink(format!("../{BUILT}"), &link) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
        _ => link.metadata().map(|_| link).context(format!("there is no {BUILT} beside this test")),
    }
}

/// Makes `command` find the test driver.
pub fn use_in(command: &mut Command) -> Result<&mut Command> {
    Ok(command.env("LD_LIBRARY_PATH", library()?.with_file_name("")))
}

/// Makes this process find it, since a library that is loaded is found by its name.
#[allow(unsafe_code, reason = "it loads a driver")]
pub fn load() -> Result<()> {
    // SAFETY: the library has no initialisers of its own, and is never unloaded.
    std::mem::forget(unsafe { libloading::Library::new(library()?) }?);
    Ok(())
}
