//! One kernel, in detail.

use std::cmp::Reverse;

use bbprof_analysis::names::brief;
use bbprof_analysis::{KernelFigures, Line, Place, frames};
use bbprof_counters::Unit;
use bbprof_text::page::Column::{self, Bar, Code, Extra, Number, Text};
use bbprof_text::page::{BOLD, Cell, DIM, PLACE, Page, bar, cell, plain};
use bbprof_text::units::{bytes, count, counted, decimal, dimensions, mean, percent, share, time};

use super::{Shown, hardware};

pub(super) fn kernel(page: &mut Page, kernel: &KernelFigures, shown: &Shown) {
    page.gap();
    page.line([cell(brief(&kernel.name), BOLD), cell(format!("  {}", kernel.kind()), DIM)]);
    for (label, text) in facts(kernel, shown.rows + 2) {
        page.paragraph(vec![cell(format!("  {label:<14}"), DIM)], &plain(text));
    }
    let is_full = shown.details > 1;
    functions(page, kernel, shown.rows, is_full);
    lines(page, kernel, shown.lines);
    hardware::accesses(page, kernel, shown.lines);
    if is_full || kernel.lines.is_empty() {
        blocks(page, kernel, shown.lines);
    }
    loops(page, kernel, shown.rows);
    branches(page, kernel, shown.rows, is_full);
}

