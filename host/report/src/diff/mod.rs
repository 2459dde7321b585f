//! Compares two profiles by kernel, class and line.

mod gate;
mod metric;
mod pairs;

use std::cmp::{Ordering, Reverse};

use bbprof_counters::Profile;

pub use metric::{Metric, Percent};

use crate::TextOptions;
use crate::analysis::{Work, total};
use crate::text::page::Column::{Code, Number, Text};
use crate::text::page::{BAD, BOLD, Cell, DIM, GOOD, PLACE, Page, WARNING, cell, plain};
use crate::units::{counted, decimal, share};
use pairs::Pair;

/// The most changed lines that are shown of one kernel.
const LINES: usize = 8;

/// The most kernels that are shown although they did not change.
const UNCHANGED: usize = 10;

/// What to compare, and how much growth to accept.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    /// The metrics, of which the first is shown by kernel and line. None means instructions.
    pub metrics: Vec<Metric>,
    /// How much each may grow, in each kernel and overall. Without a limit nothing fails.
    pub fail_above: Option<Percent>,
}

/// The outcome of [`diff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The differences and the verdict, for a terminal.
    pub text: String,
    /// False if there is a limit, and `new` grew past it or cannot be compared with `old`.
    pub passed: bool,
}

/// Compares `new` with `old`, which may come from another build of the kernels.
pub fn diff(old: &Profile, new: &Profile, gate: &Gate, options: &TextOptions) -> Comparison {
    let metrics = if gate.metrics.is_empty() { &[Metric::default()][..] } else { &gate.metrics };
    let mut pairs = pairs::kernels([old, new]);
    pairs.sort_by_key(|pair| {
        let [old, new] = values(metrics[0], pair);
        Reverse((old.abs_diff(new), new))
    });
    let mut page = Page::new(options);
    overview(&mut page, &pairs, metrics[0]);
    for pair in pairs.iter().filter(|pair| pair.sides.iter().all(|side| side.is_counted())) {
        detail(&mut page, pair, metrics[0]);
    }

    page.gap();
    for note in gate::notes(&pairs) {
        page.paragraph(vec![cell("note: ", WARNING)], &plain(note));
    }
    let mut faults = gate::obstacles([old, new], &pairs, metrics);
    let mut label = cell("warning: ", WARNING);
    if let Some(limit) = gate.fail_above {
        label = cell("fail: ", BAD);
        faults.extend(metrics.iter().flat_map(|&metric| gate::growth(&pairs, metric, limit)));
    }
    faults.iter().for_each(|fault| page.paragraph(vec![label.clone()], &plain(fault)));
    if let Some(limit) = gate.fail_above {
        let names: Vec<String> = metrics.iter().map(Metric::to_string).collect();
        let verdict = if faults.is_empty() {
            cell("Passed", GOOD.bold())
        } else {
            cell("Failed", BAD.bold())
        };
        let rule = format!("{} may grow by at most {limit}", names.join(" and "));
        page.paragraph(vec![verdict, plain(": ")], &plain(rule));
    }
    Comparison { text: page.finish(), passed: gate.fail_above.is_none() || faults.is_empty() }
}

fn values(metric: Metric, pair: &Pair) -> [u128; 2] {
    pair.sides.each_ref().map(|side| metric.of(&side.work))
}

fn change(old: u128, new: u128) -> String {
    let sign = if new > old { '+' } else { '-' };
    match share(old.abs_diff(new), old) * 100.0 {
        0.0 => "same".into(),
        _ if old == 0 => "new".into(),
        ..0.001 => format!("{sign}<0.001%"),
        percent => format!("{sign}{}%", decimal(percent)),
    }
}

/// `name`, both values, their difference, and that as a share.
fn row(name: Cell, metric: Metric, [old, new]: [u128; 2]) -> Vec<Cell> {
    let difference = metric.spell(old.abs_diff(new));
    let (difference, style) = match new.cmp(&old) {
        Ordering::Greater => (format!("+{difference}"), BAD),
        Ordering::Less => (format!("-{difference}"), GOOD),
        Ordering::Equal => (String::new(), DIM),
    };
    let [before, after] = [old, new].map(|value| plain(metric.spell(value)));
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
        let [old, new] = values(metric, pair);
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
        let mut cells = row(cell(&pair.name, BOLD), metric, values(metric, pair));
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
        let all = [0, 1].map(|at| total(pairs.iter().map(|pair| values(metric, pair)[at])));
        rows.push(row(cell("all kernels", DIM), metric, all));
    }
    table(page, 0, &metric.to_string(), rows);
}

fn detail(page: &mut Page, pair: &Pair, metric: Metric) {
    let differs = |[old, new]: [u128; 2]| old != new;
    let measured = |metric: &Metric| pair.sides.iter().all(|side| metric.is_measured(&side.work));
    let changed = |metrics: Vec<Metric>| -> Vec<Vec<Cell>> {
        let changed = metrics.into_iter().filter(|m| measured(m) && differs(values(*m, pair)));
        changed.map(|metric| row(plain(metric.to_string()), metric, values(metric, pair))).collect()
    };
    let mut rows = changed(Metric::sums().chain(Metric::classes()).collect());
    if rows.is_empty() {
        return;
    }

    let of = |work: &[Work; 2]| work.each_ref().map(|work| metric.of(work));
    let mut lines = pairs::lines(pair);
    lines.retain(|line| differs(of(&line.work)));
    lines.sort_by_key(|line| Reverse(of(&line.work)[0].abs_diff(of(&line.work)[1])));
    rows.extend((!lines.is_empty()).then(|| vec![cell(format!("{metric} by line"), DIM)]));
    for line in lines.iter().take(LINES) {
        let place = match line.numbers {
            [Some(old), Some(new)] if old != new => format!("{new} (was {old})"),
            [Some(old), None] => format!("{old} (deleted)"),
            [_, new] => new.unwrap_or_default().to_string(),
        };
        let mut cells = row(cell(format!("{}:{place}", line.file), PLACE), metric, of(&line.work));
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
