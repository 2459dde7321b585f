//! Files and standard input, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bbprof_counters::{Profile, limits};
use bbprof_pipeline::{Found, Module, for_each_module};

use crate::progress;

/// Enough to tell a module from a file that holds some, which may be larger.
const HEAD_BYTES: u64 = 1 << 16;

/// The bytes of `path`, or of standard input for `-`.
pub(crate) fn read(path: &Path, mut limit: usize) -> Result<Vec<u8>> {
    progress::step(format!("reading {}", path.display()));
    let mut read = || {
        let file: File = match super::dash::is_dash(path) {
            // A socket, or another user's pipe, cannot be opened again as /dev/stdin.
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        let mut bytes = Vec::new();
        (&file).take(HEAD_BYTES).read_to_end(&mut bytes)?;
        if bbprof_pipeline::is_module(&bytes) {
            limit = limit.min(limits::MODULE_BYTES);
        }
        let too_large = || format!("it is larger than the limit of {limit} bytes");
        let size = file.metadata()?.len();
        ensure!(size <= limit as u64, too_large());
        bytes.try_reserve_exact(size as usize).ok().context("out of memory")?;
        file.take((limit + 1).saturating_sub(bytes.len()) as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= limit, too_large());
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads `path` and makes sense of it with `parse`, whose errors then name the file.
pub(crate) fn open<T, E: std::error::Error + Send + Sync + 'static>(
    path: &Path,
    limit: usize,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T> {
    parse(&read(path, limit)?).with_context(|| path.display().to_string())
}

/// Visits the module that `path` is, or each that it holds. Only one is unpacked at a time.
pub(crate) fn each_module(path: &Path, visit: impl FnMut(Found) -> Result<()>) -> Result<()> {
    let bytes = read(path, limits::CONTAINER_BYTES)?;
    for_each_module(&bytes, visit).with_context(|| path.display().to_string())
}

pub(crate) fn open_modules(path: &Path) -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    each_module(path, |found| {
        modules.push(Module::parse(&found.bytes)?);
        Ok(())
    })?;
    Ok(modules)
}

pub(crate) fn open_profile(path: &Path) -> Result<Profile> {
    open(path, limits::DOCUMENT_BYTES, Profile::from_json)
}
