//! A busy branch goes both ways.

use bbprof_text::units::{count, share};

use super::Finding;
use crate::kernel::KernelFigures;
use crate::work::total;

/// Without warp counts, an even split is all that can be said of divergence.
pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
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
