//! What a kernel makes of its device, in words: its requests, its resources and its roofline.

use bbprof_analysis::{AccessRow, KernelFigures, piece_name};
use bbprof_text::page::Column::{Extra, Number, Text};
use bbprof_text::page::{PLACE, PLAIN, Page, WARNING, cell, plain};
use bbprof_text::units::{bytes, count, counted, decimal, mean, percent, share};

/// Parts of facts, each under a label.
type Facts = Vec<(&'static str, Vec<String>)>;

pub(super) fn requests(kernel: &KernelFigures) -> Facts {
    let (work, mut facts) = (&kernel.work, Facts::new());
    for (at, (&space, requests)) in work.requests.iter().enumerate() {
        let [all, pieces] = [requests.count, requests.pieces].map(|sum| work.marked(count(sum)));
        let ratio = match requests.pieces > requests.ideal {
            true => format!(
                "{} times the ideal",
                work.marked(decimal(share(requests.pieces, requests.ideal)))
            ),
            false => "which is ideal".into(),
        };
        facts.push((
            if at == 0 { "requests" } else { "" },
            vec![format!("{space}: {all}, with {pieces} {}, {ratio}", piece_name(space))],
        ));
    }
    if let Some(footprint) = kernel.footprint() {
        let at_least = if kernel.unrecorded.is_empty() { "" } else { "≥ " };
        let each = work.marked(bytes(footprint / kernel.counts.launches.max(1)));
        let reuse = kernel
            .reuse()
            .map(|reuse| format!("each byte is requested {} times", work.marked(decimal(reuse))));
        facts.push((
            "footprint",
            [format!("{at_least}{each} a launch")].into_iter().chain(reuse).collect(),
        ));
    }
    facts
}

pub(super) fn device(kernel: &KernelFigures) -> Facts {
    let mut facts = Facts::new();
    if let Some(resources) = kernel.resources {
        let private = match (kernel.spill_bytes(), resources.private_bytes) {
            (Some(0), _) => Some("no spills".into()),
            (Some(spilled), _) => Some(format!("{} spilled", bytes(spilled))),
            (None, own) => (own > 0).then(|| format!("{} of private memory", bytes(own))),
        };
        let registers =
            resources.registers.map(|registers| counted(registers, "register", "registers"));
        let local = (resources.local_bytes > 0)
            .then(|| format!("{} of local memory", bytes(resources.local_bytes)));
        facts.push(("resources", [registers, private, local].into_iter().flatten().collect()));
    }
    if let Some(occupancy) = kernel.occupancy() {
        let limit = occupancy
            .limit
            .map_or(String::new(), |limit| format!(", limited by {}", limit.words()));
        facts.push((
            "occupancy",
            vec![percent(occupancy.share) + &limit, format!("{} waves", decimal(occupancy.waves))],
        ));
    }
    if let Some(roofline) = kernel.roofline() {
        facts.extend([("roofline", roofline.rates(&kernel.work)), ("", vec![roofline.verdict()])]);
    }
    facts
}

/// The accesses that waste most.
pub(super) fn accesses(page: &mut Page, kernel: &KernelFigures, limit: usize) {
    let marked = |figure| kernel.work.marked(figure);
    let row = |row: &AccessRow| {
        let style = if row.is_wasteful() { WARNING } else { PLAIN };
        vec![
            cell(&row.site, PLACE),
            plain(row.kind()),
            plain(marked(count(row.requests.count))),
            cell(marked(mean(row.each(row.requests.pieces))), style),
            plain(marked(mean(row.each(row.requests.ideal)))),
            plain(row.spell_pattern()),
        ]
    };
    let pieces =
        Vec::from_iter(kernel.work.requests.keys().map(|&space| piece_name(space))).join(" / ");
    let columns = [
        ("access", Text),
        ("", Text),
        ("requests", Extra),
        (&*pieces, Number),
        ("ideal", Number),
        ("pattern", Text),
    ];
    if !kernel.accesses.is_empty() {
        page.gap();
        page.table(2, &columns, kernel.accesses.iter().take(limit).map(row).collect());
    }
}
