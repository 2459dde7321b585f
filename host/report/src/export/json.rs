//! The report for programs. Its own types fix the field names, whatever the analysis becomes.

use std::collections::BTreeMap;

use bbprof_analysis::names::{Outlined, demangle};
use bbprof_analysis::{
    FunctionFigures, KernelFigures, LaneWork, Place, RegionFigures, Work, findings, frames, regions,
};
use bbprof_counters::{
    Build, Class, Ir, Listing, Location, LocationId, Precision, Profile, Sharing, Size, Space,
    Standard, Transfers, Unit,
};
use bbprof_text::escape::inert_json;
use serde::Serialize;

/// The precisions that are always listed.
const NO_FLOPS: [(Precision, u128); 3] =
    [(Precision::F16, 0), (Precision::F32, 0), (Precision::F64, 0)];

/// Every figure of `profile`, as JSON. Kernels, functions and lines come hottest first.
pub fn json(profile: &Profile) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let report = Report {
        format: 1,
        command: &profile.command,
        devices: &profile.devices,
        partial: profile.partial.as_deref(),
        notes: &profile.notes,
        transfers: profile.transfers,
        regions: regions(profile, &kernels).into_iter().map(region).collect(),
        kernels: kernels.iter().map(kernel).collect(),
        skipped: (profile.skipped.iter())
            .map(|skipped| SkippedEntry {
                name: demangle(&skipped.name),
                symbol: &skipped.name,
                launches: skipped.launches,
                reason: &skipped.reason,
                time_ns: skipped.time_ns,
                sizes: &skipped.sizes,
            })
            .collect(),
    };
    // Only a map whose keys are not strings could fail.
    inert_json(&serde_json::to_string_pretty(&report).unwrap_or_default())
}

#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    command: &'a [String],
    devices: &'a [String],
    partial: Option<&'a str>,
    notes: &'a [String],
    transfers: Transfers,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    regions: Vec<RegionEntry<'a>>,
    kernels: Vec<KernelEntry<'a>>,
    skipped: Vec<SkippedEntry<'a>>,
}

#[derive(Serialize)]
struct RegionEntry<'a> {
    name: String,
    symbol: &'a str,
    function: Option<String>,
    #[serde(flatten)]
    at: Option<At<'a>>,
    standard: Standard,
    launches: u64,
    host_runs: u64,
    transfers: Transfers,
    shares_data_with: &'a [String],
    useful: Option<ShareEntry>,
    redundant: Option<ShareEntry>,
    unsplit: Option<ShareEntry>,
    is_incomplete: bool,
}

#[derive(Serialize)]
struct ShareEntry {
    instructions: u128,
    flops: BTreeMap<Precision, u128>,
}

#[derive(Serialize)]
struct SkippedEntry<'a> {
    name: String,
    symbol: &'a str,
    launches: u64,
    reason: &'a str,
    time_ns: Option<u64>,
    sizes: &'a [Size],
}

#[derive(Serialize)]
struct KernelEntry<'a> {
    name: &'a str,
    symbol: &'a str,
    ir: Ir,
    launches: u64,
    work_items: u64,
    sizes: &'a [Size],
    time_with_counters_ns: Option<u64>,
    #[serde(flatten)]
    work: WorkEntry<'a>,
    opcodes: &'a BTreeMap<&'a str, u128>,
    intensity: Option<f64>,
    intensity_is_upper_bound: bool,
    findings: Vec<FindingEntry>,
    build: Option<&'a Build>,
    notes: &'a [String],
    shared: Option<&'a Sharing>,
    uncounted: Vec<Uncounted<'a>>,
    functions: Vec<FunctionEntry<'a>>,
    inlined: Vec<Inlined<'a>>,
    lines: Vec<LineEntry<'a>>,
}

#[derive(Serialize)]
pub(crate) struct FindingEntry {
    at: Option<String>,
    message: String,
}

