//! What `bbprof advise` measured: enough to work out its advice on any machine.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::document::{self, Check, Document, UnknownFields, ensure};
use crate::{FileError, RegionId, SourceLine, Standard, Table, Transfers, limits};

/// Runs of one program at several sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Measurement {
    /// The program and its arguments, with `{n}` for the size.
    pub command: Vec<String>,
    /// The names of the devices.
    pub devices: Vec<String>,
    /// The regions that ran in any run.
    pub regions: Table<RegionId, MeasuredRegion>,
    /// The runs that succeeded, in order.
    pub runs: Vec<Run>,
    #[serde(skip)]
    unknown: UnknownFields,
}

/// What is known of a region at all sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MeasuredRegion {
    /// The file and address of its host version.
    pub site: String,
    /// The name of its kernel.
    pub name: String,
    /// What it is written with.
    pub standard: Standard,
    /// Where its directive stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    /// That directive on one line, from the word after `omp` or `acc`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directive: Option<String>,
    /// Why its kernel has no counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncounted: Option<String>,
    /// Whether it ran while data directives kept data on the device.
    pub uses_resident_data: bool,
    /// Regions that ran while the same data stayed there. Sharing is mutual and transitive.
    pub shares_data_with: Vec<RegionId>,
}

/// How a program is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// Offloaded, with counters.
    Counted,
    /// Offloaded, without.
    Device,
    /// In libgomp's host fallback, which a false `if` clause leads to.
    Fallback,
    /// With OpenMP regions on the program's own host threads, as a metadirective can have them.
    Threads,
}

/// One run of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Run {
    /// What stood for `{n}`.
    pub size: u64,
    /// How it was run.
    pub side: Side,
    /// How long the device took to start, which is in no region's time.
    pub start_ns: u64,
    /// The regions that ran.
    pub samples: Vec<Sample>,
}

impl Run {
    /// A run in which no region has been seen yet.
    pub fn new(size: u64, side: Side) -> Self {
        Self { size, side, start_ns: 0, samples: Vec::new() }
    }
}

/// All calls of one region in one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sample {
    /// The region.
    pub region: RegionId,
    /// How often it ran on a device.
    pub launches: u64,
    /// How often it ran on the host.
    pub host_runs: u64,
    /// As for a profile's [`Region`](crate::Region).
    #[serde(default, skip_serializing_if = "Transfers::is_empty")]
    pub transfers: Transfers,
    /// Its time, with that of the data directives around it.
    pub time: Times,
    /// How much longer its first call took than its second.
    pub warm_up: Times,
    /// Its counts, in a counted run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<UsefulWork>,
}

impl Sample {
    /// A region that has not run.
    pub fn new(region: RegionId) -> Self {
        let (transfers, time, warm_up) = Default::default();
        Self { region, launches: 0, host_runs: 0, transfers, time, warm_up, work: None }
    }
}

/// Time by the host's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Times {
    /// All of it.
    pub total_ns: u64,
    /// The part from each launch to its end.
    pub kernel_ns: u64,
}

/// What a region computed, apart from what the lanes of a warp repeated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UsefulWork {
    /// IR instructions.
    pub instructions: u64,
    /// Arithmetic operations of all precisions.
    pub flops: u64,
    /// The instructions that were repeated.
    pub redundant_instructions: u64,
}

impl Measurement {
    /// Opens a stored measurement.
    pub fn from_json(bytes: &[u8]) -> Result<Self, FileError> {
        document::read(bytes)
    }

    /// Stores the measurement, unless it was opened with fields that this release does not know.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        document::write(self, self, out)
    }

    /// The JSON Schema of the stored form.
    #[cfg(feature = "schema")]
    pub fn schema() -> schemars::Schema {
        document::schema::<Self>()
    }
}

impl Document for Measurement {
    const KIND: &'static str = "measurement";
    const FORMAT: u32 = 1;
    const ORIGIN: &'static str = "`bbprof advise --sizes` writes a measurement, with -o FILE";

    fn check(&self) -> Check {
        let partners = self.regions.iter().flat_map(|region| &region.shares_data_with);
        let sampled = self.runs.iter().flat_map(|run| &run.samples).map(|sample| &sample.region);
        ensure(partners.chain(sampled).all(|&id| self.regions.has(id)), "a region is missing")?;
        let is_in_range = |run: &Run| (1..=limits::LARGEST_SIZE).contains(&run.size);
        ensure(self.runs.iter().all(is_in_range), "a size is out of range")?;
        let sizes = std::collections::BTreeSet::from_iter(self.runs.iter().map(|run| run.size));
        ensure(sizes.len() <= limits::MEASURED_SIZES, "it has too many sizes")
    }

    fn unknown(&self) -> UnknownFields {
        self.unknown.clone()
    }

    fn set_unknown(&mut self, fields: UnknownFields) {
        self.unknown = fields;
    }
}
