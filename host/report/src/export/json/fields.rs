//! The fields of the JSON report. Their names are fixed, whatever the analysis becomes.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::{
    Build, Class, Ir, Peaks, Precision, Sharing, Size, SkipCode, Space, Stage, Standard,
    TimeSource, Transfers,
};
use serde::Serialize;

use super::hardware::{MemoryEntry, ResourcesEntry, RooflineEntry};

/// What `bbprof report --format json` writes. docs/metrics.md defines the figures.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Report"))]
pub(super) struct Report<'a, Kernels> {
    pub format: u32,
    pub command: &'a [String],
    pub devices: &'a [String],
    pub partial: Option<&'a str>,
    pub notes: Vec<String>,
    pub transfers: Transfers,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub regions: Vec<RegionEntry<'a>>,
    pub kernels: Kernels,
    pub skipped: Vec<SkippedEntry<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<RangeEntry<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<StackEntry<'a>>,
    pub times: Vec<TimeEntry<'a>>,
    pub counted_time_share: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<TrialsEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peaks: Option<Peaks>,
}

/// The time of one kernel, counted or not.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct TimeEntry<'a> {
    pub name: &'a str,
    pub symbol: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub configuration: &'a [String],
    pub is_counted: bool,
    pub launches: u128,
    pub timed_launches: u128,
    /// Of the timed launches.
    pub time_ns: Option<u128>,
    pub with_counters: bool,
    pub sources: &'a BTreeSet<TimeSource>,
    /// Why some launches are not timed.
    pub missing: Option<&'a str>,
    pub sizes: Vec<SizeTimeEntry>,
}

/// The time of the launches of one size.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct SizeTimeEntry {
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
    pub launches: u64,
    pub time_ns: u64,
    pub median_ns: u64,
    pub p10_ns: u64,
    pub p90_ns: u64,
}

/// An autotuner's launches of one kernel.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct TrialsEntry<'a> {
    pub name: String,
    pub symbol: &'a str,
    pub launches: u64,
}

/// The launches of one kernel in one range.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RangeEntry<'a> {
    pub path: &'a [String],
    #[serde(flatten)]
    pub cost: CostEntry<'a>,
}

/// The launches of one kernel from one call stack.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StackEntry<'a> {
    pub frames: Vec<FrameEntry<'a>>,
    #[serde(flatten)]
    pub cost: CostEntry<'a>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct FrameEntry<'a> {
    pub function: String,
    pub file: &'a str,
    pub line: u32,
    pub is_library: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct CostEntry<'a> {
    pub kernel: String,
    pub symbol: &'a str,
    pub launches: u128,
    pub instructions: Option<u128>,
    pub time_ns: Option<u128>,
}

/// An OpenMP or OpenACC region.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RegionEntry<'a> {
    pub name: String,
    pub symbol: &'a str,
    pub kernels: &'a [String],
    pub function: Option<String>,
    #[serde(flatten)]
    pub at: Option<At<'a>>,
    pub standard: Standard,
    pub launches: u64,
    pub host_runs: u64,
    pub transfers: Transfers,
    pub shares_data_with: &'a [String],
    pub useful: Option<ShareEntry>,
    pub redundant: Option<ShareEntry>,
    pub unsplit: Option<ShareEntry>,
    pub is_incomplete: bool,
}

/// A part of a region's work.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct ShareEntry {
    pub instructions: u128,
    pub flops: BTreeMap<Precision, u128>,
}

/// A kernel that ran without counts.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct SkippedEntry<'a> {
    pub name: String,
    pub symbol: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub configuration: &'a [String],
    pub launches: u64,
    pub code: &'a SkipCode,
    pub reason: &'a str,
    pub time_ns: Option<u64>,
    pub sizes: &'a [Size],
}

/// A counted kernel, summed over its launches.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct KernelEntry<'a> {
    pub name: &'a str,
    pub symbol: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub configuration: &'a [String],
    pub ir: Ir,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    pub launches: u64,
    pub work_items: u64,
    pub sizes: &'a [Size],
    pub time_with_counters_ns: Option<u64>,
    #[serde(flatten)]
    pub work: WorkEntry<'a>,
    pub opcodes: &'a BTreeMap<&'a str, u128>,
    pub intensity: Option<f64>,
    pub intensity_is_upper_bound: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roofline: Option<RooflineEntry>,
    pub findings: Vec<FindingEntry>,
    pub build: Option<&'a Build>,
    pub notes: &'a [String],
    pub shared: Option<&'a Sharing>,
    pub uncounted: Vec<Uncounted<'a>>,
    pub functions: Vec<FunctionEntry<'a>>,
    pub inlined: Vec<Inlined<'a>>,
    pub lines: Vec<LineEntry<'a>>,
}

/// A reason that a kernel is slow.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct FindingEntry {
    /// A fixed word, such as `uncoalesced`.
    pub kind: &'static str,
    pub at: Option<String>,
    pub message: String,
}

/// What some instructions did.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct WorkEntry<'a> {
    pub instructions: u128,
    pub classes: &'a BTreeMap<Class, u128>,
    pub flops: BTreeMap<Precision, u128>,
    pub math_calls: BTreeMap<Precision, u128>,
    pub tensor_flops: BTreeMap<Precision, u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsized_products: Option<u128>,
    pub bytes: BTreeMap<Space, TrafficEntry>,
    pub atomics: u128,
    pub barriers: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warp_instructions: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane_utilisation: Option<f64>,
}

/// The bytes of one address space, and the accesses of unknown size.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct TrafficEntry {
    pub read: u128,
    pub written: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsized_reads: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsized_writes: Option<u128>,
}

/// A function whose counts are missing.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Uncounted<'a> {
    pub name: String,
    pub reason: &'a str,
}

/// A function that was inlined.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Inlined<'a> {
    pub name: &'a str,
    pub instructions: u128,
}

/// What a kernel did in one function, without its callees.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct FunctionEntry<'a> {
    pub name: &'a str,
    pub symbol: &'a str,
    pub calls: u64,
    #[serde(flatten)]
    pub work: WorkEntry<'a>,
    pub blocks: Vec<BlockEntry<'a>>,
    pub edges: Vec<EdgeEntry<'a>>,
    pub branches: Vec<BranchEntry<'a>>,
    pub loops: Vec<LoopEntry<'a>>,
}

/// The visits of a block.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct BlockEntry<'a> {
    pub label: &'a str,
    pub count: u64,
    pub instructions: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warps: Option<u64>,
}

/// The traversals of an edge.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct EdgeEntry<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub count: u64,
}

/// A block with more than one way out.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct BranchEntry<'a> {
    pub block: &'a str,
    #[serde(flatten)]
    pub at: Option<At<'a>>,
    pub count: u128,
    pub bias: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_lanes: Option<u128>,
}

/// A cycle in the flow graph.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct LoopEntry<'a> {
    pub header: &'a str,
    #[serde(flatten)]
    pub at: Option<At<'a>>,
    pub depth: u32,
    pub entries: u128,
    pub trips: u128,
    pub mean_trips: Option<f64>,
    pub instructions: u128,
}

/// A source line.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct At<'a> {
    pub file: &'a str,
    pub line: u32,
}

/// What one source line did.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct LineEntry<'a> {
    #[serde(flatten)]
    pub at: At<'a>,
    pub count: u128,
    #[serde(flatten)]
    pub work: WorkEntry<'a>,
    pub instructions_with_inlined: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryEntry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined_at: Vec<Stack<'a>>,
}

/// The calls that a line was inlined at, from the inside out.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Stack<'a> {
    pub frames: Vec<At<'a>>,
    pub instructions: u128,
}
