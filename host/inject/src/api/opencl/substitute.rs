//! Chooses the counted kernel that takes the place of the application's in one launch.

use std::sync::Arc;

use bbprof_driver::opencl::Form;
use bbprof_protocol::{Reason, Shape, SkipCode, WhichPlacement};

use super::arguments::Settings;
use super::counted_program::LocalMemory;
use super::driver::*;
use super::kernels::{AppKernel, CountedKernel};
use crate::core::report;
use crate::core::totals;

/// Why the original must run.
pub(super) struct Fallback {
    pub(super) entry: Arc<totals::Kernel>,
    /// Whether other launches use a counted program's copy of the program's variables.
    splits_variables: bool,
}

impl Fallback {
    /// Call this once the driver has taken the original.
    pub(super) fn note(&self) {
        if self.splits_variables {
            report::note(&format!(
                "{} ran without counters, and so with its own copy of its program's variables: \
                 the application's results may differ.",
                self.entry.name
            ));
        }
    }
}

/// The reason for a `status` that the driver gave a counted kernel.
pub(super) fn accepted(status: Status) -> Result<(), Reason> {
    (status == SUCCESS).then_some(()).ok_or_else(|| {
        SkipCode::DriverRefused.because(format!(
            "with counters, the driver refused the launch (error {status}); try smaller \
             work-groups, or --placement every-block"
        ))
    })
}

/// The placement for groups of this `width`.
fn placement_for(
    known: &mut AppKernel,
    device: Device,
    local_memory: LocalMemory,
    width: u64,
) -> WhichPlacement {
    let chosen = (width == 1)
        .then(|| known.counted_kernel(device, local_memory, WhichPlacement::Chosen).ok());
    let Some((chosen, _)) = chosen.flatten() else { return WhichPlacement::Chosen };
    let (facts, name) = (&chosen.program.facts, &chosen.entry.name);
    // A second program would have variables of its own.
    if facts.has_variables || !facts.miscounted_when_narrow.contains(name) {
        return WhichPlacement::Chosen;
    }
    report::note(&format!(
        "{name} has the tuned placement in groups that are one work-item wide, where PoCL runs \
         some code of every-block twice."
    ));
    WhichPlacement::Other
}

/// Has `launch` try each form of the counted kernel, after `prepare`, until one is taken.
pub(super) fn try_counted(
    known: &mut AppKernel,
    device: Device,
    Shape { global, local }: Shape,
    mut prepare: impl FnMut(&mut AppKernel, LocalMemory),
    mut launch: impl FnMut(&mut CountedKernel, &Settings) -> Result<(), Reason>,
) -> Result<(), Fallback> {
    let mut local_memory = LocalMemory::Allowed;
    loop {
        prepare(known, local_memory);
        let placement = placement_for(known, device, local_memory, local.unwrap_or(global)[0]);
        let (counted, settings) = (known.counted_kernel(device, local_memory, placement))
            .map_err(|entry| Fallback { entry, splits_variables: false })?;
        let program = counted.program.clone();
        let is_uneven = |local: [u64; 3]| (0..3).any(|at| !global[at].is_multiple_of(local[at]));
        let items = local.map_or(1, |local| local.into_iter().fold(1, u64::saturating_mul));
        // The counted kernel must not succeed where the original fails.
        let is_doubtful = program.facts.needs_even_groups && local.is_some_and(is_uneven)
            || program.form == Form::Spirv && items > counted.largest_group;
        let tried = match is_doubtful {
            true => Err(SkipCode::ResourceLimit
                .because("its work-groups are uneven or too large for how it was built")),
            false => launch(counted, settings),
        };
        let Err(reason) = tried else { return Ok(()) };
        let splits_variables = program.facts.has_variables;
        if is_doubtful
            || splits_variables
            || local_memory == LocalMemory::Avoided
            || program.form == Form::Ptx
            || reason.code == SkipCode::UnsupportedCode
        {
            let entry = totals::Kernel::skipped(&known.name, &reason);
            return Err(Fallback { entry, splits_variables });
        }
        local_memory = LocalMemory::Avoided;
    }
}
