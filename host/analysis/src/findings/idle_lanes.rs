//! A branch, a loop or the size of a group leaves lanes of a warp idle.

use bbprof_text::units::{percent, share};

use super::{Found, cycles, first_line, is_long};
use crate::kernel::KernelFigures;
use crate::occupancy::groups_of;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let (work, slots) = (&kernel.work, kernel.work.lane_slots());
    let Some(used) = work.lane_utilisation().filter(|&used| used < 0.7) else { return Vec::new() };
    if kernel.size.and_then(groups_of).is_some_and(|[groups, _]| groups == 1) && !is_long(kernel) {
        return Vec::new();
    }
    let idle = slots.saturating_sub(work.active_lanes);
    // A request costs the same however few lanes make it.
    let passes = work.requests.values().map(|requests| requests.count as f64 * (1.0 - used));
    let weight = (cycles::issue(work, idle) + passes.sum::<f64>()) / cycles::of(kernel);
    let items = kernel.size.and_then(groups_of).map(|[_, items]| u128::from(items));
    let is_of_groups = items
        .filter(|&items| share(items, items.next_multiple_of(work.lanes().max(1))) <= used.sqrt());
    let (at, evidence, cure) = match (is_of_groups, kernel.hot_branches().first()) {
        (None, Some((body, branch))) if branch.idle_lanes > 0 => {
            let part = work.marked(percent(share(branch.idle_lanes, slots)));
            let (what, cure) = match branch.ends_loop {
                true => (
                    "uneven trip counts idle",
                    "Give neighbouring work-items equal work, or share each long loop among a warp",
                ),
                false => (
                    "the branch idles",
                    "Order the work so that neighbouring work-items go the same way",
                ),
            };
            (
                Some(kernel.own_site(body, branch.block, branch.location)),
                format!("{what} {part} of all lanes"),
                cure,
            )
        }
        _ => {
            let evidence = format!("only {} of a warp's lanes are active", work.spell_lanes());
            (first_line(kernel), evidence, "Make the size of a group a multiple of a warp's")
        }
    };
    vec![Found { at, evidence, cure, weight }]
}
