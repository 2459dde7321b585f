//! An output is written beside its place, and moves there only when it is whole.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags};
use tempfile::TempPath;

use crate::progress;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A file that will be written, and is known to be writable and none of the inputs.
pub(crate) struct Output {
    pub(super) path: PathBuf,
    kind: Kind,
}

enum Kind {
    /// The regular file to make or replace, after any links.
    File(PathBuf),
    /// A device or a pipe, which must not be replaced.
    Special,
    /// Standard output, which a shell may have opened for appending.
    Standard,
}

/// An output that has been written, under another name if it is a regular file.
#[must_use]
pub(crate) struct Staged {
    path: PathBuf,
    file: Option<(TempPath, PathBuf)>,
}

fn identity(found: io::Result<Metadata>) -> Option<(u64, u64)> {
    found.ok().map(|found| (found.dev(), found.ino()))
}

fn standard_output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Output {
    pub(crate) fn new(path: &Path, inputs: &[&Path]) -> Result<Self> {
        // Past `ulimit -f`, a write is then an error, and not the end of the process.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Default::default())?;
        let own = identity(path.metadata());
        let is_own = |input: &&Path| identity(input.metadata()) == own;
        ensure!(
            !(path.is_file() && inputs.iter().any(is_own)),
            "{} is an input, and would be overwritten\nhelp: choose another name",
            path.display()
        );
        let is_standard = own.is_some()
            && own == identity(standard_output().and_then(|standard| standard.metadata()));
        let kind = if super::dash::is_dash(path) || is_standard {
            Kind::Standard
        } else {
            Self::check(path).with_context(|| failure(path))?
        };
        Ok(Self { path: path.into(), kind })
    }

    fn check(path: &Path) -> Result<Kind> {
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!is_folder, "it is a directory\nhelp: name a file");
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => {
                // Renaming would replace even a file that its owner has protected.
                let is_file = found?.is_file();
                rustix::fs::access(path, Access::WRITE_OK).map_err(io::Error::from)?;
                if !is_file {
                    return Ok(Kind::Special);
                }
            }
        }
        // Writing through a link changes what it points to, and leaves the link alone.
        let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
        let real = std::iter::successors(Some(path.into()), follow).take(MOST_LINKS).last();
        let real = real.unwrap_or_default();
        // With a byte in it, the trial also finds a disk that is already full.
        write_beside(&real, |mut file| file.write_all(b"\n"))?;
        Ok(Kind::File(real))
    }

    /// Whether one of the two would replace the other.
    pub(crate) fn collides_with(&self, other: &Self) -> bool {
        let (Kind::File(own), Kind::File(other)) = (&self.kind, &other.kind) else { return false };
        own.file_name() == other.file_name()
            && identity(folder_of(own).metadata()) == identity(folder_of(other).metadata())
    }

    /// Its path, if it is a regular file.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.is_file().then_some(&self.path)
    }

    pub(super) fn is_file(&self) -> bool {
        matches!(self.kind, Kind::File(_))
    }

    pub(crate) fn stage(
        &self,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<Staged> {
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush()).map(|()| None)
        };
        progress::pause();
        let file = match &self.kind {
            Kind::Standard => standard_output().and_then(|standard| fill(&standard)),
            Kind::Special => File::create(&self.path).and_then(|special| fill(&special)),
            Kind::File(real) => {
                progress::step(format!("writing {}", self.path.display()));
                // Some file systems tell only now that they are full. It is worth the wait where
                // an earlier file is at stake.
                let settle = |file: &File| if real.exists() { file.sync_data() } else { Ok(()) };
                write_beside(real, |file| fill(file).and_then(|_| settle(file)))
                    .map(|written| Some((written, real.clone())))
            }
        };
        match file {
            // A reader that has seen enough, as `head` does, is no error.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(None),
            other => other.with_context(|| failure(&self.path)),
        }
        .map(|file| Staged { path: self.path.clone(), file })
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.stage(|out| out.write_all(bytes))?.commit()
    }
}

/// A hidden file in the folder of `path`, with its permissions and with what `fill` wrote.
///
/// Where the file system allows, it has no name until it is whole, so a signal leaves no litter.
fn write_beside(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<TempPath> {
    let (folder, earlier) = (folder_of(path), path.metadata().ok());
    let mode = earlier.as_ref().map_or(0o666, |found| found.mode() & 0o777);
    let fill = |file: &File| {
        if earlier.is_some() {
            // The umask has taken bits away. A file system without modes refuses to put them back.
            let _ = file.set_permissions(Permissions::from_mode(mode));
        }
        fill(file)
    };
    let mut hidden = tempfile::Builder::new();
    hidden.prefix(".bbprof-");
    let flags = OFlags::WRONLY | OFlags::CLOEXEC;
    if let Ok(unnamed) = rustix::fs::open(folder, flags | OFlags::TMPFILE, Mode::from(mode)) {
        let unnamed = File::from(unnamed);
        fill(&unnamed)?;
        let handle = format!("/proc/self/fd/{}", unnamed.as_raw_fd());
        let link =
            |name: &Path| rustix::fs::linkat(CWD, &handle, CWD, name, AtFlags::SYMLINK_FOLLOW);
        return Ok(hidden.make_in(folder, |name| Ok(link(name)?))?.into_temp_path());
    }
    // Unlike `tempfile_in`, this keeps the hidden name out of the error.
    let flags = flags | OFlags::CREATE | OFlags::EXCL;
    let create = |name: &Path| Ok(File::from(rustix::fs::open(name, flags, Mode::from(mode))?));
    let named = hidden.make_in(folder, create)?;
    fill(named.as_file()).map(|()| named.into_temp_path())
}

impl Staged {
    pub(crate) fn commit(self) -> Result<()> {
        let Some((written, real)) = self.file else { return Ok(()) };
        written.persist(real).map_err(|failed| failed.error).with_context(|| failure(&self.path))
    }
}
