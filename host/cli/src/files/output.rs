//! Reads inputs, and writes outputs whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::{Profile, limits};
use bbprof_pipeline::{Module, find_modules};
use tempfile::{NamedTempFile, TempPath};

use crate::terminal;

/// Where a profile goes unless the user says.
pub(crate) const DEFAULT_PROFILE: &str = "bbprof.json";

/// The bytes of `path`, or of standard input for `-`.
pub(crate) fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || {
        let too_large = || format!("it is larger than the limit of {limit} bytes");
        let file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })?;
        let size = file.metadata()?.len();
        ensure!(size <= limit as u64, too_large());
        let mut bytes = Vec::with_capacity(size as usize);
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

/// A file that will be written, and is known to be writable and none of the inputs.
pub(crate) struct Output {
    path: PathBuf,
}

/// An output that has been written, under another name if it is a regular file.
#[must_use]
pub(crate) struct Staged {
    path: PathBuf,
    file: Option<TempPath>,
}

impl Output {
    pub(crate) fn new(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        if path.is_file() && inputs.iter().any(|input| identity(input) == identity(path)) {
            bail!(
                "{} is an input, and would be overwritten\nhelp: choose another name",
                path.display()
            );
        }
        // Writing through a link changes what it points to, and leaves the link alone.
        let real = fs::canonicalize(path).ok().filter(|real| real.is_file());
        let output = Self { path: real.unwrap_or_else(|| path.into()) };
        ensure!(!path.is_dir(), "cannot write {}: it is a directory", path.display());
        output.temporary().with_context(|| output.failure())?;
        Ok(output)
    }

    fn failure(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// A file beside the output, unless that is a device or a pipe, which must not be replaced.
    fn temporary(&self) -> io::Result<Option<NamedTempFile>> {
        let existing = self.path.metadata().ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return Ok(None);
        }
        let permissions =
            existing.map_or(Permissions::from_mode(0o666), |found| found.permissions());
        let folder = self.path.parent().filter(|folder| *folder != Path::new(""));
        let mut builder = tempfile::Builder::new();
        let file = builder.prefix(".bbprof-").permissions(permissions);
        // The error would name the temporary file, which means nothing to the user.
        file.tempfile_in(folder.unwrap_or(Path::new("."))).map(Some).map_err(|e| e.kind().into())
    }

    pub(crate) fn stage(
        &self,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<Staged> {
        let stage = || {
            let file = self.temporary()?;
            let target = match &file {
                Some(file) => file.as_file().try_clone()?,
                None => File::create(&self.path)?,
            };
            let mut out = BufWriter::with_capacity(1 << 16, &target);
            write(&mut out)?;
            out.flush()?;
            io::Result::Ok(Staged {
                path: self.path.clone(),
                file: file.map(NamedTempFile::into_temp_path),
            })
        };
        stage().with_context(|| self.failure())
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.stage(|out| out.write_all(bytes))?.commit()
    }

    /// Stores `profile` with its sources, and sums it up on standard error.
    pub(crate) fn write_profile(&self, mut profile: Profile) -> Result<()> {
        profile.read_sources();
        self.stage(|out| profile.write_json(out))?.commit()?;
        let summary = bbprof_report::text(&profile, &terminal::text_options(&io::stderr()));
        let _ = io::stderr().write_all(summary.as_bytes());
        terminal::say(&format!("\nprofile written to {}", self.path.display()));
        Ok(())
    }
}

impl Staged {
    pub(crate) fn commit(self) -> Result<()> {
        let moved = self.file.map(|file| file.persist(&self.path).map_err(|failed| failed.error));
        moved.transpose().map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Writes an instrumented module to `output`, or beside `input`, and its map beside that.
pub(crate) struct ModuleOutputs {
    module: Output,
    map: Output,
}

impl ModuleOutputs {
    pub(crate) fn new(input: &Path, output: Option<&Path>, extension: &str) -> Result<Self> {
        let path = match output {
            Some(output) => output.to_owned(),
            None if input == Path::new("-") => {
                bail!("a module from standard input has no name\nhelp: name the output, with -o")
            }
            None => {
                let is_usual =
                    input.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
                let stem = if is_usual { input.with_extension("") } else { input.into() };
                with_suffix(&stem, &format!(".instrumented.{extension}"))
            }
        };
        let module = Output::new(&path, &[input])?;
        Ok(Self { module, map: Output::new(&with_suffix(&path, ".map.json"), &[input])? })
    }

    pub(crate) fn write(&self, module: &[u8], map: &bbprof_counters::Map) -> Result<()> {
        let staged = [
            self.map.stage(|out| map.write_json(out))?,
            self.module.stage(|out| out.write_all(module))?,
        ];
        staged.into_iter().try_for_each(Staged::commit)?;
        for function in map.listing.functions.iter() {
            if let Some(reason) = &function.uncounted {
                terminal::say(&format!("warning: {:?} is not counted: {reason}", function.name));
            }
        }
        terminal::say(&format!(
            "wrote {} and {}; the counter buffer takes {} bytes",
            self.module.path.display(),
            self.map.path.display(),
            map.counter_bytes
        ));
        Ok(())
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
