//! Facts that the counts prove and that a programmer can act on. Each is one file, listed in
//! `RULES`, and every renderer shows whatever is listed.

mod costly_class;
mod dead_lines;
mod double_precision;
mod even_branch;
mod idle_lanes;
mod intensity;
mod notable_loop;
mod private_memory;
mod redundant_lanes;

use crate::credit::is_runtime;
use crate::kernel::KernelFigures;
use crate::work::Work;

/// Of findings with equal weight, the earlier comes first.
const RULES: &[fn(&KernelFigures) -> Option<Finding>] = &[
    redundant_lanes::find,
    double_precision::find,
    idle_lanes::find,
    notable_loop::find,
    even_branch::find,
    intensity::find,
    private_memory::find,
    dead_lines::find,
    costly_class::atomics,
    costly_class::barriers,
    costly_class::math,
    costly_class::conversions,
];

/// One remark on a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// A line, or a block where there are no lines.
    pub at: Option<String>,
    /// What was found, with its evidence.
    pub message: String,
    /// The share of the kernel that it concerns.
    pub weight: f64,
}

/// The findings of `kernel`, weightiest first.
pub fn findings(kernel: &KernelFigures) -> Vec<Finding> {
    if is_runtime(kernel.counts) {
        return Vec::new();
    }
    let mut found: Vec<Finding> = RULES.iter().filter_map(|rule| rule(kernel)).collect();
    found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    found
}

/// The line with most of `measure`.
fn worst_line(kernel: &KernelFigures, measure: impl Fn(&Work) -> u128) -> Option<String> {
    let lines = kernel.lines.iter().rev().map(|(place, line)| (measure(&line.work), place));
    let worst = lines.filter(|&(amount, _)| amount > 0).max_by_key(|&(amount, _)| amount);
    worst.map(|(_, &place)| kernel.spell(place))
}