/// The sums of `kernel` in words, each under a label. Lists of parts stop after `parts`.
pub(crate) fn facts(kernel: &KernelFigures, parts: usize) -> Vec<(&'static str, String)> {
    let KernelFigures { work, counts, .. } = kernel;
    let list = |items: Vec<String>| items.join(" · ");
    let mix = |mut all: Vec<(String, u128)>| {
        all.sort_by_key(|&(_, sum)| Reverse(sum));
        let part = |(name, sum)| format!("{name} {}", percent(share(sum, work.instructions)));
        list(all.into_iter().take(parts).map(part).collect())
    };
    let flops =
        |unit| list(work.precisions(unit).map(|(p, n)| format!("{} {p}", count(n))).collect());

    let mut launched = Vec::new();
    let mut instructions = vec![count(work.instructions)];
    if counts.shared.is_none() {
        launched.push(if counts.launches == 1 {
            "once".into()
        } else {
            format!("{} times", count(counts.launches))
        });
        launched.push(counted(counts.work_items, "work-item", "work-items"));
        let each = mean(share(work.instructions, counts.work_items));
        instructions.push(format!("{each} per work-item"));
    }
    match counts.sizes[..] {
        [] => {}
        [only] => {
            // A size of one dimension would repeat the number of work-items.
            let is_telling = counts.launches > 1 || only.global[1..] != [1, 1];
            let global = is_telling.then(|| dimensions(only.global));
            let groups = only.local.map(|local| format!("in groups of {}", dimensions(local)));
            let size: Vec<String> = global.into_iter().chain(groups).collect();
            launched.extend((!size.is_empty()).then(|| size.join(" ")));
        }
        ref several => launched.push(format!("{} sizes", several.len())),
    }
    launched.extend(kernel.original_ns.map(time));
    launched.extend(counts.time_ns.map(|ns| format!("{} with counters", time(ns))));
    instructions
        .extend(work.lane_utilisation().map(|_| format!("{} of lanes active", work.spell_lanes())));

    let mut facts = vec![
        ("launched", list(launched)),
        ("instructions", list(instructions)),
        ("classes", mix(work.classes.iter().map(|(class, &n)| (class.to_string(), n)).collect())),
        ("opcodes", mix(kernel.opcodes.iter().map(|(&opcode, &n)| (opcode.into(), n)).collect())),
        ("flops", flops(Unit::Arithmetic)),
        ("math calls", flops(Unit::Math)),
        ("tensor flops", flops(Unit::Tensor)),
    ];
    if let Some(lanes) = &kernel.lanes {
        let parts = [
            ("useful", &lanes.useful),
            ("redundant", &lanes.redundant),
            ("either", &lanes.unsplit),
        ];
        let is_split = lanes.useful.instructions < work.instructions;
        for (label, part) in parts.into_iter().filter(|(_, part)| is_split && part.instructions > 0)
        {
            let instructions = counted(part.instructions, "instruction", "instructions");
            facts.push((
                label,
                list(vec![instructions, counted(part.all_flops(), "flop", "flops")]),
            ));
        }
    }
    if let Some(region) = kernel.region {
        let [there, back] = [region.transfers.to_device, region.transfers.to_host].map(bytes);
        facts.push(("copied", format!("{there} to the device · {back} back")));
    }
    if work.unsized_products > 0 {
        facts.push((
            "tensor",
            counted(work.unsized_products, "unsized product", "unsized products"),
        ));
    }
    for (at, (space, traffic)) in work.traffic.iter().enumerate() {
        let way = |sum: u128, unknown: u128, verb: &str| match (sum, unknown) {
            (_, 0) => format!("{} {verb}", bytes(sum)),
            (0, _) => format!("{} {verb}", counted(unknown, "unsized piece", "unsized pieces")),
            _ => {
                format!("{} and {} unsized {verb}", bytes(sum), counted(unknown, "piece", "pieces"))
            }
        };
        let read = way(traffic.read, traffic.unsized_reads, "read");
        let written = way(traffic.written, traffic.unsized_writes, "written");
        facts.push((if at == 0 { "memory" } else { "" }, format!("{space}: {read}, {written}")));
    }
    let listed = |(label, parts): (&'static str, Vec<String>)| (label, list(parts));
    facts.extend(hardware::requests(kernel).into_iter().map(listed));
    let requested = super::intensity(work).map(|text| format!("{text} flops per global byte"));
    let distinct = kernel.distinct_intensity().filter(|&found| found > 0.0);
    let distinct =
        distinct.map(|found| format!("{} per distinct one", work.marked(decimal(found))));
    facts.push(("intensity", list(requested.into_iter().chain(distinct).collect())));
    let waits = [(work.barriers, "barrier", "barriers"), (work.atomics, "atomic", "atomics")];
    let waits = waits.into_iter().filter(|&(number, ..)| number > 0);
    facts.push(("sync", list(waits.map(|(n, one, many)| counted(n, one, many)).collect())));
    facts.extend(hardware::device(kernel).into_iter().map(listed));
    if let Some(build) = &kernel.module.build {
        let level = build.optimisation.as_ref().map(|level| format!(" at -O{level}"));
        facts.push(("built by", build.compiler.clone() + &level.unwrap_or_default()));
    } else if kernel.listing.unoptimised {
        facts.push(("built", "without optimisation".into()));
    }
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

/// A name, and the three cells that show `instructions` as a part of `kernel`.
fn heat(kernel: &KernelFigures, name: String, instructions: u128, rest: Vec<Cell>) -> Vec<Cell> {
    let part = share(instructions, kernel.work.instructions);
    let heat = [cell(name, PLACE), plain(count(instructions)), plain(percent(part)), bar(part, 10)];
    heat.into_iter().chain(rest).collect()
}

fn table(page: &mut Page, title: &str, rest: &[(&str, Column)], rows: Vec<Vec<Cell>>) {
    if !rows.is_empty() {
        let heat = [(title, Text), ("instructions", Number), ("", Number), ("", Bar)];
        page.gap();
        page.table(2, &[&heat, rest].concat(), rows);
    }
}

fn functions(page: &mut Page, kernel: &KernelFigures, limit: usize, is_full: bool) {
    let mut all: Vec<(String, u128, String)> = Vec::new();
    for body in &kernel.functions {
        all.push((body.name.clone(), body.work.instructions, count(body.counts.calls)));
    }
    if is_full {
        all.extend(kernel.inlined.iter().map(|(name, n)| (name.clone(), *n, "inlined".into())));
    }
    all.sort_by_key(|&(_, instructions, _)| Reverse(instructions));
    if kernel.has_callees() || all.len() > kernel.functions.len() {
        let row = |(name, instructions, calls): (String, _, String)| {
            heat(kernel, brief(&name), instructions, vec![plain(calls)])
        };
        table(
            page,
            "function",
            &[("calls", Number)],
            all.into_iter().take(limit).map(row).collect(),
        );
    }
}

fn lines(page: &mut Page, kernel: &KernelFigures, limit: usize) {
    let row = |(place, line): (Place, &Line)| {
        let source = kernel.module.sources.get(&place.file);
        let text = source.and_then(|text| text.lines().nth((place.line as usize).checked_sub(1)?));
        let call = line.inlined_at.iter().max_by_key(|&(_, instructions)| instructions);
        let outermost = frames(kernel.listing, call.map(|(&call, _)| call)).last();
        let rest = vec![
            plain(line.work.spell_lanes()),
            cell(outermost.map(|call| kernel.spell(Place::of(call))).unwrap_or_default(), PLACE),
            plain(text.unwrap_or_default().trim().replace('\t', " ")),
        ];
        heat(kernel, kernel.spell(place), line.work.instructions, rest)
    };
    let rows = kernel.hot_lines().into_iter().take(limit).map(row).collect();
    table(page, "line", &[("lanes", Extra), ("inlined at", Text), ("", Code)], rows);
}

fn blocks(page: &mut Page, kernel: &KernelFigures, limit: usize) {
    let rows = kernel.hot_blocks().into_iter().take(limit).map(|(body, block)| {
        let visits = plain(count(body.counts.blocks[block]));
        heat(kernel, kernel.site(body, block, None), body.instructions(block), vec![visits])
    });
    table(page, "block", &[("visits", Number)], rows.collect());
}

fn loops(page: &mut Page, kernel: &KernelFigures, limit: usize) {
    let rows = kernel.hot_loops().into_iter().take(limit).map(|(body, found)| {
        let rest = [mean(found.mean_trips()), count(found.entries), found.depth.to_string()];
        let site = kernel.site(body, found.header, found.location);
        heat(kernel, site, found.instructions, rest.map(plain).into())
    });
    let rest = [("mean trips", Number), ("entries", Extra), ("depth", Extra)];
    table(page, "loop", &rest, rows.collect());
}

/// On one screen there is shown only for the branches that idle lanes.
fn branches(page: &mut Page, kernel: &KernelFigures, limit: usize, is_full: bool) {
    let slots = kernel.work.lane_slots();
    let rows: Vec<_> = (kernel.hot_branches().into_iter().take(limit))
        .filter(|(_, branch)| is_full || share(branch.idle_lanes, slots) >= 0.01)
        .map(|(body, branch)| {
            let idle = (slots > 0).then(|| share(branch.idle_lanes, slots));
            vec![
                cell(kernel.site(body, branch.block, branch.location), PLACE),
                plain(count(branch.visits)),
                plain(percent(branch.bias())),
                plain(idle.map(|idle| kernel.work.marked(percent(idle))).unwrap_or_default()),
                bar(idle.unwrap_or(0.0), 10),
            ]
        })
        .collect();
    let columns =
        [("branch", Text), ("visits", Number), ("bias", Number), ("idle lanes", Number), ("", Bar)];
    page.gap();
    page.table(2, &columns, rows);
}
