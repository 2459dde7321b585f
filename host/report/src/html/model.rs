//! What the page's script is given. `script/types.js` describes the same shapes.

use std::collections::BTreeMap;

use bbprof_analysis::names::{KernelNames, brief};
use bbprof_analysis::{FunctionFigures, KernelFigures, Place, caveats, frames};
use bbprof_counters::graph::Flow;
use bbprof_counters::{
    BlockId, Class, FileId, FunctionId, GuardId, Interner, ModuleId, Profile, Space, Transfers,
};
use bbprof_text::escape::expand_tabs;
use bbprof_text::escape::printable;
use bbprof_text::units::share;
use serde::Serialize;

use super::layout::Layout;
use crate::export::{FindingEntry, finding_entries};
use crate::text::detail::facts;

#[derive(Serialize)]
pub(super) struct Model<'a> {
    command: String,
    devices: &'a [String],
    partial: Option<&'a str>,
    notes: Vec<String>,
    transfers: Transfers,
    kernels: Vec<KernelView<'a>>,
    skipped: Vec<SkippedView<'a>>,
    /// Shared by all kernels, like `code`.
    files: Vec<FileView>,
    code: Vec<Code<'a>>,
}

#[derive(Serialize)]
struct SkippedView<'a> {
    name: String,
    launches: u64,
    time: Option<u64>,
    reason: &'a str,
}

#[derive(Serialize)]
struct FileView {
    path: String,
    lines: Option<Vec<String>>,
}

#[derive(Serialize)]
struct KernelView<'a> {
    name: String,
    full_name: String,
    ir: String,
    launches: Option<u64>,
    items: Option<u64>,
    time: Option<u64>,
    instructions: u128,
    flops: u128,
    bytes: u128,
    incomplete: bool,
    intensity: Option<f64>,
    lanes: Option<f64>,
    warp_size: u128,
    estimated: bool,
    classes: &'a BTreeMap<Class, u128>,
    opcodes: Vec<(&'a str, u128)>,
    facts: Vec<(&'static str, String)>,
    findings: Vec<FindingEntry>,
    lines: Vec<LineView>,
    bodies: Vec<BodyView<'a>>,
    has_callees: bool,
}

#[derive(Serialize)]
struct LineView {
    at: (FileId, u32),
    runs: u128,
    own: u128,
    all: u128,
    lanes: Option<f64>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct BodyView<'a> {
    code: usize,
    instructions: u128,
    calls: u64,
    blocks: &'a [u64],
    edges: &'a [u64],
    guards: &'a [u64],
    warps: &'a [u64],
    loops: Vec<LoopView>,
    branches: Vec<BranchView>,
}

#[derive(Serialize)]
struct LoopView {
    site: String,
    header: BlockId,
    depth: u32,
    trips: Option<f64>,
    instructions: u128,
}

#[derive(Serialize)]
struct BranchView {
    site: String,
    block: BlockId,
    visits: u128,
    split: String,
    idle: Option<f64>,
}

/// A function, apart from its counts.
#[derive(Serialize)]
struct Code<'a> {
    name: String,
    blocks: Vec<BlockView>,
    edges: Vec<EdgeView<'a>>,
    order: Vec<BlockId>,
    loop_ends: Vec<usize>,
}

/// An instruction's text, its guard, and its line followed by those that it was inlined at.
type InstructionView = (String, Option<GuardId>, Vec<(FileId, u32)>);

#[derive(Serialize)]
struct BlockView {
    label: String,
    row: usize,
    instructions: Vec<InstructionView>,
}

#[derive(Serialize)]
struct EdgeView<'a> {
    from: BlockId,
    to: Option<BlockId>,
    exit: Option<&'a str>,
    lane: usize,
}

/// Holds each file and each function once, however many kernels use it.
#[derive(Default)]
struct Shared<'a> {
    files: Interner<FileId, (&'a str, Option<&'a str>)>,
    file_ids: BTreeMap<(ModuleId, FileId), FileId>,
    code: Vec<Code<'a>>,
    code_ids: BTreeMap<(ModuleId, FunctionId), usize>,
}

