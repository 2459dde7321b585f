//! Kernels that ran without counts, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::counts::add_times;
use super::sizes::{Size, add_sizes};

/// A kernel that ran without counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// Its name.
    pub name: String,
    /// As for [`KernelProfile`](super::KernelProfile::configuration).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// How often it was launched.
    pub launches: u64,
    /// Why it has no counts, for programs.
    #[serde(default, skip_serializing_if = "SkipCode::is_unspecified")]
    pub code: SkipCode,
    /// Why it has no counts, for people. The wording may change between releases.
    pub reason: String,
    /// Its time on the device, if that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
    /// The distinct sizes of its launches, where the host saw them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Size>,
}

impl Skipped {
    /// A kernel whose time is not known, and whose reason has no code.
    pub fn new(name: &str, launches: u64, reason: &str) -> Self {
        Self::with_code(name, launches, SkipCode::Unspecified, reason)
    }

    /// A kernel whose time is not known.
    pub fn with_code(name: &str, launches: u64, code: SkipCode, reason: &str) -> Self {
        let (name, reason) = (name.into(), reason.into());
        Self {
            name,
            configuration: Vec::new(),
            launches,
            code,
            reason,
            time_ns: None,
            sizes: Vec::new(),
        }
    }

    /// What the entries that a merge sums have in common.
    pub(super) fn key(&self) -> (String, Vec<String>, SkipCode, String) {
        (self.name.clone(), self.configuration.clone(), self.code.clone(), self.reason.clone())
    }

    pub(super) fn add(&mut self, more: Self) {
        self.launches = self.launches.saturating_add(more.launches);
        self.time_ns = add_times(self.time_ns, more.time_ns);
        add_sizes(&mut self.sizes, more.sizes);
    }
}

/// The kind of reason that a kernel has no counts. In JSON it is a word in kebab-case, such as
/// `no-ptx`, which never changes. Later releases may add words.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum SkipCode {
    /// Its module holds only machine code.
    NoPtx,
    /// `--kernel` did not match it.
    NotSelected,
    /// `--exclude` matched it.
    Excluded,
    /// It ran with `--time-only`.
    TimeOnly,
    /// Its counts failed their own check.
    FailedCheck,
    /// `--verify` found that counters change its results.
    ChangedResult,
    /// Its source tests a macro that only the driver's compiler can give.
    UnreproducibleMacro,
    /// Its source could not be built as the driver builds it.
    RebuildFailed,
    /// A tool that its program needs is not installed.
    ToolMissing,
    /// It came as a driver's binary that bbprof has not seen built.
    UnknownBinary,
    /// Its module was loaded in a way that bbprof cannot see.
    Unseen,
    /// It belongs to one of NVIDIA's closed libraries.
    ClosedLibrary,
    /// Its device loads neither SPIR-V nor PTX.
    UnsupportedDevice,
    /// Its module has something that bbprof cannot read, count or lower.
    UnsupportedCode,
    /// The driver refused it with counters.
    DriverRefused,
    /// With counters, it does not fit the device or the launch.
    ResourceLimit,
    /// A launch failed on the device.
    LaunchFailed,
    /// The driver reported success, but the counters stayed at zero.
    NoCounts,
    /// bbprof itself failed.
    Internal,
    /// Only a sentence says why, as in profiles of format 1.
    #[default]
    Unspecified,
    /// A word from a newer release.
    #[serde(untagged)]
    Newer(String),
}

impl SkipCode {
    fn is_unspecified(&self) -> bool {
        *self == Self::Unspecified
    }
}

/// The word that JSON has.
impl fmt::Display for SkipCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;

    fn read(code: &str) -> Skipped {
        let entry = format!(r#"{{"name": "k", "launches": 1, {code} "reason": "why"}}"#);
        serde_json::from_str(&entry).unwrap()
    }

    #[test]
    fn a_code_is_a_word_in_kebab_case() {
        assert_eq!(read(r#""code": "no-ptx","#).code, SkipCode::NoPtx);
        assert_eq!(SkipCode::UnreproducibleMacro.to_string(), "unreproducible-macro");
        assert_eq!(read("").code, SkipCode::Unspecified);
    }

    #[test]
    fn a_newer_code_survives_reading_merging_and_writing() {
        let (newer, mut sum) = (r#""code": "ray-tracing","#, Profile::default());
        for code in [r#""code": "no-ptx","#, newer, newer] {
            sum.merge(Profile { skipped: vec![read(code)], ..Profile::default() });
        }
        let mut file = Vec::new();
        sum.write_json(&mut file).unwrap();
        let skipped = Profile::from_json(&file).unwrap().skipped;
        let found = Vec::from_iter(skipped.iter().map(|one| (one.code.to_string(), one.launches)));
        assert_eq!(found, [("no-ptx".into(), 1), ("ray-tracing".into(), 2)]);
    }
}
