//! Facts that the counts prove and that a programmer can act on.

use bbprof_counters::{Class, Precision, Space, Unit};

use crate::analysis::{Kernel, LoopCounts, Work, total};
use crate::regions::is_runtime;
use crate::units::{bytes, count, counted, decimal, mean, percent, share};

/// One remark on a kernel.
#[derive(serde::Serialize)]
pub(crate) struct Finding {
    /// A line, or a block where there are no lines.
    pub at: Option<String>,
    pub message: String,
    /// The share of the kernel that it concerns.
    #[serde(skip)]
    pub weight: f64,
}

/// The findings of `kernel`, weightiest first.
pub(crate) fn findings(kernel: &Kernel) -> Vec<Finding> {
    if is_runtime(kernel.counts) {
        return Vec::new();
    }
    let rules = [
        redundant_lanes,
        doubles,
        idle_lanes,
        notable_loop,
        even_branch,
        intensity,
        private,
        dead_lines,
    ];
    let mut found: Vec<Finding> = rules.iter().filter_map(|rule| rule(kernel)).collect();
    found.extend(costly_classes(kernel));
    found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    found
}

/// The line with most of `measure`.
fn worst_line(kernel: &Kernel, measure: impl Fn(&Work) -> u128) -> Option<String> {
    let lines = kernel.lines.iter().rev().map(|(place, line)| (measure(&line.work), place));
    let worst = lines.filter(|&(amount, _)| amount > 0).max_by_key(|&(amount, _)| amount);
    worst.map(|(_, &place)| kernel.spell(place))
}

/// Judged by flops where there are any, since setting up a short loop is redundant too.
fn redundant_lanes(kernel: &Kernel) -> Option<Finding> {
    let lanes = kernel.lanes.as_ref()?;
    let part = match kernel.work.flops_of(Unit::Arithmetic) {
        0 => share(lanes.redundant.instructions, kernel.work.instructions),
        flops => share(lanes.redundant.all_flops(), flops),
    };
    let what = if lanes.redundant.flops.is_empty() { "instructions" } else { "flops" };
    (part >= 0.5).then(|| Finding {
        at: None,
        message: format!(
            "{} of {what} are redundant: outside `simd`, all 32 lanes do the work of one thread",
            percent(part)
        ),
        weight: 1.0 + part,
    })
}

/// Doubles among narrower floats are often a literal without its `f`.
fn doubles(kernel: &Kernel) -> Option<Finding> {
    let of = |work: &Work| work.arithmetic(Precision::F64);
    let part = share(of(&kernel.work), kernel.work.flops_of(Unit::Arithmetic));
    (part >= 0.01).then(|| Finding {
        at: worst_line(kernel, of),
        message: format!("{} of flops are f64", percent(part)),
        weight: if part < 1.0 { 0.5 + part / 2.0 } else { 0.28 },
    })
}

fn idle_lanes(kernel: &Kernel) -> Option<Finding> {
    let used = kernel.work.lane_utilisation().filter(|&used| used < 0.9)?;
    let worst = kernel.hot_branches().first().copied();
    let (at, message) = match worst.filter(|(_, branch)| branch.idle_lanes > 0) {
        Some((body, branch)) => {
            let what =
                if branch.ends_loop { "uneven trip counts idle" } else { "the branch idles" };
            let idle = percent(share(branch.idle_lanes, kernel.work.lane_slots()));
            let site = kernel.site(body, branch.block, branch.location);
            (Some(site), format!("{what} {idle} of all lanes"))
        }
        None => (None, format!("only {} of a warp's lanes are active", percent(used))),
    };
    Some(Finding { at, message, weight: 1.5 - used })
}

/// A loop that hardly repeats, or else the innermost one that does nearly all the work.
fn notable_loop(kernel: &Kernel) -> Option<Finding> {
    let loops = kernel.hot_loops();
    let part = |found: &LoopCounts| share(found.instructions, kernel.work.instructions);
    let short = loops.iter().find(|(_, found)| found.mean_trips() < 2.0 && part(found) >= 0.05);
    let (body, found) = short.or(loops.iter().rfind(|(_, found)| part(found) >= 0.8))?;
    let trips = mean(found.mean_trips());
    let mut message =
        format!("the loop averages {trips} trip{}", if trips == "1" { "" } else { "s" });
    if short.is_none() {
        message += &format!(", and is {} of the kernel", percent(part(found)));
    }
    let at = Some(kernel.site(body, found.header, found.location));
    Some(Finding { at, message, weight: if short.is_some() { part(found) } else { 0.25 } })
}