impl<'a> Model<'a> {
    pub(super) fn new(profile: &'a Profile, kernels: &'a [KernelFigures<'a>]) -> Self {
        let (names, mut shared) = (KernelNames::new(profile), Shared::default());
        let views = kernels.iter().map(|kernel| shared.kernel(kernel)).collect();
        let file = |(path, text): (&str, Option<&str>)| FileView {
            path: printable(path),
            lines: text
                .map(|text| text.lines().map(|line| printable(&expand_tabs(line))).collect()),
        };
        Self {
            command: printable(&profile.command.join(" ")),
            devices: &profile.devices,
            partial: profile.partial.as_deref(),
            notes: caveats(profile, kernels),
            transfers: profile.transfers,
            kernels: views,
            skipped: (profile.skipped.iter())
                .map(|skipped| SkippedView {
                    name: printable(&brief(&names.of((&skipped.name, &skipped.configuration)))),
                    launches: skipped.launches,
                    time: skipped.time_ns,
                    reason: &skipped.reason,
                })
                .collect(),
            files: shared.files.into_table().into_iter().map(file).collect(),
            code: shared.code,
        }
    }
}

impl<'a> Shared<'a> {
    fn place(&mut self, kernel: &KernelFigures<'a>, Place { file, line }: Place) -> (FileId, u32) {
        let id = self.file_ids.entry((kernel.counts.module, file)).or_insert_with(|| {
            let text = kernel.module.sources.get(&file).map(String::as_str);
            self.files.intern((&kernel.listing.files[file], text))
        });
        (*id, line)
    }

    fn kernel(&mut self, kernel: &'a KernelFigures<'a>) -> KernelView<'a> {
        let KernelFigures { work, counts, .. } = kernel;
        let mut remarks = kernel.remarks();
        let lines = kernel.lines.iter().map(|(&place, line)| LineView {
            at: self.place(kernel, place),
            runs: line.runs,
            own: line.work.instructions,
            all: line.with_inlined,
            lanes: line.work.lane_utilisation(),
            remarks: remarks.remove(&place).unwrap_or_default(),
        });
        KernelView {
            name: printable(&brief(&kernel.name)),
            full_name: printable(&kernel.name),
            ir: kernel.listing.ir.to_string(),
            launches: counts.shared.is_none().then_some(counts.launches),
            items: counts.shared.is_none().then_some(counts.work_items),
            time: counts.time_ns,
            instructions: work.instructions,
            flops: work.all_flops(),
            bytes: work.space(Space::Global).bytes(),
            incomplete: work.global_is_incomplete(),
            intensity: work.intensity(),
            lanes: work.lane_utilisation(),
            warp_size: work.lanes(),
            estimated: work.is_estimate,
            classes: &work.classes,
            opcodes: kernel.opcodes.iter().map(|(&opcode, &count)| (opcode, count)).collect(),
            facts: facts(kernel, 0),
            findings: finding_entries(kernel),
            lines: lines.collect(),
            has_callees: kernel.has_callees(),
            bodies: kernel.functions.iter().map(|body| self.body(kernel, body)).collect(),
        }
    }

    fn body(&mut self, kernel: &KernelFigures<'a>, body: &FunctionFigures<'a>) -> BodyView<'a> {
        let counts = body.counts;
        let next = self.code.len();
        let code = *self.code_ids.entry((kernel.counts.module, counts.function)).or_insert(next);
        if code == next {
            let made = self.code(kernel, body);
            self.code.push(made);
        }
        let slots = kernel.work.lane_slots();
        BodyView {
            code,
            instructions: body.work.instructions,
            calls: counts.calls,
            blocks: &counts.blocks,
            edges: &counts.edges,
            guards: &counts.guards,
            warps: &counts.warps,
            loops: (body.loops.iter())
                .map(|found| LoopView {
                    site: kernel.site(body, found.header, found.location),
                    header: found.header,
                    depth: found.depth,
                    trips: (found.entries > 0).then(|| found.mean_trips()),
                    instructions: found.instructions,
                })
                .collect(),
            branches: (body.branches.iter().filter(|branch| branch.visits > 0))
                .map(|branch| BranchView {
                    site: kernel.site(body, branch.block, branch.location),
                    block: branch.block,
                    visits: branch.visits,
                    split: body.split(branch),
                    idle: (slots > 0).then(|| share(branch.idle_lanes, slots)),
                })
                .collect(),
        }
    }

    fn code(&mut self, kernel: &KernelFigures<'a>, body: &FunctionFigures<'a>) -> Code<'a> {
        let layout = Layout::new(&Flow::new(body.function));
        let blocks = body.function.blocks.entries().map(|(id, block)| BlockView {
            label: printable(&block.label),
            row: layout.rows[id],
            instructions: (block.instructions.iter())
                .map(|instruction| {
                    let stack = frames(kernel.listing, instruction.location);
                    let places = stack.map(|at| self.place(kernel, Place::of(at))).collect();
                    (printable(&instruction.text.replace('\t', " ")), instruction.guard, places)
                })
                .collect(),
        });
        let edges = body.function.edges.entries().map(|(id, edge)| EdgeView {
            from: edge.from,
            to: edge.to.block(),
            exit: edge.to.block().is_none().then(|| body.target(edge.to)),
            lane: layout.lanes[id],
        });
        Code {
            name: printable(&brief(&body.name)),
            blocks: blocks.collect(),
            edges: edges.collect(),
            loop_ends: layout.loop_ends.to_vec(),
            order: layout.order,
        }
    }
}
