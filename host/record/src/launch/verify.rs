//! The trials of `bbprof launch --verify`, each with a device, a program and buffers of its own.

use bbprof_counters::Placement;
use bbprof_pipeline::{Loadable, Options, Target};
use bbprof_protocol::{Digest, Obstacle};

use super::error::LaunchError;
use super::job::Job;
use crate::progress::Progress;
use crate::verify::{KernelCode, Round, Trial, Verdict, judge};

/// Compares both placements with the original. `chosen` is how the user counts.
pub(super) fn verify(
    job: &Job,
    chosen: Options,
    progress: &dyn Progress,
) -> Result<Verdict, LaunchError> {
    let listing = job.module.describe()?;
    let code = KernelCode::find(&listing, job.kernel).ok_or(LaunchError::Library)?;
    if !matches!(job.device.target, Target::OpenCl(_)) {
        return Ok(Verdict::Unverified(Obstacle::OtherApi));
    }
    if code.prints() {
        return Ok(Verdict::Unverified(Obstacle::Printf));
    }
    let mut rounds = Vec::new();
    loop {
        progress.step(&format!("verifying {}", job.kernel));
        let (original, ..) = run(job, None)?;
        let mut counted = Vec::new();
        for placement in [Placement::Tuned, Placement::EveryBlock] {
            let mut options = chosen;
            options.placement = placement;
            let (results, loadable, counters) = match run(job, Some(options)) {
                Err(_) if placement != chosen.placement => continue,
                ran => ran?,
            };
            let trial = |map| Trial::new((map, &counters), job.kernel, job.work_items(), results);
            counted.extend(loadable.map.as_ref().map(trial));
        }
        rounds.push(Round { original, counted });
        if let Some(verdict) = judge(&rounds, code.has_atomics()) {
            return Ok(verdict);
        }
    }
}

/// The results of one launch, its module, and its counter buffer.
fn run(
    job: &Job,
    counters: Option<Options>,
) -> Result<(Vec<Digest>, Loadable, Vec<u8>), LaunchError> {
    let mut session = job.open()?;
    let (handle, loadable) = job.load(&mut *session, counters)?;
    session.launch(handle, job.grid)?;
    let mut results = Vec::new();
    for index in 0..job.arguments.len() {
        results.push(Digest::of(index as u32, &session.read_argument(index)?));
    }
    Ok((results, loadable, session.read_counters(handle)?))
}
