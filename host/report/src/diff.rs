//! Shows how two profiles differ, by kernel, class and line.

use std::cmp::{Ordering, Reverse};

use bbprof_analysis::compare::{
    Differences, Gate, LinePair, Metric, Pair, Percent, change, compare, spell,
};
use bbprof_analysis::total;
use bbprof_counters::Profile;
use bbprof_text::page::Column::{Code, Number, Text};
use bbprof_text::page::{
    BAD, BOLD, Cell, DIM, GOOD, PLACE, Page, TextOptions, WARNING, cell, plain,
};
use bbprof_text::units::{counted, time};

/// The most changed lines that are shown of one kernel.
const LINES: usize = 8;

/// The most kernels that are shown although they did not change.
const UNCHANGED: usize = 10;

/// The most kernels whose times are shown.
const TIMED: usize = 10;

/// The outcome of [`diff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The differences and the verdict, for a terminal or as a page.
    pub text: String,
    /// False if there is a limit, and `new` grew past it or cannot be compared with `old`.
    pub passed: bool,
}

/// Compares `new` with `old`, which may come from another build of the kernels.
pub fn diff(old: &Profile, new: &Profile, gate: &Gate, options: &TextOptions) -> Comparison {
    let Differences { metrics, pairs, notes, faults, .. } = compare(old, new, gate);
    let mut page = Page::new(options);
    overview(&mut page, &pairs, metrics[0]);
    times(&mut page, &pairs);
    for pair in pairs.iter().filter(|pair| pair.sides.iter().all(|side| side.is_counted())) {
        detail(&mut page, pair, metrics[0]);
    }

    page.gap();
    for note in notes {
        page.paragraph(vec![cell("note: ", WARNING)], &plain(note));
    }
    let label = match gate.fail_above {
        Some(_) => cell("fail: ", BAD),
        None => cell("warning: ", WARNING),
    };
    faults.iter().for_each(|fault| page.paragraph(vec![label.clone()], &plain(fault)));
    if let Some(limit) = gate.fail_above {
        let verdict = if faults.is_empty() {
            cell("Passed", GOOD.bold())
        } else {
            cell("Failed", BAD.bold())
        };
        page.paragraph(vec![verdict, plain(": ")], &plain(rule(&metrics, limit)));
    }
    Comparison { text: page.finish(), passed: gate.fail_above.is_none() || faults.is_empty() }
}

pub(crate) fn rule(metrics: &[Metric], limit: Percent) -> String {
    let names: Vec<String> = metrics.iter().map(Metric::to_string).collect();
    format!("{} may grow by at most {limit}", names.join(" and "))
}

/// The number of `line`, and what became of it.
pub(crate) fn spell_number(line: &LinePair) -> String {
    match line.numbers {
        [Some(old), Some(new)] if old != new => format!("{new} (was {old})"),
        [Some(old), None] => format!("{old} (deleted)"),
        [_, new] => new.unwrap_or_default().to_string(),
    }
}

/// `name`, both values, their difference, and that as a share.
fn row(name: Cell, metric: Metric, is_estimate: bool, [old, new]: [u128; 2]) -> Vec<Cell> {
    let mark = if is_estimate { "~" } else { "" };
    spelled_row(name, |value| format!("{mark}{}", spell(metric, value)), [old, new])
}

fn spelled_row(name: Cell, spell: impl Fn(u128) -> String, [old, new]: [u128; 2]) -> Vec<Cell> {
    let difference = spell(old.abs_diff(new));
    let (difference, style) = match new.cmp(&old) {
        Ordering::Greater => (format!("+{difference}"), BAD),
        Ordering::Less => (format!("-{difference}"), GOOD),
        Ordering::Equal => (String::new(), DIM),
    };
    let [before, after] = [old, new].map(|value| plain(spell(value)));
    vec![name, before, after, cell(difference, style), cell(change(old, new), style)]
}

