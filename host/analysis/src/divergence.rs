//! Which branches leave lanes idle.
//!
//! Going down the dominator tree, the mean number of active lanes changes from block to block.
//! Each drop costs one lane slot for every warp instruction below it, and is charged to the branch
//! that made it. So a uniform branch inside a divergent one is charged nothing.

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{BlockId, FunctionCounts, LoopId, Table};
use bbprof_text::units::share;

use crate::control::{Branch, exits};

/// Sets the idle lanes of `branches`.
pub(super) fn charge_idle_lanes(
    branches: &mut [Branch],
    flow: &Flow,
    nest: &Loops,
    counts: &FunctionCounts,
) {
    if counts.warps.is_empty() || branches.is_empty() {
        return;
    }
    let (blocks, dominators) = (&flow.function.blocks, flow.dominators());
    let lanes = |block| share(counts.blocks[block], counts.warps[block]);
    let enders = busiest_exits(branches, flow, nest, counts);

    let mut below: Table<BlockId, f64> = (blocks.entries())
        .map(|(id, block)| counts.warps[id] as f64 * block.instructions.len() as f64)
        .collect();
    let mut idle = Table::<BlockId, f64>::filled(0.0, blocks.len());
    for block in flow.reverse_postorder().rev() {
        let Some(mut above) = dominators[block] else { continue };
        let headed = nest.of_block[block].filter(|&id| nest.all[id].header == block);
        let culprit = headed.and_then(|id| enders[id]).map_or(above, |(_, ender)| ender);
        // Lanes meet again after a loop, so what follows it is compared with what preceded it.
        let around = headed.map_or(nest.of_block[block], |id| nest.all[id].parent);
        while let Some(left) = nest.of_block[above].filter(|&id| Some(id) != around)
            && let Some(before) = dominators[nest.all[left].header]
        {
            above = before;
        }
        idle[culprit] += (lanes(above) - lanes(block)) * below[block];
        below[above] += below[block];
    }
    branches.iter_mut().for_each(|branch| branch.idle_lanes = idle[branch.block].round() as u128);
}

/// For each loop, the branch by which most work-items left it, after their number.
fn busiest_exits(
    branches: &[Branch],
    flow: &Flow,
    nest: &Loops,
    counts: &FunctionCounts,
) -> Table<LoopId, Option<(u64, BlockId)>> {
    let mut busiest = Table::filled(None, nest.all.len());
    for &Branch { block, .. } in branches {
        let left = exits(flow, nest, block).map(|edge| (counts.edges[edge], block)).max();
        if let Some(id) = nest.of_block[block] {
            busiest[id] = left.max(busiest[id]);
        }
    }
    busiest
}
