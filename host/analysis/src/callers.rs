//! Launches, time and instructions by range and by stack.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bbprof_counters::{Attribution, Profile, StackFrame};

use crate::kernel::KernelFigures;
use crate::names::{Variant, demangle, file_name};
use crate::times::by_time;

/// What some launches cost.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// How many there were.
    pub launches: u128,
    /// Unless one was not timed.
    pub time_ns: Option<u128>,
    /// Of those that were counted, if any was.
    pub instructions: Option<u128>,
}

impl Default for Cost {
    fn default() -> Self {
        Self { launches: 0, time_ns: Some(0), instructions: None }
    }
}

impl Cost {
    fn new(launches: u64, time_ns: Option<u64>, instructions: Option<u128>) -> Self {
        // Shared functions have no launches, and their time is that of their callers.
        let time_ns = time_ns.map(u128::from).or((launches == 0).then_some(0));
        Self { launches: launches.into(), time_ns, instructions }
    }

    /// Adds `more`.
    pub fn add(&mut self, more: Self) {
        self.launches += more.launches;
        self.time_ns = self.time_ns.zip(more.time_ns).map(|(own, more)| own + more);
        self.instructions =
            self.instructions.into_iter().chain(more.instructions).reduce(u128::saturating_add);
    }

    fn without(self, part: Self) -> Self {
        Self {
            launches: self.launches.saturating_sub(part.launches),
            time_ns: self.time_ns.zip(part.time_ns).map(|(all, part)| all.saturating_sub(part)),
            instructions: self
                .instructions
                .map(|all| all.saturating_sub(part.instructions.unwrap_or(0))),
        }
    }

    /// What puts the costliest first.
    pub fn rank(&self) -> impl Ord + use<> {
        Reverse((self.time_ns, self.instructions, self.launches))
    }
}

/// The launches of one kernel under one path of ranges or of calls.
pub struct CallerRow<'a, Step> {
    /// From the outermost in. It is empty for the launches that have none.
    pub path: &'a [Step],
    /// The kernel's symbol and configuration.
    pub variant: Variant<'a>,
    /// What they cost.
    pub cost: Cost,
}

/// Each launch is in one row, unless the profile has no ranges. The costliest come first.
pub fn by_range<'a>(
    profile: &'a Profile,
    kernels: &[KernelFigures<'a>],
) -> Vec<CallerRow<'a, String>> {
    rows(profile, kernels, |one| &one.range)
}

/// The same by stack.
pub fn by_stack<'a>(
    profile: &'a Profile,
    kernels: &[KernelFigures<'a>],
) -> Vec<CallerRow<'a, StackFrame>> {
    rows(profile, kernels, |one| &one.stack)
}

fn rows<'a, Step: Ord>(
    profile: &'a Profile,
    kernels: &[KernelFigures<'a>],
    path_of: fn(&Attribution) -> &[Step],
) -> Vec<CallerRow<'a, Step>> {
    let (mut rows, mut named) = (BTreeMap::<_, Cost>::new(), BTreeMap::<Variant, Cost>::new());
    for one in profile.attributions.iter().filter(|one| !path_of(one).is_empty()) {
        let instructions =
            one.counts.as_ref().map(|counts| KernelFigures::new(profile, counts).work.instructions);
        let cost = Cost::new(one.launches, one.time_ns, instructions);
        let variant = (&*one.kernel, &*one.configuration);
        rows.entry((path_of(one), variant)).or_default().add(cost);
        named.entry(variant).or_default().add(cost);
    }
    if rows.is_empty() {
        return Vec::new();
    }
    for row in
        by_time(profile, kernels).iter().filter(|row| row.counted.len() + row.skipped.len() > 0)
    {
        let all = Cost {
            launches: row.launches,
            time_ns: row.whole_ns(),
            instructions: row.instructions(),
        };
        let variant = row.variant;
        let rest = all.without(named.remove(&variant).unwrap_or_default());
        rows.extend(
            (rest.launches > 0 || rest.instructions > Some(0))
                .then_some(((&[][..], variant), rest)),
        );
    }
    let mut rows = Vec::from_iter(rows.into_iter().map(|((path, variant), cost)| CallerRow {
        path,
        variant,
        cost,
    }));
    rows.sort_by_key(|row| row.cost.rank());
    rows
}

/// As in `train (app.py:9)`.
pub fn spell_frame(frame: &StackFrame) -> String {
    let (function, file) = (demangle(&frame.function), file_name(&frame.file));
    match frame.line {
        _ if function.is_empty() => format!("({file})"),
        0 => format!("{function} ({file})"),
        line => format!("{function} ({file}:{line})"),
    }
}
