//! The regions of an OpenMP or OpenACC program.

use serde::{Deserialize, Serialize};

use super::Transfers;
use super::join::add_new;

/// The directives that a region is written with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Standard {
    /// OpenMP's `target`.
    #[default]
    OpenMp,
    /// OpenACC's `parallel`, `kernels` or `serial`.
    OpenAcc,
}

impl std::fmt::Display for Standard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::OpenMp => "OpenMP",
            Self::OpenAcc => "OpenACC",
        })
    }
}

/// Where a directive stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SourceLine {
    /// The path, as the program spells it.
    pub file: String,
    /// From 1.
    pub line: u32,
}

/// Code that a directive sends to the device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Region {
    /// The name of its kernel, or of the first with the number of the others, as in `step_8+2`. If it
    /// never had one and the program is stripped, an address.
    pub name: String,
    /// All kernels that `bbprof cc` made of it. For GCC's regions it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<String>,
    /// What it is written with.
    pub standard: Standard,
    /// Its directive, if the program has line information.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    /// How many kernels it launched.
    pub launches: u64,
    /// How often it fell back to the host.
    pub host_runs: u64,
    /// Its own copies, those to the device since the region before it, and those to the host until
    /// the next.
    pub transfers: Transfers,
    /// Whether it ran while data directives kept data on the device.
    pub uses_resident_data: bool,
    /// Other regions that ran while the same data stayed there. Sharing is mutual and transitive,
    /// and not every pair is listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares_data_with: Vec<String>,
}

impl Region {
    /// Whether `kernel` is the name of one of its kernels.
    pub fn has_kernel(&self, kernel: &str) -> bool {
        self.name == kernel || self.kernels.iter().any(|own| own == kernel)
    }

    /// Adds more runs of the same region.
    pub fn add(&mut self, more: Self) {
        self.source = self.source.take().or(more.source);
        self.launches = self.launches.saturating_add(more.launches);
        self.host_runs = self.host_runs.saturating_add(more.host_runs);
        self.transfers.add(more.transfers);
        self.uses_resident_data |= more.uses_resident_data;
        add_new(&mut self.shares_data_with, more.shares_data_with);
    }
}
