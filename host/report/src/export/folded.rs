//! Folded stacks, for flame graphs.

use std::collections::BTreeMap;

use bbprof_analysis::names::KernelNames;
use bbprof_analysis::{CallerRow, by_range, by_stack, spell_frame};
use bbprof_counters::Profile;
use bbprof_text::escape::printable;

/// A line for each stack and kernel, or with no stacks for each range and kernel. Its weight is
/// nanoseconds on the device, and launches that were not timed are left out.
pub fn folded(profile: &Profile) -> String {
    let kernels = bbprof_analysis::kernels(profile);
    let names = KernelNames::new(profile);
    match by_stack(profile, &kernels) {
        stacks if stacks.is_empty() => lines(by_range(profile, &kernels), String::clone, &names),
        stacks => lines(stacks, spell_frame, &names),
    }
}

fn lines<'a, Step>(
    rows: Vec<CallerRow<'a, Step>>,
    spell: fn(&Step) -> String,
    names: &KernelNames<'a>,
) -> String {
    let mut weights = BTreeMap::<String, u128>::new();
    for CallerRow { path, variant, cost } in rows {
        let steps = path.iter().map(spell).chain([names.of(variant)]);
        let line = Vec::from_iter(steps.map(|step| printable(&step).replace(';', ","))).join(";");
        *weights.entry(line).or_default() += cost.time_ns.unwrap_or(0);
    }
    weights.iter().filter(|(_, ns)| **ns > 0).map(|(line, ns)| format!("{line} {ns}\n")).collect()
}
