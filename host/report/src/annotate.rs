//! Counts beside the source, or beside the IR.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bbprof_analysis::names::brief;
use bbprof_analysis::{AccessRow, FunctionFigures, KernelFigures, Line, Place, total};
use bbprof_counters::graph::Flow;
use bbprof_counters::{BlockId, FileId, Profile};
use bbprof_text::escape::expand_tabs;
use bbprof_text::page::Column::{self, Bar, Code, Extra, Number, Text};
use bbprof_text::page::{
    BAD, BOLD, Cell, DIM, PLACE, PLAIN, Page, TextOptions, WARNING, bar, cell, plain,
};
use bbprof_text::units::{count, counted, exact, mean, percent, share};

use crate::text::{closing, heading};

/// Lines shown before and after each line that has code.
const CONTEXT: u32 = 3;

const COUNTS: [(&str, Column); 5] =
    [("runs", Number), ("instr", Number), ("", Number), ("", Bar), ("lanes", Extra)];

/// Each kernel's source with counts beside it, hottest first, or its IR where there is no source.
pub fn annotate(profile: &Profile, options: &TextOptions) -> String {
    render(profile, options, |kernel| {
        kernel.lines.keys().any(|place| kernel.module.sources.contains_key(&place.file))
    })
}

/// Each kernel's IR with counts beside it, hottest first.
pub fn annotate_ir(profile: &Profile, options: &TextOptions) -> String {
    render(profile, options, |_| false)
}

fn render(
    profile: &Profile,
    options: &TextOptions,
    as_source: fn(&KernelFigures) -> bool,
) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let mut page = Page::new(options);
    heading(&mut page, profile, &kernels);
    for kernel in &kernels {
        page.gap();
        let size = counted(kernel.work.instructions, "instruction", "instructions");
        page.line([
            cell(brief(&kernel.name), BOLD),
            cell(format!("  {}, {size}", kernel.kind()), DIM),
        ]);
        if as_source(kernel) {
            source(&mut page, kernel);
        } else {
            kernel.functions.iter().for_each(|body| ir(&mut page, kernel, body));
        }
    }
    closing(page, profile, &kernels, usize::MAX, Vec::new())
}

fn runs(times: u128) -> Cell {
    if times == 0 { cell("never", BAD) } else { plain(exact(times)) }
}

fn heat(kernel: &KernelFigures, instructions: u128) -> [Cell; 3] {
    let part = share(instructions, kernel.work.instructions);
    match instructions {
        0 => Default::default(),
        _ => [plain(count(instructions)), plain(percent(part)), bar(part, 6)],
    }
}

