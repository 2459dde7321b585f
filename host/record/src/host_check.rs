//! Checks the counters of a device against what the host knows that it enqueued.

use bbprof_counters::{KernelProfile, Profile};
use bbprof_protocol::{Reason, SkipCode};

use crate::reasons;

/// The launches of one kernel that the host enqueued, and saw complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Enqueued {
    pub(crate) launches: u64,
    pub(crate) work_items: u64,
    /// As for a draw, or an indirect dispatch.
    pub(crate) has_unknown_sizes: bool,
}

impl Enqueued {
    /// Succeeds if `counts` are of just these launches.
    pub(crate) fn check(self, counts: &KernelProfile) -> Result<(), Reason> {
        let differs = |what, counted, enqueued| {
            Err(SkipCode::FailedCheck.because(format!(
                "its counts failed their check: the device counted {counted} {what}, but the host \
                 enqueued {enqueued}; try --verify"
            )))
        };
        if counts.launches != self.launches {
            differs("launches", counts.launches, self.launches)
        } else if counts.work_items != self.work_items && !self.has_unknown_sizes {
            differs("work-items", counts.work_items, self.work_items)
        } else {
            Ok(())
        }
    }
}

/// Lists as skipped each kernel of one module's `profile` that fails `check`. The counts of
/// functions that it shares with other kernels are then as doubtful as its own, and go too.
pub(crate) fn skip_failing(
    profile: &mut Profile,
    check: impl Fn(&KernelProfile) -> Result<(), Reason>,
) {
    use bbprof_counters::SkipCode::{ChangedResult, FailedCheck};
    let Profile { kernels, skipped, .. } = profile;
    kernels.retain(|kernel| {
        let reason = kernel.shared.is_none().then(|| check(kernel).err()).flatten();
        skipped
            .extend(reason.iter().map(|why| reasons::skipped(&kernel.name, kernel.launches, why)));
        reason.is_none()
    });
    let is_doubtful = |name: &String| {
        skipped
            .iter()
            .any(|one| one.name == *name && matches!(one.code, FailedCheck | ChangedResult))
    };
    kernels.retain(|kernel| !kernel.shared.iter().flat_map(|by| &by.kernels).any(is_doubtful));
}
