//! Who launched what: ranges and call stacks.

use serde::{Deserialize, Serialize};

use super::KernelProfile;
use super::counts::add_times;

/// The launches of one kernel from one range and one stack. The kernel's totals include them, and
/// what no such entry has was launched outside all ranges, with no stack known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Attribution {
    /// The kernel's name, still mangled.
    pub kernel: String,
    /// As for [`KernelProfile`](super::KernelProfile::configuration).
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// The ranges that were open on the launching thread, from the outermost in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub range: Vec<String>,
    /// That thread's calls, from the outermost in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<StackFrame>,
    /// How many there were.
    pub launches: u64,
    /// Their time on the device, if each was timed. It is of the same run as the profile's `times`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
    /// Their counts, if they have some of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<KernelProfile>,
}

/// One call on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StackFrame {
    /// The function that makes it. A native one's name is still mangled.
    pub function: String,
    /// Its source file, or else its binary.
    pub file: String,
    /// The line, or 0 if that is not known.
    pub line: u32,
    /// Whether it is in a library. It then also stands for the library's calls below it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_library: bool,
}

/// One range on the timeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RangeSpan {
    /// Its name.
    pub name: String,
    /// The id of its process.
    pub process: u32,
    /// The id of the thread that opened it.
    pub thread: u32,
    /// When that was, on the clock of the launches.
    pub start_ns: u64,
    /// How long it was open.
    pub duration_ns: u64,
}

impl Attribution {
    /// What the entries that a merge sums have in common.
    pub(super) fn key(&self) -> impl Eq + std::hash::Hash + use<> {
        let module = self.counts.as_ref().map(|counts| counts.module);
        (
            self.kernel.clone(),
            self.configuration.clone(),
            module,
            self.range.clone(),
            self.stack.clone(),
        )
    }

    pub(super) fn add(&mut self, more: Self) {
        self.launches = self.launches.saturating_add(more.launches);
        self.time_ns = add_times(self.time_ns, more.time_ns);
        if let Some((own, more)) = self.counts.as_mut().zip(more.counts) {
            own.add(more);
        }
    }
}
