//! Rules for make, as the options `-M` to `-MMD` ask for.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::tools::Work;
use crate::arguments::Invocation;
use crate::error::{Result, of_file};

/// The headers that are written for each build.
pub(super) const HEADERS: [(&str, &str); 2] = [
    ("openacc.h", include_str!("../../include/openacc.h")),
    ("omp.h", include_str!("../../include/omp.h")),
];

impl Invocation {
    /// Whether a word for the preprocessor starts so.
    pub(super) fn has(&self, option: &str) -> bool {
        self.for_preprocessor.iter().any(|own| own.as_bytes().starts_with(option.as_bytes()))
    }

    /// The file that `-MF` names.
    pub(super) fn rule_file(&self) -> Option<PathBuf> {
        let words = &self.for_preprocessor;
        let at = words.iter().rposition(|word| word.as_bytes().starts_with(b"-MF"))?;
        match &words[at].as_bytes()[3..] {
            [] => words.get(at + 1).map(Into::into),
            joined => Some(OsStr::from_bytes(joined).into()),
        }
    }

    /// Where compiling `object` leaves its rule, if it does, and the options that clang needs for that.
    pub(super) fn rule_of(&self, object: &Path) -> Option<(PathBuf, Vec<OsString>)> {
        let file = self.rule_file().unwrap_or_else(|| object.with_extension("d"));
        let mut options = vec!["-MF".into(), file.clone().into()];
        if !self.has("-MT") && !self.has("-MQ") {
            options.extend(["-MQ".into(), object.into()]);
        }
        (self.has("-MD") || self.has("-MMD")).then_some((file, options))
    }
}

impl Work<'_> {
    /// `rules` without those headers, which are gone by the time that make looks.
    pub(super) fn without_headers(&self, rules: Vec<u8>) -> Vec<u8> {
        HEADERS.iter().fold(rules, |rules, (name, _)| {
            let path = self.folder.join(name).to_string_lossy().replace(' ', "\\ ");
            rules.replace(format!("\n{path}:\n"), "\n").replace(format!(" {path}"), "")
        })
    }

    pub(super) fn mend_rule(&self, file: &Path) -> Result<()> {
        if !file.is_file() {
            return Ok(());
        }
        let rules = self.without_headers(fs::read(file).map_err(of_file(file))?);
        fs::write(file, rules).map_err(of_file(file))
    }
}
