//! The report for programs.

mod fields;
mod hardware;
#[cfg(test)]
mod schemas;

use std::io::{self, Write};

use bbprof_analysis::names::{KernelNames, Outlined, demangle};
use bbprof_analysis::{
    CallerRow, Cost, FunctionFigures, KernelFigures, Kernels, LaneWork, Place, RegionFigures,
    TimeRow, Work, by_range, by_stack, by_time, counted_share, findings, frames, regions,
};
use bbprof_counters::{Listing, Location, LocationId, Precision, Profile, Space, StackFrame, Unit};
use bbprof_text::escape::InertJson;
use serde::ser::{Serialize, SerializeSeq, Serializer};

use fields::*;

/// The precisions that are always listed.
const NO_FLOPS: [(Precision, u128); 3] =
    [(Precision::F16, 0), (Precision::F32, 0), (Precision::F64, 0)];

/// Every figure of `profile`, as JSON. Kernels, functions and lines come hottest first.
pub fn json(profile: &Profile) -> String {
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    let _ = write_json(profile, &mut text);
    String::from_utf8(text).unwrap_or_default()
}

/// Writes what [`json`] gives, with the figures of only one kernel in memory at a time.
pub fn write_json(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    let all = Kernels::new(profile);
    let kernels = all.totals();
    let (names, times) = (KernelNames::new(profile), by_time(profile, &kernels));
    let report = Report {
        format: 1,
        command: &profile.command,
        devices: &profile.devices,
        partial: profile.partial.as_deref(),
        notes: bbprof_analysis::notes(profile),
        transfers: profile.transfers,
        regions: regions(profile, &kernels).into_iter().map(region).collect(),
        kernels: KernelEntries(&all, &kernels),
        ranges: by_range(profile, &kernels)
            .iter()
            .map(|row| RangeEntry { path: row.path, cost: cost(row, &names) })
            .collect(),
        stacks: by_stack(profile, &kernels)
            .iter()
            .map(|row| StackEntry {
                frames: row.path.iter().map(frame).collect(),
                cost: cost(row, &names),
            })
            .collect(),
        times: times.iter().filter(|row| row.launches > 0).map(time).collect(),
        peaks: profile.peaks,
        counted_time_share: counted_share(&times),
        trials: (profile.trials.iter())
            .map(|one| TrialsEntry {
                name: demangle(&one.kernel),
                symbol: &one.kernel,
                launches: one.launches,
            })
            .collect(),
        skipped: (profile.skipped.iter())
            .map(|skipped| SkippedEntry {
                name: names.of((&skipped.name, &skipped.configuration)),
                configuration: &skipped.configuration,
                symbol: &skipped.name,
                launches: skipped.launches,
                code: &skipped.code,
                reason: &skipped.reason,
                time_ns: skipped.time_ns,
                sizes: &skipped.sizes,
            })
            .collect(),
    };
    serde_json::to_writer_pretty(InertJson(&mut out), &report)?;
    out.write_all(b"\n")
}

/// The entries of these kernels, each made when its turn comes.
struct KernelEntries<'a, 'k>(&'k Kernels<'a>, &'k [KernelFigures<'a>]);

impl Serialize for KernelEntries<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(Some(self.1.len()))?;
        for totals in self.1 {
            list.serialize_element(&kernel(&self.0.figures(totals.counts)))?;
        }
        list.end()
    }
}

fn cost<'a, Step>(row: &CallerRow<'a, Step>, names: &KernelNames<'a>) -> CostEntry<'a> {
    let Cost { launches, time_ns, instructions } = row.cost;
    CostEntry {
        kernel: names.of(row.variant),
        symbol: row.variant.0,
        launches,
        instructions,
        time_ns,
    }
}

fn time<'a>(row: &'a TimeRow) -> TimeEntry<'a> {
    TimeEntry {
        name: &row.name,
        symbol: row.variant.0,
        configuration: row.variant.1,
        is_counted: !row.counted.is_empty(),
        launches: row.launches,
        timed_launches: row.timed_launches,
        time_ns: (row.timed_launches > 0).then_some(row.time_ns),
        with_counters: row.times.with_counters,
        sources: &row.times.sources,
        missing: row.missing.as_deref(),
        sizes: (row.times.sizes.iter())
            .map(|size| SizeTimeEntry {
                global: size.global,
                local: size.local,
                launches: size.launches(),
                time_ns: size.total_ns(),
                median_ns: size.percentile_ns(50),
                p10_ns: size.percentile_ns(10),
                p90_ns: size.percentile_ns(90),
            })
            .collect(),
    }
}

fn frame(frame: &StackFrame) -> FrameEntry<'_> {
    FrameEntry {
        function: demangle(&frame.function),
        file: &frame.file,
        line: frame.line,
        is_library: frame.is_library,
    }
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
        kernels: match &region.kernels[..] {
            [] => std::slice::from_ref(&region.name),
            all => all,
        },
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
            memory: hardware::memory(&line.work),
            instructions_with_inlined: line.with_inlined,
            inlined_at: line.inlined_at.iter().map(stack).collect(),
        })
        .collect();
    lines.sort_by_key(|line| std::cmp::Reverse(line.work.instructions));
    KernelEntry {
        name: &kernel.name,
        symbol: &counts.name,
        configuration: &counts.configuration,
        ir: listing.ir,
        stage: counts.stage,
        launches: counts.launches,
        work_items: counts.work_items,
        sizes: &counts.sizes,
        time_with_counters_ns: counts.time_ns,
        work: work(&kernel.work),
        opcodes: &kernel.opcodes,
        intensity: kernel.work.intensity(),
        intensity_is_upper_bound: kernel.work.global_is_incomplete(),
        memory: hardware::kernel_memory(kernel),
        resources: hardware::resources(kernel),
        roofline: hardware::roofline(kernel),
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

fn finding_entries(kernel: &KernelFigures) -> Vec<FindingEntry> {
    findings(kernel)
        .into_iter()
        .map(|found| FindingEntry { kind: found.kind.0, at: found.at, message: found.message })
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
