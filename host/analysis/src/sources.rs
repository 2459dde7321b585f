//! Finds the source files of a profile on this machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bbprof_counters::{Module, Profile, read_source};
use bbprof_text::escape::printable;

use crate::Error;

/// `OLD=NEW`: the files that a module has under the path OLD are now under NEW.
#[derive(Clone, Debug)]
pub struct SourceMap {
    old: PathBuf,
    new: PathBuf,
}

impl std::str::FromStr for SourceMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (old, new) = text.split_once('=').ok_or(Error::SourceMap)?;
        Ok(Self { old: old.into(), new: new.into() })
    }
}

impl SourceMap {
    fn apply(&self, path: &str) -> Option<String> {
        let rest = Path::new(path).strip_prefix(&self.old).ok()?;
        let moved: PathBuf = self.new.components().chain(rest.components()).collect();
        Some(moved.to_string_lossy().into())
    }
}

/// Something that a reader of annotated source should know about the file at a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum SourceWarning {
    /// The file differs from the copy in the profile, which is what reports show.
    Changed(String),
    /// The module refers to lines past the end of the file.
    TooShort(String),
    /// The profile has no copy, so the file was read as it is now.
    Unchecked(String),
    /// The file is neither in the profile nor on this machine.
    Missing(String),
}

impl std::fmt::Display for SourceWarning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (path, what) = match self {
            Self::Changed(path) => {
                (path, "has changed since it was profiled; showing the copy in the profile")
            }
            Self::TooShort(path) => {
                (path, "has changed since it was compiled: the module names lines past its end")
            }
            Self::Unchecked(path) => (path, "is not in the profile; showing it as it is now"),
            Self::Missing(path) => {
                (path, "was not found\nhelp: if it has moved, say where with --source-map OLD=NEW")
            }
        };
        write!(f, "{} {what}", printable(path))
    }
}

/// Renames the files of `profile` by the first of `maps` that fits, reads those whose text it
/// lacks, and compares the others with what is on disk.
pub fn find_sources(profile: &mut Profile, maps: &[SourceMap]) -> Vec<SourceWarning> {
    let mut on_disk = BTreeMap::new();
    let mut warnings = BTreeSet::new();
    for Module { listing, sources, .. } in profile.modules.iter_mut() {
        let mut last_lines = BTreeMap::new();
        for location in listing.locations.iter() {
            let last = last_lines.entry(location.file).or_insert(0);
            *last = location.line.max(*last);
        }
        for (file, last_line) in last_lines {
            let path = &mut listing.files[file];
            if let Some(moved) = maps.iter().find_map(|map| map.apply(path)) {
                *path = moved;
            }
            let now = on_disk.entry(path.clone()).or_insert_with(|| read_source(Path::new(path)));
            warnings.extend(match (sources.get(&file), now) {
                (Some(kept), Some(now)) if kept != now => {
                    Some(SourceWarning::Changed(path.clone()))
                }
                (Some(_), _) => None,
                (None, Some(now)) => {
                    sources.insert(file, now.clone());
                    Some(SourceWarning::Unchecked(path.clone()))
                }
                (None, None) => Some(SourceWarning::Missing(path.clone())),
            });
            if sources.get(&file).is_some_and(|text| text.lines().count() < last_line as usize) {
                warnings.insert(SourceWarning::TooShort(path.clone()));
            }
        }
    }
    warnings.into_iter().collect()
}
