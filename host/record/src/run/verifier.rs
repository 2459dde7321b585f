//! Keeps the verdicts of `--verify`, so that a kernel is tried once for all threads and processes.

use std::collections::HashMap;
use std::sync::Mutex;

use bbprof_protocol::{self as protocol, KernelKey, Obstacle, Reason, Reply, SkipCode};

use crate::modules::{CountedModule, Modules};
use crate::sync::lock;
use crate::verify::{self, KernelCode, Round, Trial, Verdict};

/// How many launches of a kernel may meet an obstacle before it is left unverified.
const MOST_ATTEMPTS: u32 = 4;

#[derive(Default)]
pub(super) struct Verifier {
    /// Each verdict, and how many obstacles came before it.
    verdicts: Mutex<HashMap<KernelKey, (Verdict, u32)>>,
}

fn unknown() -> Reason {
    SkipCode::Internal.because("bbprof could not verify it")
}

fn code_of<'a>(module: &'a CountedModule, name: &str) -> Result<KernelCode<'a>, Reason> {
    module.map().and_then(|map| KernelCode::find(&map.listing, name)).ok_or_else(unknown)
}

impl Verifier {
    /// What to copy, if `kernel` is to be tried now.
    pub(super) fn begin(&self, kernel: KernelKey, modules: &Modules) -> Result<Reply, Reason> {
        match lock(&self.verdicts).get(&kernel) {
            Some((Verdict::Unverified(why), n)) if why.may_pass() && *n < MOST_ATTEMPTS => {}
            Some((verdict, _)) => return reply(verdict),
            None => {}
        }
        let module = modules.get(kernel.module).ok_or_else(unknown)?;
        let arguments = match code_of(&module, &kernel.name)?.memory_arguments() {
            Ok(_) if module.prepared.shares_pointer => Err(Obstacle::DeviceEnqueue),
            Ok(_) if module.prepared.has_variables => Err(Obstacle::Variables),
            arguments => arguments,
        };
        match arguments {
            Ok(arguments) => Ok(Reply::MemoryArguments(arguments)),
            Err(obstacle) => self.conclude(kernel, Verdict::Unverified(obstacle)),
        }
    }

    pub(super) fn judge(
        &self,
        kernel: KernelKey,
        work_items: u64,
        rounds: Vec<protocol::Round>,
        modules: &Modules,
    ) -> Result<Reply, Reason> {
        let trial = |(results, counters): (_, protocol::Counters)| {
            let (module, mut buffer) = (modules.get(counters.module)?, Vec::new());
            counters.add_to(&mut buffer);
            Some(Trial::new((module.map()?, &buffer), &kernel.name, work_items, results))
        };
        let round = |protocol::Round { original, counted }| Round {
            original,
            counted: counted.into_iter().filter_map(trial).collect(),
        };
        let module = modules.get(kernel.module).ok_or_else(unknown)?;
        let has_atomics = code_of(&module, &kernel.name)?.has_atomics();
        match verify::judge(&Vec::from_iter(rounds.into_iter().map(round)), has_atomics) {
            Some(verdict) => self.conclude(kernel, verdict),
            None => Ok(Reply::AnotherRound),
        }
    }

    /// Threads may try one kernel at once. A rejection then stands, and an obstacle gives way.
    pub(super) fn conclude(&self, kernel: KernelKey, verdict: Verdict) -> Result<Reply, Reason> {
        let mut verdicts = lock(&self.verdicts);
        let (known, obstacles) = verdicts.entry(kernel).or_insert((verdict.clone(), 0));
        *obstacles += u32::from(matches!(verdict, Verdict::Unverified(_)));
        if matches!((&known, &verdict), (Verdict::Unverified(_), _) | (_, Verdict::Rejected(_))) {
            *known = verdict;
        }
        reply(known)
    }

    /// Fails if `kernel` has been rejected.
    pub(super) fn check(&self, kernel: &KernelKey) -> Result<(), Reason> {
        lock(&self.verdicts).get(kernel).map_or(Ok(()), |(verdict, _)| reply(verdict).map(drop))
    }

    /// What was verified of the kernels that are `counted` in the profile.
    pub(super) fn notes(&self, counted: &[KernelKey], modules: &Modules) -> Vec<String> {
        let verdicts = lock(&self.verdicts);
        let verdict = |kernel: &KernelKey| match verdicts.get(kernel) {
            Some((verdict, _)) => verdict.clone(),
            // The host did not launch it through OpenCL.
            None if modules
                .get(kernel.module)
                .is_some_and(|module| module.is_for_cuda() || module.prepared.shader.is_some()) =>
            {
                Verdict::Unverified(Obstacle::OtherApi)
            }
            None => Verdict::Unverified(Obstacle::DeviceEnqueue),
        };
        verify::notes(counted.iter().map(|kernel| (kernel.name.as_str(), verdict(kernel))))
    }
}

fn reply(verdict: &Verdict) -> Result<Reply, Reason> {
    match verdict {
        Verdict::Rejected(reason) => Err(reason.clone()),
        _ => Ok(Reply::Done),
    }
}