fn source(page: &mut Page, kernel: &KernelFigures) {
    let mut files = BTreeMap::<FileId, BTreeMap<u32, &Line>>::new();
    for (place, line) in &kernel.lines {
        files.entry(place.file).or_default().insert(place.line, line);
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_cached_key(|(_, lines)| Reverse(total(lines.values().map(|l| l.with_inlined))));
    let remarks = kernel.remarks();
    for (file, lines) in files {
        page.gap();
        page.line([cell(&kernel.listing.files[file], PLACE)]);
        let columns = [&COUNTS[..], &[("inlined", Extra), ("line", Number), ("", Code)]].concat();
        page.table(0, &columns, source_rows(kernel, file, &lines, &remarks));
    }
    let placed = total(kernel.lines.values().map(|line| line.work.instructions));
    if placed < kernel.work.instructions {
        let rest = kernel.work.instructions - placed;
        let part = percent(share(rest, kernel.work.instructions));
        page.line([cell(format!("{} instructions ({part}) have no line", count(rest)), DIM)]);
    }
}

fn source_rows(
    kernel: &KernelFigures,
    file: FileId,
    lines: &BTreeMap<u32, &Line>,
    remarks: &BTreeMap<Place, Vec<String>>,
) -> Vec<Vec<Cell>> {
    let text: Vec<&str> = kernel.module.sources.get(&file).map_or(vec![], |t| t.lines().collect());
    let text_of = |number: u32| text.get((number as usize).checked_sub(1)?);
    let around = |&at: &u32| at.saturating_sub(CONTEXT)..=at.saturating_add(CONTEXT);
    let context = lines.keys().flat_map(around).filter(|&number| text_of(number).is_some());
    let shown: BTreeSet<u32> = context.chain(lines.keys().copied()).collect();
    let padded = |mut cells: Vec<Cell>, number: Cell, code: Cell| {
        cells.resize(6, Cell::default());
        [cells, vec![number, code]].concat()
    };
    let mut rows = Vec::new();
    for &number in &shown {
        if !rows.is_empty() && !shown.contains(&(number - 1)) {
            rows.push(padded(vec![], cell("⋮", DIM), Cell::default()));
        }
        let code = expand_tabs(text_of(number).unwrap_or(&""));
        let mut cells = Vec::new();
        if let Some(line) = lines.get(&number) {
            let inlined = line.with_inlined.saturating_sub(line.work.instructions);
            cells.push(runs(line.runs));
            cells.extend(heat(kernel, line.work.instructions));
            cells.push(plain(line.work.spell_lanes()));
            cells.extend((inlined > 0).then(|| plain(count(inlined))));
        }
        let style = if cells.is_empty() { DIM } else { PLAIN };
        rows.push(padded(cells, cell(number.to_string(), DIM), cell(&code, style)));
        let indent = &code[..code.len() - code.trim_start().len()];
        for remark in remarks.get(&Place { file, line: number }).into_iter().flatten().take(6) {
            rows.push(padded(
                vec![],
                Cell::default(),
                cell(format!("{indent}↳ {remark}"), WARNING),
            ));
        }
    }
    rows
}

fn ir(page: &mut Page, kernel: &KernelFigures, body: &FunctionFigures) {
    let FunctionFigures { function, counts, .. } = body;
    let flow = Flow::new(function);
    let loops: BTreeMap<BlockId, _> =
        body.loops.iter().map(|found| (found.header, found)).collect();
    let mut accesses = BTreeMap::<_, Vec<_>>::new();
    counts
        .accesses
        .iter()
        .for_each(|one| accesses.entry((one.block, one.instruction)).or_default().push(one));
    let mut rows = Vec::new();
    let mut row = |mut cells: Vec<Cell>, at: String, code: Cell| {
        cells.resize(5, Cell::default());
        rows.push([cells, vec![cell(at, PLACE), code]].concat());
    };
    for (id, block) in function.blocks.entries() {
        let visits = counts.blocks[id];
        let mut cells = vec![runs(visits.into())];
        cells.extend(heat(kernel, body.instructions(id)));
        if counts.warps.has(id) && visits > 0 {
            let slots = u128::from(counts.warps[id]) * kernel.work.lanes();
            cells.push(plain(kernel.work.marked(percent(share(visits, slots)))));
        }
        row(cells, String::new(), cell(format!("{}:", block.label), BOLD));
        if let Some(found) = loops.get(&id).filter(|found| found.entries > 0) {
            let remark = format!("  ↳ loop, mean trips {}", mean(found.mean_trips()));
            row(vec![], String::new(), cell(remark, WARNING));
        }
        let mut previous = None;
        for (position, instruction) in (0..).zip(&block.instructions) {
            let place = instruction.location.map(|at| Place::of(&kernel.listing.locations[at]));
            let at = place.filter(|_| place != previous).map(|place| kernel.spell(place));
            let held = instruction.guard.map(|guard| cell(exact(counts.guards[guard]), WARNING));
            let code = format!("  {}", instruction.text.replace('\t', " "));
            let style = if visits == 0 { DIM } else { PLAIN };
            row(held.into_iter().collect(), at.unwrap_or_default(), cell(code, style));
            previous = place;
            for access in accesses.get(&(id, position)).into_iter().flatten() {
                let remark = AccessRow::new(kernel.listing, instruction, access, String::new())
                    .remark(kernel.work.is_estimate);
                row(vec![], String::new(), cell(format!("    ↳ {remark}"), WARNING));
            }
        }
        if let ways @ [_, _, ..] = flow.outgoing(id)
            && visits > 0
        {
            for &edge in ways {
                let (taken, to) = (counts.edges[edge], body.target(function.edges[edge].to));
                let way = format!("  ↳ {} to {to}", percent(share(taken, visits)));
                row(vec![cell(exact(taken), WARNING)], String::new(), cell(way, WARNING));
            }
        }
    }
    page.gap();
    let calls = counted(counts.calls, "call", "calls");
    page.line([cell(brief(&body.name), PLACE), cell(format!("  {calls}"), DIM)]);
    let columns = [&COUNTS[..], &[("line", Text), ("", Code)]].concat();
    page.table(0, &columns, rows);
}
