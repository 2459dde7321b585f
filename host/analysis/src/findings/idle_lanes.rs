//! A branch or a loop leaves lanes of a warp idle.

use bbprof_text::units::{percent, share};

use super::Finding;
use crate::kernel::KernelFigures;

pub(super) fn find(kernel: &KernelFigures) -> Option<Finding> {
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
