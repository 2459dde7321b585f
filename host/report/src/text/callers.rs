//! The tables of ranges, and of the user's lines that launched kernels.

use std::collections::BTreeMap;

use bbprof_analysis::names::{KernelNames, Variant, brief};
use bbprof_analysis::{Cost, KernelFigures, by_range, by_stack, spell_frame, total};
use bbprof_counters::{Profile, StackFrame};
use bbprof_text::page::Column::{Bar, Number, Text};
use bbprof_text::page::{BOLD, Cell, DIM, PLACE, Page, bar, cell, plain};
use bbprof_text::units::{count, percent, share, time};

use super::more;

/// The user's own lines that launched each kernel.
pub(super) struct Launchers<'a>(BTreeMap<Variant<'a>, BTreeMap<Option<&'a StackFrame>, Cost>>);

impl<'a> Launchers<'a> {
    pub(super) fn new(profile: &'a Profile, kernels: &[KernelFigures<'a>]) -> Self {
        let mut all = BTreeMap::<_, BTreeMap<_, Cost>>::new();
        for row in by_stack(profile, kernels) {
            let own = row.path.iter().rfind(|frame| !frame.is_library).or(row.path.last());
            all.entry(row.variant).or_default().entry(own).or_default().add(row.cost);
        }
        Self(all)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The costliest line of a kernel, and how many others it has.
    pub(super) fn of(&self, variant: Variant<'a>) -> String {
        let Some(lines) = self.0.get(&variant) else { return String::new() };
        let costliest =
            lines.iter().min_by_key(|(_, cost)| cost.rank()).and_then(|(frame, _)| *frame);
        let others = if lines.len() > 1 { format!(" +{}", lines.len() - 1) } else { String::new() };
        costliest.map_or(String::new(), |frame| spell_frame(frame) + &others)
    }

    /// A row for each line and kernel.
    pub(super) fn table(&self, page: &mut Page, profile: &'a Profile) {
        let (names, mut rows) = (KernelNames::new(profile), Vec::new());
        for (&variant, lines) in &self.0 {
            rows.extend(lines.iter().map(|(frame, &cost)| {
                let place =
                    frame.map_or(cell("(unknown)", DIM), |frame| cell(spell_frame(frame), PLACE));
                (vec![place, cell(brief(&names.of(variant)), BOLD)], cost)
            }));
        }
        table(page, profile, &["launched from", "kernel"], rows, usize::MAX, "launching lines");
    }
}

pub(super) fn ranges(page: &mut Page, profile: &Profile, kernels: &[KernelFigures], limit: usize) {
    let mut ranges = BTreeMap::<_, Cost>::new();
    for row in by_range(profile, kernels) {
        ranges.entry(row.path).or_default().add(row.cost);
    }
    let range = |path: &[String]| {
        if path.is_empty() { cell("(none)", DIM) } else { cell(path.join(" / "), BOLD) }
    };
    let ranges = Vec::from_iter(ranges.into_iter().map(|(path, cost)| (vec![range(path)], cost)));
    table(page, profile, &["range"], ranges, limit, "ranges");
}

fn table(
    page: &mut Page,
    profile: &Profile,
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
    let with_counters = profile.times.iter().any(|times| times.with_counters);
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
    let timed = if with_counters { "time*" } else { "time" };
    let figures =
        [("launches", Number), (timed, Number), ("", Number), ("", Bar), ("instructions", Number)];
    let columns = Vec::from_iter(titles.iter().map(|&title| (title, Text)).chain(figures));
    page.gap();
    page.table(0, &columns, rows.into_iter().take(limit).map(row).collect());
    more(page, all, limit, what);
    if with_counters {
        page.line([cell("* with counters", DIM)]);
    }
}