fn table(page: &mut Page, indent: usize, title: &str, rows: Vec<Vec<Cell>>) {
    let columns = [
        (title, Text),
        ("old", Number),
        ("new", Number),
        ("change", Number),
        ("", Number),
        ("", Code),
    ];
    page.table(indent, &columns, rows);
}

fn overview(page: &mut Page, pairs: &[Pair], metric: Metric) {
    let is_same = |pair: &Pair| {
        let [old, new] = pair.values(metric);
        old == new && pair.sides.iter().all(|side| side.is_counted())
    };
    let mut shown: Vec<&Pair> =
        pairs.iter().filter(|pair| pair.sides.iter().any(|side| side.is_counted())).collect();
    let (kernels, mut same) = (shown.len(), 0);
    shown.retain(|pair| {
        same += usize::from(is_same(pair));
        !is_same(pair) || same <= UNCHANGED
    });
    let mut rows = Vec::new();
    for pair in shown {
        let mut cells =
            row(cell(&pair.name, BOLD), metric, pair.is_estimate(metric), pair.values(metric));
        for (at, side) in pair.sides.iter().enumerate().filter(|(_, side)| !side.is_counted()) {
            cells[1 + at] =
                cell(if side.skipped.is_empty() { "absent" } else { "skipped" }, WARNING);
            cells.truncate(3);
        }
        rows.push(cells);
    }
    rows.extend(
        (same > UNCHANGED).then(|| vec![cell(format!("… {} more", same - UNCHANGED), DIM)]),
    );
    if kernels > 1 {
        let all = [0, 1].map(|at| total(pairs.iter().map(|pair| pair.values(metric)[at])));
        rows.push(row(
            cell("all kernels", DIM),
            metric,
            pairs.iter().any(|pair| pair.is_estimate(metric)),
            all,
        ));
    }
    table(page, 0, &metric.to_string(), rows);
}

fn times(page: &mut Page, pairs: &[Pair]) {
    let timed = pairs.iter().filter_map(|pair| {
        let (both, with_counters) = pair.times()?;
        Some((&pair.name, with_counters, both))
    });
    let mut timed = Vec::from_iter(timed);
    timed.sort_by_key(|&(_, _, [old, new])| Reverse(old.abs_diff(new)));
    let more = timed.split_off(timed.len().min(TIMED)).len();
    if timed.is_empty() {
        return;
    }
    let row = |&(name, is_counted, both): &(&String, bool, _)| {
        let name = cell(format!("{name}{}", if is_counted { "*" } else { "" }), BOLD);
        spelled_row(name, |ns| time(ns.try_into().unwrap_or(u64::MAX)), both)
    };
    let rest = (more > 0).then(|| vec![cell(format!("… {more} more"), DIM)]);
    page.gap();
    table(page, 0, "time", timed.iter().map(row).chain(rest).collect());
    if timed.iter().any(|&(_, is_counted, _)| is_counted) {
        page.line([cell("* measured with counters", DIM)]);
    }
}

fn detail(page: &mut Page, pair: &Pair, metric: Metric) {
    let changed = |metric: Metric| {
        row(plain(metric.to_string()), metric, pair.is_estimate(metric), pair.values(metric))
    };
    let mut rows: Vec<_> = pair.changed_metrics().map(changed).collect();
    if rows.is_empty() {
        return;
    }

    let lines = pair.changed_lines(metric);
    rows.extend((!lines.is_empty()).then(|| vec![cell(format!("{metric} by line"), DIM)]));
    for line in lines.iter().take(LINES) {
        let mut cells = row(
            cell(format!("{}:{}", line.file, spell_number(line)), PLACE),
            metric,
            pair.is_estimate(metric),
            line.values(metric),
        );
        cells.push(plain(line.text.replace('\t', " ")));
        rows.push(cells);
    }
    if let more @ 1.. = lines.len().saturating_sub(LINES) {
        rows.push(vec![cell(
            format!("… {}", counted(more as u64, "more line", "more lines")),
            DIM,
        )]);
    }
    page.gap();
    page.line([cell(&pair.name, BOLD)]);
    table(page, 2, "", rows);
}
