//! A launch has too few groups to occupy the device.

use bbprof_text::units::{counted, share};

use super::{Found, first_line, is_long};
use crate::kernel::KernelFigures;
use crate::occupancy::groups_of;

pub(super) fn find(kernel: &KernelFigures) -> Vec<Found> {
    let multiprocessors = kernel.resources.map(|resources| u64::from(resources.multiprocessors));
    let Some(([groups, _], all)) = kernel.size.and_then(groups_of).zip(multiprocessors) else {
        return Vec::new();
    };
    let found = (is_long(kernel) && groups <= all / 2).then(|| Found {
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