#[derive(Serialize)]
struct WorkEntry<'a> {
    instructions: u128,
    classes: &'a BTreeMap<Class, u128>,
    flops: BTreeMap<Precision, u128>,
    math_calls: BTreeMap<Precision, u128>,
    tensor_flops: BTreeMap<Precision, u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unsized_products: Option<u128>,
    bytes: BTreeMap<Space, TrafficEntry>,
    atomics: u128,
    barriers: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    warp_instructions: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lane_utilisation: Option<f64>,
}

#[derive(Serialize)]
struct TrafficEntry {
    read: u128,
    written: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    unsized_reads: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unsized_writes: Option<u128>,
}

#[derive(Serialize)]
struct Uncounted<'a> {
    name: String,
    reason: &'a str,
}

#[derive(Serialize)]
struct Inlined<'a> {
    name: &'a str,
    instructions: u128,
}

#[derive(Serialize)]
struct FunctionEntry<'a> {
    name: &'a str,
    symbol: &'a str,
    calls: u64,
    #[serde(flatten)]
    work: WorkEntry<'a>,
    blocks: Vec<BlockEntry<'a>>,
    edges: Vec<EdgeEntry<'a>>,
    branches: Vec<BranchEntry<'a>>,
    loops: Vec<LoopEntry<'a>>,
}

#[derive(Serialize)]
struct BlockEntry<'a> {
    label: &'a str,
    count: u64,
    instructions: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    warps: Option<u64>,
}

#[derive(Serialize)]
struct EdgeEntry<'a> {
    from: &'a str,
    to: &'a str,
    count: u64,
}

#[derive(Serialize)]
struct BranchEntry<'a> {
    block: &'a str,
    #[serde(flatten)]
    at: Option<At<'a>>,
    count: u128,
    bias: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_lanes: Option<u128>,
}

#[derive(Serialize)]
struct LoopEntry<'a> {
    header: &'a str,
    #[serde(flatten)]
    at: Option<At<'a>>,
    depth: u32,
    entries: u128,
    trips: u128,
    mean_trips: Option<f64>,
    instructions: u128,
}

#[derive(Serialize)]
struct At<'a> {
    file: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct LineEntry<'a> {
    #[serde(flatten)]
    at: At<'a>,
    count: u128,
    #[serde(flatten)]
    work: WorkEntry<'a>,
    instructions_with_inlined: u128,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inlined_at: Vec<Stack<'a>>,
}

#[derive(Serialize)]
struct Stack<'a> {
    frames: Vec<At<'a>>,
    instructions: u128,
}

fn at(listing: &Listing, place: Place) -> At<'_> {
    At { file: &listing.files[place.file], line: place.line }
}

fn region(counted: RegionFigures<'_>) -> RegionEntry<'_> {
    let RegionFigures { region, lanes, .. } = counted;
    let entry = |share: &LaneWork| ShareEntry {
        instructions: share.instructions,
        flops: NO_FLOPS.into_iter().chain(share.flops.clone()).collect(),
    };
    RegionEntry {
        name: counted.title,
        symbol: &region.name,
        function: Outlined::parse(&region.name).map(|name| name.function),
        at: region.source.as_ref().map(|source| At { file: &source.file, line: source.line }),
        standard: region.standard,
        launches: region.launches,
        host_runs: region.host_runs,
        transfers: region.transfers,
        shares_data_with: &region.shares_data_with,
        useful: lanes.as_ref().map(|lanes| entry(&lanes.useful)),
        redundant: lanes.as_ref().map(|lanes| entry(&lanes.redundant)),
        unsplit: lanes.as_ref().map(|lanes| entry(&lanes.unsplit)),
        is_incomplete: counted.is_incomplete,
    }
}

fn kernel<'a>(kernel: &'a KernelFigures) -> KernelEntry<'a> {
    let KernelFigures { counts, listing, .. } = kernel;
    let stack = |(&call, &instructions): (&LocationId, &u128)| {
        let frame = |location: &Location| at(listing, Place::of(location));
        Stack { frames: frames(listing, Some(call)).map(frame).collect(), instructions }
    };
    let mut lines: Vec<LineEntry> = (kernel.lines.iter())
        .map(|(&place, line)| LineEntry {
            at: at(listing, place),
            count: line.runs,
            work: work(&line.work),
            instructions_with_inlined: line.with_inlined,
            inlined_at: line.inlined_at.iter().map(stack).collect(),
        })
        .collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.work.instructions));
    KernelEntry {
        name: &kernel.name,
        symbol: &counts.name,
        ir: listing.ir,
        launches: counts.launches,
        work_items: counts.work_items,
        sizes: &counts.sizes,
        time_with_counters_ns: counts.time_ns,
        work: work(&kernel.work),
        opcodes: &kernel.opcodes,
        intensity: kernel.work.intensity(),
        intensity_is_upper_bound: kernel.work.global_is_incomplete(),
        findings: finding_entries(kernel),
        build: kernel.module.build.as_ref(),
        notes: &kernel.module.notes,
        shared: counts.shared.as_ref(),
        uncounted: kernel.uncounted().map(|(name, reason)| Uncounted { name, reason }).collect(),
        functions: kernel.functions.iter().map(|body| function(listing, body)).collect(),
        inlined: (kernel.inlined.iter())
            .map(|(name, instructions)| Inlined { name, instructions: *instructions })
            .collect(),
        lines,
    }
}

