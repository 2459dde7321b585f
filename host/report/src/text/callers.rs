//! The tables of ranges, and of the user's lines that launched kernels.

use std::collections::BTreeMap;

use bbprof_analysis::names::{brief, demangle};
use bbprof_analysis::{Cost, KernelFigures, by_range, by_stack, spell_frame, total};
use bbprof_counters::Profile;
use bbprof_text::page::Column::{Bar, Number, Text};
use bbprof_text::page::{BOLD, Cell, DIM, PLACE, Page, bar, cell, plain};
use bbprof_text::units::{count, percent, share, time};

use super::more;

pub(super) fn tables(page: &mut Page, profile: &Profile, kernels: &[KernelFigures], limit: usize) {
    let (mut ranges, mut lines) = (BTreeMap::<_, Cost>::new(), BTreeMap::<_, Cost>::new());
    for row in by_range(profile, kernels) {
        ranges.entry(row.path).or_default().add(row.cost);
    }
    for row in by_stack(profile, kernels) {
        let own = row.path.iter().rfind(|frame| !frame.is_library).or(row.path.last());
        lines.entry((own, row.symbol)).or_default().add(row.cost);
    }
    let range = |path: &[String]| {
        if path.is_empty() { cell("(none)", DIM) } else { cell(path.join(" / "), BOLD) }
    };
    let ranges = Vec::from_iter(ranges.into_iter().map(|(path, cost)| (vec![range(path)], cost)));
    let lines = Vec::from_iter(lines.into_iter().map(|((frame, symbol), cost)| {
        let place = frame.map_or(cell("(unknown)", DIM), |frame| cell(spell_frame(frame), PLACE));
        (vec![place, cell(brief(&demangle(symbol)), BOLD)], cost)
    }));
    table(page, &["range"], ranges, limit, "ranges");
    table(page, &["launched from", "kernel"], lines, limit, "launching lines");
}

fn table(
    page: &mut Page,
    titles: &[&str],
    mut rows: Vec<(Vec<Cell>, Cost)>,
    limit: usize,
    what: &str,
) {
    if rows.is_empty() {
        return;
    }
    rows.sort_by_key(|(_, cost)| cost.rank());
    let (all, whole) = (rows.len(), total(rows.iter().filter_map(|(_, cost)| cost.time_ns)));
    let is_counted = rows.iter().any(|(_, cost)| cost.instructions.is_some());
    let row = |(mut cells, cost): (Vec<Cell>, Cost)| {
        let part = cost.time_ns.map(|ns| share(ns, whole));
        cells.extend([
            plain(count(cost.launches)),
            plain(
                cost.time_ns.map(|ns| time(ns.try_into().unwrap_or(u64::MAX))).unwrap_or_default(),
            ),
            plain(part.map(percent).unwrap_or_default()),
            part.map(|part| bar(part, 10)).unwrap_or_default(),
            plain(cost.instructions.map(count).unwrap_or_default()),
        ]);
        cells
    };
    let timed = if is_counted { "time*" } else { "time" };
    let figures =
        [("launches", Number), (timed, Number), ("", Number), ("", Bar), ("instructions", Number)];
    let columns = Vec::from_iter(titles.iter().map(|&title| (title, Text)).chain(figures));
    page.gap();
    page.table(0, &columns, rows.into_iter().take(limit).map(row).collect());
    more(page, all, limit, what);
    if is_counted {
        page.line([cell("* of counted kernels, measured with counters", DIM)]);
    }
}
