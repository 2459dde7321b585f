//! Runs clang and llvm-spirv, in a folder for what passes between them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result, of_file};

/// The programs that do the compiling.
#[derive(Clone, Debug)]
pub struct Tools {
    clang: PathBuf,
    translator: PathBuf,
}

impl Tools {
    /// Both are of LLVM 19.
    pub fn new(clang: PathBuf, translator: PathBuf) -> Self {
        Self { clang, translator }
    }
}

pub(super) struct Work<'w> {
    pub(super) tools: &'w Tools,
    pub(super) folder: &'w Path,
    /// Takes warnings and notes.
    pub(super) say: &'w mut dyn FnMut(String),
}

impl Work<'_> {
    pub(super) fn clang(&self) -> Command {
        let mut command = Command::new(&self.tools.clang);
        command.arg("-Qunused-arguments");
        // Older programs rely on what was only a warning before clang 16 and GCC 14.
        let lapses = ["implicit-function-declaration", "implicit-int", "int-conversion"];
        command.args(lapses.map(|lapse| format!("-Wno-error={lapse}")));
        command
    }

    pub(super) fn translator(&self) -> Command {
        Command::new(&self.tools.translator)
    }

    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, bytes).map_err(of_file(&path))?;
        Ok(path)
    }

    /// The standard output of `command`.
    pub(super) fn run(&mut self, command: &mut Command) -> Result<Vec<u8>> {
        let done = command.stdin(Stdio::null()).output().map_err(of_file(command.get_program()))?;
        let said = String::from_utf8_lossy(&done.stderr).trim_end().to_owned();
        if !done.status.success() {
            let name = Path::new(command.get_program()).file_name().unwrap_or_default().display();
            return Err(Error::Tool(format!("{name} failed ({})\n{said}", done.status)));
        }
        if !said.is_empty() {
            (self.say)(said);
        }
        Ok(done.stdout)
    }
}
