//! What makes a kernel slow, with the evidence and the usual cure. Each kind is one file, listed in
//! `RULES`, and every renderer shows whatever is listed.

mod bank_conflict;
mod contended_atomic;
mod cycles;
mod double_precision;
mod idle_lanes;
mod low_occupancy;
mod private_memory;
mod redundant_lanes;
mod small_grid;
mod spills;
mod uncoalesced;

use std::collections::BTreeMap;

use bbprof_counters::Space;
use bbprof_text::units::share;

use crate::credit::is_runtime;
use crate::kernel::{FunctionFigures, KernelFigures};
use crate::lines::own_places;
use crate::memory::AccessRow;
use crate::names::{brief, clipped};
use crate::occupancy::groups_of;
use crate::work::Work;

/// Gives the findings of one kind.
type Rule = fn(&KernelFigures) -> Vec<Found>;

/// Of findings with equal weight, the earlier comes first.
const RULES: &[(FindingKind, Rule)] = &[
    (FindingKind("redundant-lanes"), redundant_lanes::find),
    (FindingKind("uncoalesced"), uncoalesced::find),
    (FindingKind("bank-conflict"), bank_conflict::find),
    (FindingKind("contended-atomic"), contended_atomic::find),
    (FindingKind("idle-lanes"), idle_lanes::find),
    (FindingKind("double-precision"), double_precision::find),
    (FindingKind("spills"), spills::find),
    (FindingKind("private-memory"), private_memory::find),
    (FindingKind("small-grid"), small_grid::find),
    (FindingKind("low-occupancy"), low_occupancy::find),
];

/// What would save less than this share of a kernel's time is not worth a reader's.
const LEAST_WEIGHT: f64 = 0.15;
/// A kernel this close to its bound has nothing to gain from them.
const TUNED: f64 = 0.8;

/// A fixed word for what is wrong, such as `uncoalesced`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FindingKind(pub &'static str);

/// One reason that a kernel is slow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Which.
    pub kind: FindingKind,
    /// A line, or a block where there are no lines.
    pub at: Option<String>,
    /// Its evidence, and the usual cure.
    pub message: String,
    /// The share of the kernel's time that a cure may save, by a rough model.
    pub weight: f64,
}

/// A finding before it has its kind.
struct Found {
    at: Option<String>,
    evidence: String,
    cure: &'static str,
    weight: f64,
}

/// The findings of `kernel`, weightiest first.
pub fn findings(kernel: &KernelFigures) -> Vec<Finding> {
    if is_runtime(kernel.counts) {
        return Vec::new();
    }
    let is_tuned = kernel
        .roofline()
        .and_then(|roofline| roofline.reached())
        .is_some_and(|part| (TUNED..1.1).contains(&part));
    let mut all = Vec::new();
    for &(kind, rule) in RULES {
        // Flops that are not needed bring a kernel near to the peak too.
        let is_waste = matches!(kind.0, "double-precision" | "redundant-lanes");
        let own = rule(kernel)
            .into_iter()
            .filter(|found| found.weight >= LEAST_WEIGHT && (is_waste || !is_tuned));
        all.extend(own.map(|Found { at, evidence, cure, weight }| Finding {
            kind,
            at,
            message: format!("{evidence}. {cure}"),
            weight,
        }));
    }
    all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    all
}

/// What each of `kernels` costs: its time if all have one, and otherwise its instructions.
fn costs(kernels: &[KernelFigures]) -> Vec<u128> {
    let time = |kernel: &KernelFigures| kernel.original_ns.or(kernel.counts.time_ns);
    let are_timed =
        kernels.iter().all(|kernel| time(kernel).is_some() || kernel.counts.shared.is_some());
    let cost = |kernel| {
        if are_timed { time(kernel).unwrap_or(0).into() } else { kernel.work.instructions }
    };
    kernels.iter().map(cost).collect()
}

/// The findings of all `kernels`, each with its kernel's position. What may save most comes first.
pub fn ranked_findings(kernels: &[KernelFigures]) -> Vec<(usize, Finding)> {
    let (costs, mut all) = (costs(kernels), Vec::new());
    for (at, kernel) in kernels.iter().enumerate() {
        all.extend(findings(kernel).into_iter().map(|found| (at, found)));
    }
    let gain = |(at, found): &(usize, Finding)| found.weight * costs[*at] as f64;
    all.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    all
}

