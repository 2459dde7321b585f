//! What the addresses of a kernel showed.

use serde::{Deserialize, Serialize};

use crate::{BlockId, Space};

/// How the addresses of neighbouring lanes differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Pattern {
    /// Not at all.
    SameAddress,
    /// By the size of the access.
    Consecutive,
    /// By so many bytes.
    Strided(i64),
    /// By no fixed step.
    Scattered,
}

/// The requests of one access of an instruction, in global or in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AccessCounts {
    /// Its block.
    pub block: BlockId,
    /// Its position there.
    pub instruction: u32,
    /// Which of the two.
    pub space: Space,
    /// What one lane touches.
    pub bytes: u32,
    /// Executions by the active lanes of a warp.
    pub requests: u64,
    /// Their sectors, or their wavefronts.
    pub pieces: u64,
    /// The fewest that their distinct bytes could take.
    pub ideal: u64,
    /// The wavefronts that are due to words in one bank.
    pub conflicts: u64,
    /// The most lanes of a request that have one address, summed over the requests.
    pub crowds: u64,
    /// The commonest, unless no request had two lanes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<Pattern>,
}

/// What holds for all accesses of a kernel whose addresses were recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Traced {
    /// Whether they, the footprint and the warps are scaled up from a sample.
    pub is_estimate: bool,
    /// The lanes of a warp.
    pub warp_size: u32,
    /// The distinct global bytes of each launch, summed over the launches.
    pub footprint_bytes: u64,
}

impl AccessCounts {
    pub(super) fn add(&mut self, more: Self) {
        if more.requests > self.requests {
            self.pattern = more.pattern;
        }
        self.requests = self.requests.saturating_add(more.requests);
        self.pieces = self.pieces.saturating_add(more.pieces);
        self.ideal = self.ideal.saturating_add(more.ideal);
        self.conflicts = self.conflicts.saturating_add(more.conflicts);
        self.crowds = self.crowds.saturating_add(more.crowds);
    }
}

impl Traced {
    /// Unless their warps differ.
    pub(super) fn plus(self, more: Self) -> Option<Self> {
        (self.warp_size == more.warp_size).then(|| Self {
            is_estimate: self.is_estimate || more.is_estimate,
            footprint_bytes: self.footprint_bytes.saturating_add(more.footprint_bytes),
            ..self
        })
    }
}
