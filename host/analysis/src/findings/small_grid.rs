//! A launch has too few groups to occupy the device.

use bbprof_text::units::{counted, share};

use super::{Found, first_line};
use crate::kernel::KernelFigures;
use crate::occupancy::groups_of;

/// With fewer instructions than this for each group, or for each work-item, a launch is over so soon
/// that more groups would not help.
const LONG_GROUP: f64 = 1e6;
const LONG_ITEM: f64 = 2000.0;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let multiprocessors = kernel.resources.map(|resources| u64::from(resources.multiprocessors));
    let Some(([groups, items], all)) = kernel.size.and_then(groups_of).zip(multiprocessors) else {
        return Vec::new();
    };
    let each = share(kernel.work.instructions, kernel.counts.work_items);
    let is_long = each >= LONG_ITEM || each * items as f64 >= LONG_GROUP;
    let found = (is_long && groups <= all / 2).then(|| Found {
        at: first_line(kernel),
        evidence: format!(
            "{} cannot occupy {all} multiprocessors",
            counted(groups, "group", "groups")
        ),
        cure: "Split the work among more groups",
        weight: 1.0 - share(groups, all),
    });
    found.into_iter().collect()
}