/// What to measure next, if nothing explains the time of the costliest of `kernels`.
pub fn suggestion(kernels: &[KernelFigures]) -> Option<String> {
    let (kernel, _) = kernels.iter().zip(costs(kernels)).max_by_key(|&(_, cost)| cost)?;
    let name = clipped(&brief(&kernel.name), 40);
    Some(format!("Nothing here explains the time of {name}. {}.", next_step(kernel)?))
}

/// What to measure next, if nothing explains the time of `kernel`.
fn next_step(kernel: &KernelFigures) -> Option<&'static str> {
    /// A kernel that took less in all is not slow.
    const SLOW_NS: u64 = 100_000;
    let is_slow = kernel.original_ns.or(kernel.counts.time_ns).is_some_and(|ns| ns >= SLOW_NS);
    let is_explained = || {
        kernel.roofline().is_some_and(|own| own.reached().is_some()) || !findings(kernel).is_empty()
    };
    let has_accesses = [Space::Global, Space::Local, Space::Generic]
        .iter()
        .any(|space| kernel.work.traffic.contains_key(space));
    match kernel.counts.traced {
        _ if !is_slow || is_explained() => None,
        None if has_accesses => {
            Some("`--detail memory` would show uncoalesced accesses, bank conflicts and idle lanes")
        }
        _ if kernel.original_ns.is_none() => {
            Some("`--time-pass` would show how near it is to the device's peaks")
        }
        _ => None,
    }
}

/// Whether a group takes longer than it takes to start a launch.
fn is_long(kernel: &KernelFigures) -> bool {
    /// The instructions that it then has in all, or for each work-item.
    const LONG_GROUP: f64 = 1e6;
    const LONG_ITEM: f64 = 2000.0;
    let items = kernel.size.and_then(groups_of).map_or(1, |[_, items]| items);
    let each = share(kernel.work.instructions, kernel.counts.work_items);
    each >= LONG_ITEM || each * items as f64 >= LONG_GROUP
}

/// The line with most of `measure`.
fn worst_line(kernel: &KernelFigures, measure: impl Fn(&Work) -> u128) -> Option<String> {
    let lines = kernel.lines.iter().rev().map(|(place, line)| (measure(&line.work), place));
    let worst = lines.filter(|&(amount, _)| amount > 0).max_by_key(|&(amount, _)| amount);
    worst.map(|(_, &place)| kernel.spell(place))
}

/// The first line of the kernel's own code, for what concerns all of it.
fn first_line(kernel: &KernelFigures) -> Option<String> {
    let is_own = |body: &&FunctionFigures| body.function.name.starts_with(&kernel.counts.name);
    let places = kernel
        .functions
        .iter()
        .filter(is_own)
        .flat_map(|body| own_places(kernel.listing, body.counts.function).take(1));
    places.min_by_key(|place| place.line).map(|place| kernel.spell(place))
}

/// For each site, the costliest of its accesses that have a `cost`, with the sum of those in cycles.
fn by_site<'k>(
    kernel: &'k KernelFigures,
    cost: impl Fn(&AccessRow) -> Option<f64>,
) -> Vec<(&'k AccessRow, f64)> {
    let mut sites = BTreeMap::<&str, (&AccessRow, f64, f64)>::new();
    for (row, cycles) in kernel.accesses.iter().filter_map(|row| Some((row, cost(row)?))) {
        let (worst, most, sum) = sites.entry(&row.site).or_insert((row, cycles, 0.0));
        if cycles > *most {
            (*worst, *most) = (row, cycles);
        }
        *sum += cycles;
    }
    sites.into_values().map(|(row, _, sum)| (row, sum)).collect()
}

/// A finding for each of those sites. A fault that is spread over many lines is still one, so they
/// are weighed together, and only the worst of the slight ones is named.
fn of_accesses(
    kernel: &KernelFigures,
    cost: impl Fn(&AccessRow) -> Option<f64>,
    describe: impl Fn(&AccessRow) -> (String, &'static str),
) -> Vec<Found> {
    let (mut sites, all) = (by_site(kernel, cost), cycles::of(kernel));
    sites.sort_by(|a, b| b.1.total_cmp(&a.1));
    let sum: f64 = sites.iter().map(|&(_, cycles)| cycles).sum();
    let found = sites.iter().enumerate().map(|(rank, &(row, cycles))| {
        let (evidence, cure) = describe(row);
        Found {
            at: Some(row.site.clone()),
            evidence,
            cure,
            weight: if rank == 0 { sum } else { cycles } / all,
        }
    });
    found.collect()
}
