//! All that the view of one kernel shows.

use std::collections::BTreeMap;

use bbprof_analysis::{AccessRow, FunctionFigures, KernelFigures, Place, piece_name, total};
use bbprof_counters::{BlockId, Class, FunctionId, LocationId};
use bbprof_text::escape::printable;
use bbprof_text::units::{count, mean, percent, share};
use serde::Serialize;

use super::code::{At, Code, Spot};
use super::figure::Figure;
use super::store::Part;
use crate::text::detail::facts;

#[derive(Serialize)]
pub(super) struct Detail<'a> {
    ir: String,
    instructions: u128,
    /// The instructions that have no line.
    unplaced: u128,
    has_lanes: bool,
    warp_size: u128,
    is_estimate: bool,
    has_callees: bool,
    facts: Vec<(&'static str, String)>,
    classes: &'a BTreeMap<Class, u128>,
    opcodes: Vec<(String, u128)>,
    lines: Vec<LineView>,
    accesses: Vec<AccessView>,
    bodies: Vec<BodyView<'a>>,
}

#[derive(Serialize)]
struct LineView {
    at: At,
    runs: u128,
    own: u128,
    all: u128,
    lanes: Option<f64>,
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct AccessView {
    site: String,
    spot: Option<Spot>,
    kind: String,
    requests: Figure,
    pieces: Figure,
    unit: &'static str,
    ideal: Figure,
    waste: Figure,
    is_wasteful: bool,
    pattern: String,
}

#[derive(Serialize)]
struct BodyView<'a> {
    id: FunctionId,
    code: Part,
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
    header: BlockId,
    at: Option<At>,
    depth: u32,
    trips: Option<Figure>,
    instructions: u128,
}

#[derive(Serialize)]
struct BranchView {
    block: BlockId,
    at: Option<At>,
    visits: u128,
    /// It sorts by the share of the first way.
    split: Figure,
    idle: Option<Figure>,
}

impl<'a> Detail<'a> {
    pub(super) fn new(kernel: &'a KernelFigures<'a>, code: &mut Code<'a>) -> Self {
        let (work, mut remarks) = (&kernel.work, kernel.remarks());
        let lines = kernel.lines.iter().map(|(&place, line)| LineView {
            at: code.place(kernel, place),
            runs: line.runs,
            own: line.work.instructions,
            all: line.with_inlined,
            lanes: line.work.lane_utilisation(),
            remarks: remarks.remove(&place).unwrap_or_default(),
        });
        Self {
            lines: lines.collect(),
            ir: kernel.listing.ir.to_string(),
            instructions: work.instructions,
            unplaced: work
                .instructions
                .saturating_sub(total(kernel.lines.values().map(|line| line.work.instructions))),
            has_lanes: work.lane_utilisation().is_some(),
            warp_size: work.lanes(),
            is_estimate: work.is_estimate,
            has_callees: kernel.has_callees(),
            facts: facts(kernel, 0)
                .into_iter()
                .map(|(label, text)| (label, printable(&text)))
                .collect(),
            classes: &work.classes,
            opcodes: kernel.opcodes.iter().map(|(opcode, &sum)| (printable(opcode), sum)).collect(),
            accesses: kernel.accesses.iter().map(|row| access(kernel, row, code)).collect(),
            bodies: kernel.functions.iter().map(|body| BodyView::new(kernel, body, code)).collect(),
        }
    }
}

fn access<'a>(kernel: &KernelFigures<'a>, row: &AccessRow, code: &mut Code<'a>) -> AccessView {
    let sum = |sum: u128| Figure(sum as f64, kernel.work.marked(count(sum)));
    let each = |sum| Figure(row.each(sum), kernel.work.marked(mean(row.each(sum))));
    AccessView {
        site: printable(&row.site),
        spot: code.locate(kernel, &row.site),
        kind: row.kind(),
        requests: sum(row.requests.count),
        pieces: each(row.requests.pieces),
        unit: piece_name(row.space),
        ideal: each(row.requests.ideal),
        waste: sum(row.waste()),
        is_wasteful: row.is_wasteful(),
        pattern: row.spell_pattern(),
    }
}

impl<'a> BodyView<'a> {
    fn new(kernel: &KernelFigures<'a>, body: &FunctionFigures<'a>, code: &mut Code<'a>) -> Self {
        let (counts, slots, part) =
            (body.counts, kernel.work.lane_slots(), code.function(kernel, body));
        let mut at = |location: Option<LocationId>| {
            location.map(|id| code.place(kernel, Place::of(&kernel.listing.locations[id])))
        };
        let loops = body.loops.iter().map(|found| LoopView {
            header: found.header,
            at: at(found.location),
            depth: found.depth,
            trips: (found.entries > 0)
                .then(|| Figure(found.mean_trips(), mean(found.mean_trips()))),
            instructions: found.instructions,
        });
        let loops = loops.collect();
        let branches = body.branches.iter().filter(|branch| branch.visits > 0).map(|branch| {
            let (idle, first) = (share(branch.idle_lanes, slots), branch.ways.first());
            BranchView {
                block: branch.block,
                at: at(branch.location),
                visits: branch.visits,
                split: Figure(
                    first.map_or(0.0, |&way| share(counts.edges[way], branch.visits)),
                    body.split(branch),
                ),
                idle: (slots > 0).then(|| Figure(idle, kernel.work.marked(percent(idle)))),
            }
        });
        Self {
            id: counts.function,
            code: part,
            instructions: body.work.instructions,
            calls: counts.calls,
            blocks: &counts.blocks,
            edges: &counts.edges,
            guards: &counts.guards,
            warps: &counts.warps,
            loops,
            branches: branches.collect(),
        }
    }
}