pub(crate) fn finding_entries(kernel: &KernelFigures) -> Vec<FindingEntry> {
    findings(kernel)
        .into_iter()
        .map(|found| FindingEntry { at: found.at, message: found.message })
        .collect()
}

fn work(work: &Work) -> WorkEntry<'_> {
    let positive = |count: u128| (count > 0).then_some(count);
    let global = work.space(Space::Global);
    let spaces = [(&Space::Global, &global)].into_iter().chain(&work.traffic);
    let bytes = spaces.map(|(&space, traffic)| {
        let entry = TrafficEntry {
            read: traffic.read,
            written: traffic.written,
            unsized_reads: positive(traffic.unsized_reads),
            unsized_writes: positive(traffic.unsized_writes),
        };
        (space, entry)
    });
    WorkEntry {
        instructions: work.instructions,
        classes: &work.classes,
        flops: NO_FLOPS.into_iter().chain(work.precisions(Unit::Arithmetic)).collect(),
        math_calls: work.precisions(Unit::Math).collect(),
        tensor_flops: work.precisions(Unit::Tensor).collect(),
        unsized_products: positive(work.unsized_products),
        bytes: bytes.collect(),
        atomics: work.atomics,
        barriers: work.barriers,
        warp_instructions: positive(work.warp_instructions),
        lane_utilisation: work.lane_utilisation(),
    }
}

fn function<'a>(listing: &'a Listing, body: &'a FunctionFigures) -> FunctionEntry<'a> {
    let FunctionFigures { function, counts, .. } = body;
    let label = |block| function.blocks[block].label.as_str();
    let place =
        |id: Option<LocationId>| id.map(|id| at(listing, Place::of(&listing.locations[id])));
    let has_warps = !counts.warps.is_empty();
    FunctionEntry {
        name: &body.name,
        symbol: &function.name,
        calls: counts.calls,
        work: work(&body.work),
        blocks: (function.blocks.ids())
            .map(|id| BlockEntry {
                label: label(id),
                count: counts.blocks[id],
                instructions: body.instructions(id),
                warps: has_warps.then(|| counts.warps[id]),
            })
            .collect(),
        edges: (function.edges.entries())
            .map(|(id, edge)| EdgeEntry {
                from: label(edge.from),
                to: body.target(edge.to),
                count: counts.edges[id],
            })
            .collect(),
        branches: (body.branches.iter())
            .map(|branch| BranchEntry {
                block: label(branch.block),
                at: place(branch.location),
                count: branch.visits,
                bias: (branch.visits > 0).then(|| branch.bias()),
                idle_lanes: has_warps.then_some(branch.idle_lanes),
            })
            .collect(),
        loops: (body.loops.iter().rev())
            .map(|found| LoopEntry {
                header: label(found.header),
                at: place(found.location),
                depth: found.depth,
                entries: found.entries,
                trips: found.trips,
                mean_trips: (found.entries > 0).then(|| found.mean_trips()),
                instructions: found.instructions,
            })
            .collect(),
    }
}