/// Without warp counts, an even split is all that can be said of divergence.
fn even_branch(kernel: &Kernel) -> Option<Finding> {
    if kernel.work.lane_utilisation().is_some() {
        return None;
    }
    let branches = kernel.hot_branches();
    let (body, branch) = branches.iter().find(|(_, b)| !b.ends_loop && b.bias() <= 0.75)?;
    let weight = share(branch.visits, total(branches.iter().map(|(_, branch)| branch.visits)));
    (weight >= 0.1).then(|| Finding {
        at: Some(kernel.site(body, branch.block, branch.location)),
        message: format!(
            "the branch splits {} in {} visits",
            body.split(branch),
            count(branch.visits)
        ),
        weight: weight / 2.0,
    })
}

/// A GPU does some 5 to 100 flops in the time that it moves a byte. Only kernels well outside
/// that range are judged, with a math function taken as no more than 20 flops.
fn intensity(kernel: &Kernel) -> Option<Finding> {
    let work = &kernel.work;
    let intensity = work.intensity().filter(|_| kernel.counts.uncounted.is_empty())?;
    let math = 20.0 * share(work.flops_of(Unit::Math), work.space(Space::Global).bytes());
    let (bound, verdict) = match (intensity + math, work.global_is_incomplete()) {
        _ if intensity == 0.0 => return None,
        (..1.0, true) => ("at most ", "memory outweighs arithmetic"),
        (..1.0, false) => ("only ", "memory outweighs arithmetic"),
        (_, false) if intensity > 150.0 && work.flops_of(Unit::Tensor) == 0 => {
            ("", "arithmetic outweighs memory")
        }
        _ => return None,
    };
    let message = format!("{bound}{} flops per global byte: {verdict}", decimal(intensity));
    Some(Finding { at: None, message, weight: 0.3 })
}

fn private(kernel: &Kernel) -> Option<Finding> {
    let of = |work: &Work| work.space(Space::Private).bytes();
    let all = total(kernel.work.traffic.values().map(|traffic| traffic.bytes()));
    let part = share(of(&kernel.work), all);
    // Without optimisation, every variable lives there.
    (part >= 0.25 && !kernel.listing.unoptimised).then(|| Finding {
        at: worst_line(kernel, of),
        message: format!(
            "{} of bytes ({}) move in private memory",
            percent(part),
            bytes(of(&kernel.work))
        ),
        weight: part / 2.0,
    })
}

fn dead_lines(kernel: &Kernel) -> Option<Finding> {
    let mut dead = kernel.lines.iter().filter(|(_, line)| line.runs == 0);
    let (&first, _) = dead.next()?;
    let message = match dead.count() {
        0 => "this line never ran".into(),
        more => format!("this line and {} never ran", counted(more as u64, "other", "others")),
    };
    Some(Finding { at: Some(kernel.spell(first)), message, weight: 0.05 })
}

/// Classes whose instructions each cost many times an addition.
fn costly_classes(kernel: &Kernel) -> impl Iterator<Item = Finding> {
    type Measure = fn(&Work) -> u128;
    let classes: [(Measure, &str, f64); 4] = [
        (|work| work.atomics, "atomics", 0.02),
        (|work| work.barriers, "barriers or fences", 0.05),
        (|work| work.class(Class::Math), "math functions", 0.1),
        (|work| work.class(Class::Convert), "conversions", 0.25),
    ];
    classes.into_iter().filter_map(|(measure, name, threshold)| {
        let part = share(measure(&kernel.work), kernel.work.instructions);
        (part >= threshold).then(|| Finding {
            at: worst_line(kernel, measure),
            message: format!("{} of instructions are {name}", percent(part)),
            weight: (0.2 * part / threshold).min(0.9),
        })
    })
}
