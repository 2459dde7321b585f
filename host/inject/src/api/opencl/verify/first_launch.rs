//! Decides when a kernel is tried, and has `bbprof run` judge its trials.

use bbprof_protocol::{
    KernelKey, Obstacle, Reason, Reply, Request, Round, SkipCode, WhichPlacement,
};

use super::trials::{Failure, Trials};
use super::waiting;
use crate::api::opencl::counted_program::LocalMemory;
use crate::api::opencl::driver::*;
use crate::api::opencl::kernels::{AppKernel, Verification};
use crate::api::opencl::range::Range;
use crate::api::opencl::{batches, user_events};
use crate::core::client;

/// Why the trials of a kernel ended with no verdict in its favour.
enum Stop {
    Unverified(Obstacle),
    Rejected(Reason),
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Self {
        Self::Unverified(obstacle)
    }
}

/// Verifies the launch of `known` that is about to go on `queue`, if no earlier one has been.
/// Fails if the kernel must run as the original.
pub(in crate::api::opencl) fn if_due(
    known: &mut AppKernel,
    (queue, device): (Queue, Device),
    local_memory: LocalMemory,
    range: &Range,
) -> Result<(), Reason> {
    let Ok((counted, _)) = known.counted_kernel(device, local_memory, WhichPlacement::Chosen)
    else {
        return Ok(());
    };
    match counted.verification {
        Verification::Done => return Ok(()),
        Verification::Postponed if user_events::is_any_open() => return Ok(()),
        Verification::Due | Verification::Postponed => counted.verification = Verification::Done,
    }
    let (module, context) = (counted.program.facts.module, counted.program.context);
    let kernel = KernelKey { module, name: known.name.clone() };
    let Reply::MemoryArguments(memory) = client::ask(&Request::Verify(kernel.clone()))? else {
        return Ok(());
    };
    let compare = || {
        if known.settings.uses_shared_memory() {
            return Err(Obstacle::SharedMemory.into());
        }
        waiting::until_ready(queue, range.wait_list)?;
        batches::unmark_finished();
        let original = (known.original, known.name.as_str());
        let trials = Trials::new(original, &known.settings, &memory, range, (context, device))?;
        let mut rounds = Vec::new();
        loop {
            rounds.push(round(known, &trials, device, local_memory)?);
            let (kernel, work_items) = (kernel.clone(), range.shape.work_items());
            let request = Request::Judge { kernel, work_items, rounds: rounds.clone() };
            if !matches!(client::ask(&request).map_err(Stop::Rejected)?, Reply::AnotherRound) {
                return Ok(());
            }
        }
    };
    match compare() {
        Ok(()) => Ok(()),
        Err(Stop::Rejected(reason)) => Err(reason),
        Err(Stop::Unverified(obstacle)) => {
            if let Ok((counted, _)) =
                known.counted_kernel(device, local_memory, WhichPlacement::Chosen)
                && obstacle.may_pass()
            {
                counted.verification = Verification::Postponed;
            }
            client::ask(&Request::Unverified { kernel, obstacle }).map(drop)
        }
    }
}

fn round(
    known: &AppKernel,
    trials: &Trials,
    device: Device,
    local_memory: LocalMemory,
) -> Result<Round, Stop> {
    let original = trials.of_original().map_err(Obstacle::from)?;
    let trial = |local_memory, placement| {
        let counted = known.new_counted_kernel(device, local_memory, placement);
        match counted.map(|mut counted| trials.of_counted(&mut counted)) {
            Ok(Err(Failure::OnDevice(status))) => {
                Err(Stop::Rejected(SkipCode::ChangedResult.because(format!(
                    "--verify found that with counters it fails on the device (error {status})"
                ))))
            }
            ran => Ok(ran.unwrap_or(Err(Failure::Refused(INVALID_OPERATION)))),
        }
    };
    let chosen = trial(local_memory, WhichPlacement::Chosen)?.map_err(Obstacle::from)?;
    let other = match trial(local_memory, WhichPlacement::Other)? {
        Err(_) if local_memory == LocalMemory::Allowed => {
            trial(LocalMemory::Avoided, WhichPlacement::Other)?
        }
        ran => ran,
    };
    Ok(Round { original, counted: [chosen].into_iter().chain(other.ok()).collect() })
}
