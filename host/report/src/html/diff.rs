//! What the script of a comparison is given.

use std::collections::BTreeMap;

use bbprof_analysis::compare::{Differences, Gate, Metric, Pair, change, compare, spell};
use bbprof_counters::Profile;
use bbprof_text::escape::printable;
use serde::Serialize;

use super::figure::Figure;
use crate::diff::{rule, spell_number};
use crate::text::times::long_time;

#[derive(Serialize)]
pub(super) struct Model {
    commands: [String; 2],
    metric: String,
    /// What the gate demands, if there is one.
    rule: Option<String>,
    pub(super) passed: bool,
    faults: Vec<String>,
    notes: Vec<String>,
    kernels: Vec<PairView>,
}

#[derive(Serialize)]
struct PairView {
    /// No other has it, so addresses use it.
    name: String,
    /// What each side is, unless it is counted.
    lacks: [Option<&'static str>; 2],
    values: Change,
    time: Option<Change>,
    metrics: Vec<(String, Change)>,
    lines: Vec<LineView>,
}

#[derive(Serialize)]
struct Change {
    old: Figure,
    new: Figure,
    difference: Figure,
    share: Figure,
}

#[derive(Serialize)]
struct LineView {
    file: String,
    number: Figure,
    text: String,
    values: Change,
}

impl Change {
    fn new([old, new]: [u128; 2], spell: impl Fn(u128) -> String) -> Self {
        let difference = new as f64 - old as f64;
        let spelled = match new.cmp(&old) {
            std::cmp::Ordering::Equal => String::new(),
            order => {
                format!("{}{}", if order.is_gt() { '+' } else { '-' }, spell(old.abs_diff(new)))
            }
        };
        Self {
            old: Figure(old as f64, spell(old)),
            new: Figure(new as f64, spell(new)),
            difference: Figure(difference, spelled),
            share: Figure(difference / old.max(1) as f64, change(old, new)),
        }
    }

    fn of(pair: &Pair, metric: Metric, values: [u128; 2]) -> Self {
        let mark = if pair.is_estimate(metric) { "~" } else { "" };
        Self::new(values, |value| format!("{mark}{}", spell(metric, value)))
    }
}

impl Model {
    pub(super) fn new([old, new]: [&Profile; 2], gate: &Gate) -> Self {
        let Differences { metrics, pairs, notes, faults, .. } = compare(old, new, gate);
        let (metric, mut uses) = (metrics[0], BTreeMap::<&str, usize>::new());
        let mut kernels = Vec::new();
        for pair in &pairs {
            let number = *uses.entry(&pair.name).and_modify(|uses| *uses += 1).or_insert(1);
            let name =
                if number == 1 { pair.name.clone() } else { format!("{} №{number}", pair.name) };
            kernels.push(PairView::new(printable(&name), pair, metric));
        }
        let spelled = |all: &[String]| all.iter().map(|text| printable(text)).collect();
        Self {
            commands: [old, new].map(|profile| printable(&profile.command.join(" "))),
            metric: metric.to_string(),
            rule: gate.fail_above.map(|limit| rule(&metrics, limit)),
            passed: gate.fail_above.is_none() || faults.is_empty(),
            faults: spelled(&faults),
            notes: spelled(&notes),
            kernels,
        }
    }
}

impl PairView {
    fn new(name: String, pair: &Pair, metric: Metric) -> Self {
        let lacks = pair.sides.each_ref().map(|side| {
            (!side.is_counted()).then_some(if side.skipped.is_empty() {
                "absent"
            } else {
                "skipped"
            })
        });
        let is_whole = lacks == [None; 2];
        let changed =
            |metric: Metric| (metric.to_string(), Change::of(pair, metric, pair.values(metric)));
        let lines = if is_whole { pair.changed_lines(metric) } else { Vec::new() };
        let lines = lines.iter().map(|line| LineView {
            file: printable(line.file),
            number: Figure(
                line.numbers[1].or(line.numbers[0]).unwrap_or(0).into(),
                spell_number(line),
            ),
            text: printable(&line.text.replace('\t', " ")),
            values: Change::of(pair, metric, line.values(metric)),
        });
        Self {
            name,
            lacks,
            values: Change::of(pair, metric, pair.values(metric)),
            time: pair.times().map(|(both, with_counters)| {
                Change::new(both, |ns| long_time(ns) + if with_counters { "*" } else { "" })
            }),
            metrics: pair.changed_metrics().filter(|_| is_whole).map(changed).collect(),
            lines: lines.collect(),
        }
    }
}
