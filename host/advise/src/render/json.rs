//! Advice for programs. Its own types fix the field names.

use std::collections::BTreeMap;

use bbprof_counters::{MeasuredRegion, Side, Standard};
use bbprof_text::escape::inert_json;
use serde::Serialize;

use super::text::{formula, unit};
use crate::advice::{Advice, Decision, Fitted, name};
use crate::directive::{if_clause, metadirective};
use crate::growth::Growth;
use crate::model::{Cost, Model};
use crate::verdict::{Judgement, Verdict};

#[derive(Serialize)]
struct Report<'a> {
    format: u32,
    command: &'a [String],
    devices: &'a [String],
    device_start_ns: u64,
    decisions: Vec<DecisionEntry<'a>>,
}

#[derive(Serialize)]
struct DecisionEntry<'a> {
    #[serde(flatten)]
    choice: Choice<'a>,
    /// For OpenMP.
    fallback: Option<Choice<'a>>,
    repays_start_from: Option<u64>,
    uses_resident_data: bool,
    regions: Vec<RegionEntry<'a>>,
    errors: BTreeMap<&'static str, f64>,
    points: Vec<PointEntry>,
}

#[derive(Serialize)]
struct Choice<'a> {
    verdict: &'static str,
    is_confident: bool,
    reason: String,
    /// Who wins at the smallest measured size, and each size at which that changes.
    starts_on_device: Option<bool>,
    crossings: &'a [u64],
    extrapolated_crossing: Option<u64>,
    condition: Option<String>,
}

#[derive(Serialize)]
struct RegionEntry<'a> {
    name: String,
    symbol: &'a str,
    standard: Standard,
    file: Option<&'a str>,
    line: Option<u32>,
    metadirective: Option<String>,
    if_clause: Option<String>,
    counts: BTreeMap<&'static str, Formula>,
    times_ns: BTreeMap<&'static str, Formula>,
}

#[derive(Serialize)]
struct Formula {
    text: String,
    terms: BTreeMap<String, f64>,
    error: f64,
}

#[derive(Serialize)]
struct PointEntry {
    size: u64,
    #[serde(flatten)]
    times: BTreeMap<String, u64>,
}

pub(crate) fn render(advice: &Advice) -> String {
    let report = Report {
        format: 1,
        command: &advice.measurement.command,
        devices: &advice.measurement.devices,
        device_start_ns: advice.start_ns as u64,
        decisions: advice.decisions.iter().map(|one| decision(advice, one)).collect(),
    };
    inert_json(&serde_json::to_string_pretty(&report).unwrap_or_default())
}

fn key(side: Side, hosts: usize) -> &'static str {
    match side {
        Side::Fallback if hosts > 1 => "fallback",
        _ => super::text::label(side, hosts),
    }
}

/// Six digits are more than any clock gives, and the same on every machine.
fn tidy(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

fn choice(verdict: &Verdict, reason: String, condition: Option<String>) -> Choice<'_> {
    let (name, starts_on_device, crossings, extrapolated_crossing) = match verdict {
        Verdict::Always => ("always", Some(true), &[][..], None),
        Verdict::Never => ("never", Some(false), &[][..], None),
        Verdict::Crosses { starts_on_device, sizes } => {
            ("crosses", Some(*starts_on_device), &sizes[..], None)
        }
        Verdict::Outside { device_wins, estimate } => {
            ("outside", Some(*device_wins), &[][..], *estimate)
        }
        Verdict::Unsure => ("unsure", None, &[][..], None),
    };
    Choice {
        verdict: name,
        is_confident: verdict.is_confident(),
        reason,
        starts_on_device,
        crossings,
        extrapolated_crossing,
        condition,
    }
}

fn decision<'a>(advice: &Advice, decision: &'a Decision) -> DecisionEntry<'a> {
    let fitted = decision.fitted.as_ref().ok();
    let mut choices = fitted.iter().flat_map(|fitted| &fitted.hosts).map(|(host, judgement)| {
        let Judgement { verdict, reason } = judgement;
        choice(
            verdict,
            reason.clone(),
            decision.condition(host.side, advice.variable, decision.regions[0]),
        )
    });
    let why = decision.fitted.as_ref().err().map(ToString::to_string).unwrap_or_default();
    let region = |(at, region): (usize, &&'a MeasuredRegion)| {
        let condition = |side| decision.condition(side, advice.variable, region);
        let model = fitted.map(|fitted| &fitted.models.each[at]);
        RegionEntry {
            name: name(region),
            symbol: &region.name,
            standard: region.standard,
            file: region.source.as_ref().map(|source| source.file.as_str()),
            line: region.source.as_ref().map(|source| source.line),
            metadirective: condition(Side::Threads).map(|when| metadirective(region, &when)),
            if_clause: condition(Side::Fallback).map(|when| if_clause(region.standard, &when)),
            counts: model.map(counts).unwrap_or_default(),
            times_ns: model.map(times).unwrap_or_default(),
        }
    };
    DecisionEntry {
        choice: choices.next().unwrap_or_else(|| choice(&Verdict::Unsure, why, None)),
        fallback: choices.next(),
        repays_start_from: fitted.and_then(|fitted| fitted.repays(advice.start_ns)),
        uses_resident_data: decision.uses_resident_data(),
        regions: decision.regions.iter().enumerate().map(region).collect(),
        errors: (fitted.iter())
            .flat_map(|fitted| {
                fitted.curves().map(|c| (key(c.side, fitted.hosts.len()), tidy(c.error)))
            })
            .collect(),
        points: fitted.map(points).unwrap_or_default(),
    }
}

fn counts(model: &Model) -> BTreeMap<&'static str, Formula> {
    let formula = |growth: &Growth| Formula {
        text: growth.to_string(),
        terms: growth
            .terms()
            .map(|(term, factor)| (if term.is_empty() { "1" } else { term }.into(), tidy(factor)))
            .collect(),
        error: tidy(growth.error()),
    };
    let counts = &model.counts;
    BTreeMap::from([
        ("launches", formula(&counts.launches)),
        ("instructions", formula(&counts.instructions)),
        ("flops", formula(&counts.flops)),
        ("to_device", formula(&counts.to_device)),
        ("to_host", formula(&counts.to_host)),
    ])
}

fn times(model: &Model) -> BTreeMap<&'static str, Formula> {
    let entry = |cost: &Cost| Formula {
        text: formula(model, cost),
        terms: cost.terms.iter().map(|&(per, ns)| (unit(model, per), tidy(ns))).collect(),
        error: tidy(cost.error),
    };
    let hosts = model.hosts.iter().map(|(&side, cost)| (key(side, model.hosts.len()), entry(cost)));
    hosts.chain([("kernel", entry(&model.kernel)), ("transfer", entry(&model.transfer))]).collect()
}

fn points(fitted: &Fitted) -> Vec<PointEntry> {
    let point = |(at, &n): (usize, &f64)| {
        let kernel = fitted.models.sum(|model| model.points[at].times[&Side::Device].kernel);
        let sides =
            fitted.curves().map(|curve| (key(curve.side, fitted.hosts.len()), curve.measured[at]));
        let times =
            sides.chain([("kernel", kernel)]).map(|(key, ns)| (format!("{key}_ns"), ns as u64));
        PointEntry { size: n as u64, times: times.collect() }
    };
    fitted.models.sizes.iter().enumerate().map(point).collect()
}
