//! A module of a profile, with its sources and how it was built.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::join::add_new;
use crate::document::UnknownFields;
use crate::{FileId, Listing, Placement, limits};

/// A module that was instrumented.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Module {
    /// How its counters were placed.
    pub placement: Placement,
    /// How it was compiled, if bbprof saw that.
    pub build: Option<Build>,
    /// What a reader of its counts should know.
    pub notes: Vec<String>,
    /// The original.
    pub listing: Listing,
    /// The text of the listing's files, as it was when the profile was taken.
    pub sources: BTreeMap<FileId, String>,
    /// Of its packed code.
    pub(super) unknown: UnknownFields,
}

/// How a module was compiled from source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Build {
    /// The compiler, with its version if that is known.
    pub compiler: String,
    /// The options that it was given.
    pub options: String,
    /// The optimisation level, as it follows `-O`, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optimisation: Option<String>,
}

impl Module {
    /// A module of which only the listing is known.
    pub fn new(listing: Listing, placement: Placement) -> Self {
        let (build, notes, sources, unknown) = Default::default();
        Self { placement, build, notes, listing, sources, unknown }
    }

    /// Takes what is known only of `more`, which has the same listing.
    pub(super) fn add(&mut self, more: Self) {
        self.build = self.build.take().or(more.build);
        add_new(&mut self.notes, more.notes);
        for (file, text) in more.sources {
            self.sources.entry(file).or_insert(text);
        }
    }

    /// Reads the files that have no text yet, while they fit in `room` bytes.
    pub(super) fn read_sources(&mut self, room: &mut usize) {
        for (file, path) in self.listing.files.entries() {
            if !self.sources.contains_key(&file)
                && let Some(bytes) = read_bytes(Path::new(path))
                && let Some(left) = room.checked_sub(bytes.len())
            {
                *room = left;
                self.sources.insert(file, text(&bytes));
                let compiled = self.listing.checksums.get(&file);
                if compiled.is_some_and(|sum| *sum != format!("{:x}", md5::compute(&bytes))) {
                    self.notes.push(format!(
                        "{path} has changed since it was compiled: counts may be on the wrong lines"
                    ));
                }
            }
        }
    }
}

/// The text at `path`, if that is a regular file of at most [`limits::SOURCE_BYTES`].
///
/// A byte-order mark and trailing NULs are dropped, and lines end in LF.
pub fn read_source(path: &Path) -> Option<String> {
    read_bytes(path).map(|bytes| text(&bytes))
}

fn read_bytes(path: &Path) -> Option<Vec<u8>> {
    // Opening a named pipe would block. Files of /proc are regular, and claim to be empty.
    let size = path.metadata().ok().filter(|found| found.is_file())?.len();
    if size == 0 || size > limits::SOURCE_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(size).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    text.replace("\r\n", "\n").replace('\r', "\n")
}
