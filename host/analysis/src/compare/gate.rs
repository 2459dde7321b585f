//! Decides whether the new profile is worse, or cannot be shown to be no worse.

use std::collections::BTreeSet;

use bbprof_counters::Profile;
use bbprof_text::units::exact;

use super::metric::{Metric, Percent, change};
use super::pairs::{Pair, Side};
use crate::kernel::KernelFigures;
use crate::work::total;

/// Why the counts of the two profiles cannot be compared. Each fails a gate.
pub(super) fn obstacles(
    profiles: [&Profile; 2],
    pairs: &[Pair],
    metrics: &[Metric],
) -> Vec<String> {
    let mut found = Vec::new();
    for (profile, which) in profiles.into_iter().zip(["old", "new"]) {
        found.extend(
            profile.partial.iter().map(|why| format!("the {which} profile is partial: {why}")),
        );
        if profile.kernels.is_empty() {
            found.push(format!("the {which} profile has no counted kernel"));
        }
    }
    for Pair { name, sides: [old, new] } in pairs.iter().filter(|pair| pair.sides[0].is_counted()) {
        let mut say = |what: String| found.push(format!("{name} {what}"));
        let skipped = |side: &Side| total(side.skipped.iter().map(|skipped| skipped.launches));
        match new.skipped.first() {
            Some(first) if !new.is_counted() => {
                say(format!("is no longer counted: {}", first.reason))
            }
            Some(first) if skipped(new) > skipped(old) => {
                say(format!("has launches that are no longer counted: {}", first.reason));
            }
            None if !new.is_counted() => say("is no longer counted: it was not launched".into()),
            _ => {}
        }
        if new.is_counted() {
            mismatches(old, new, metrics).into_iter().for_each(say);
        }
    }
    found
}

fn mismatches(old: &Side, new: &Side, metrics: &[Metric]) -> Vec<String> {
    let mut found = Vec::new();
    let [before, after] = [old, new]
        .map(|side| side.kernels.iter().flat_map(|k| k.uncounted()).collect::<BTreeSet<_>>());
    for (function, reason) in after.difference(&before) {
        found.push(format!("calls {function}, which is not counted: {reason}"));
    }
    type Trait = fn(&KernelFigures) -> Option<String>;
    let traits: [(&str, Trait); 3] = [
        ("IRs", |kernel| Some(kernel.listing.ir.to_string())),
        ("optimisation levels", |kernel| {
            Some(format!("-O{}", kernel.module.build.as_ref()?.optimisation.as_ref()?))
        }),
        ("optimisation levels", |kernel| {
            Some(if kernel.listing.unoptimised { "unoptimised" } else { "optimised" }.into())
        }),
    ];
    found.extend(traits.into_iter().find_map(|(what, of)| {
        let [before, after] = [old, new].map(|side| {
            let values = side.kernels.iter().map(of).collect::<Option<BTreeSet<_>>>()?;
            Some(Vec::from_iter(values).join(" and "))
        });
        let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
        Some(format!("was built with different {what}: {before}, and now {after}"))
    }));
    for metric in metrics {
        if !metric.is_measured(&old.work) || !metric.is_measured(&new.work) {
            found.push(format!(
                "has no {metric}: take both profiles with --detail {}",
                metric.detail()
            ));
        } else if metric.is_of_warps() && old.work.lanes() != new.work.lanes() {
            found.push(format!(
                "has {metric} of other warps: take both profiles with one --warp-size"
            ));
        } else if metric.unseen(&new.work) > metric.unseen(&old.work) {
            found.push(format!("has more unsized or generic work, which {metric} leaves out"));
        }
    }
    found
}

/// The kernels that grew past `limit`. If none did, new kernels may still have grown the whole.
pub(super) fn growth(pairs: &[Pair], metric: Metric, limit: Percent) -> Vec<String> {
    let judge = |name: &str, [old, new]: [u128; 2]| {
        limit.is_exceeded(old, new).then(|| {
            format!(
                "{name}: {metric} grew from {} to {} ({})",
                exact(old),
                exact(new),
                change(old, new)
            )
        })
    };
    let known = pairs.iter().filter(|pair| pair.sides[0].is_counted());
    let mut found: Vec<String> =
        known.filter_map(|pair| judge(&pair.name, pair.values(metric))).collect();
    if found.is_empty() {
        found.extend(judge(
            "all kernels",
            [0, 1].map(|at| total(pairs.iter().map(|p| p.values(metric)[at]))),
        ));
    }
    found
}

/// What may explain a difference, or hide one, but fails no gate.
pub(super) fn notes(pairs: &[Pair]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut unseen = 0;
    for Pair { name, sides: [old, new] } in pairs {
        match (old.is_counted(), new.is_counted(), new.skipped.first()) {
            (true, true, _) if old.load() != new.load() => {
                let [[launches, items], [launches_now, items_now]] =
                    [old, new].map(|side| side.load().map(exact));
                notes.push(format!(
                    "{name} was launched differently: launches {launches} → {launches_now}, \
                     work-items {items} → {items_now}"
                ));
            }
            (false, false, Some(first)) if old.skipped.is_empty() => {
                notes.push(format!("{name} is new, and not counted: {}", first.reason));
            }
            (false, false, Some(_)) => unseen += 1,
            _ => {}
        }
    }
    notes.extend((unseen > 0).then(|| format!("kernels skipped in both profiles: {unseen}")));
    notes
}
