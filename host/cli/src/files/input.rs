//! Files and standard input, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bbprof_counters::{Profile, limits};
use bbprof_pipeline::{Module, find_modules};

use crate::progress;

/// The bytes of `path`, or of standard input for `-`.
pub(crate) fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    progress::step(format!("reading {}", path.display()));
    let read = || {
        let too_large = || format!("it is larger than the limit of {limit} bytes");
        let file = match super::dash::is_dash(path) {
            // A socket, or another user's pipe, cannot be opened again as /dev/stdin.
            true => io::stdin().as_fd().try_clone_to_owned()?.into(),
            false => File::open(path)?,
        };
        ensure!(file.metadata()?.len() <= limit as u64, too_large());
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(file.metadata()?.len() as usize).ok().context("out of memory")?;
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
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

/// The module that `path` is, or all that it holds.
pub(crate) fn open_modules(path: &Path) -> Result<Vec<Module>> {
    open(path, limits::CONTAINER_BYTES, |bytes| {
        find_modules(bytes)?.iter().map(|found| Module::parse(&found.bytes)).collect()
    })
}

pub(crate) fn open_profile(path: &Path) -> Result<Profile> {
    open(path, limits::DOCUMENT_BYTES, Profile::from_json)
}
