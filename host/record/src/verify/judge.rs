//! Compares the trials of a kernel, and tells one that races from one that counters change.

use std::collections::BTreeSet;

use bbprof_counters::{self as counters, KernelProfile, Map, Placement};
use bbprof_protocol::{Digest, Obstacle, Reason, SkipCode};

use crate::host_check::Enqueued;
use crate::reasons;

/// A difference is put down to the counters once so many rounds have shown no race.
const MOST_ROUNDS: usize = 12;

/// One launch with counters.
pub(crate) struct Trial {
    placement: Placement,
    results: Vec<Digest>,
    counts: Result<Vec<KernelProfile>, Reason>,
}

/// One launch of the original and one of each placement, all from the same inputs.
pub(crate) struct Round {
    pub(crate) original: Vec<Digest>,
    pub(crate) counted: Vec<Trial>,
}

/// What became of verifying a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Both placements gave the original's results, and the same counts.
    Same,
    /// Only one placement ran. It gave the original's results.
    SameResults,
    /// These arguments differ from run to run. The others are the original's.
    ResultsVary(BTreeSet<u32>),
    /// The results are the original's, and the counts differ from run to run.
    CountsVary,
    Unverified(Obstacle),
    /// The kernel must run as the original.
    Rejected(Reason),
}

impl Trial {
    /// A launch of `work_items` of `kernel` that has left `results`, and `buffer` as its counters.
    pub(crate) fn new(
        (map, buffer): (&Map, &[u8]),
        kernel: &str,
        work_items: u64,
        results: Vec<Digest>,
    ) -> Self {
        let counts = || {
            let mut decoded = map.decode_each(buffer).map_err(|_| reasons::stray())?;
            let failed = |one: &&counters::Skipped| one.code == counters::SkipCode::FailedCheck;
            if let Some(skipped) = decoded.skipped.iter().find(failed) {
                return Err(SkipCode::FailedCheck.because(&skipped.reason));
            }
            for counts in decoded.kernels.iter_mut() {
                if counts.name == kernel {
                    Enqueued { launches: 1, work_items, has_unknown_sizes: false }.check(counts)?;
                }
                // Where the lanes of a warp meet again is up to the compiler.
                counts.functions.iter_mut().for_each(|one| one.warps = Default::default());
            }
            Ok(decoded.kernels)
        };
        Self { placement: map.layout.placement, results, counts: counts() }
    }
}

/// How the values that some trials gave relate to those of their reference.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Match {
    Same,
    Races,
    Differs,
}

/// A reference that differs from itself shows a race. With atomics, so do trials that hit its value
/// only at times: a scheduler may well run the reference in one order every time.
fn compare<T: PartialEq>(reference: &[T], values: &[T], has_atomics: bool) -> Match {
    let is_first = |value: &T| Some(value) == reference.first();
    if !reference.iter().all(is_first) {
        Match::Races
    } else if values.iter().all(is_first) {
        Match::Same
    } else if has_atomics && values.iter().any(is_first) {
        Match::Races
    } else {
        Match::Differs
    }
}

/// The verdict on `rounds`, unless it takes another round.
pub(crate) fn judge(rounds: &[Round], has_atomics: bool) -> Option<Verdict> {
    let first = rounds.first()?;
    let reject = |reason| (rounds.len() >= MOST_ROUNDS).then_some(Verdict::Rejected(reason));
    let trials = |placement| {
        let all = rounds.iter().flat_map(|round| &round.counted);
        all.filter(move |trial| trial.placement == placement)
    };
    let (mut racing, mut changes) = (BTreeSet::new(), Vec::new());
    for &Trial { placement, .. } in &first.counted {
        let mut changed = BTreeSet::new();
        for (at, &Digest { argument, .. }) in first.original.iter().enumerate() {
            let originals = Vec::from_iter(rounds.iter().map(|round| round.original.get(at)));
            let own = Vec::from_iter(trials(placement).map(|trial| trial.results.get(at)));
            match compare(&originals, &own, has_atomics) {
                Match::Same => {}
                Match::Races => _ = racing.insert(argument),
                Match::Differs => _ = changed.insert(argument),
            }
        }
        changes.push((placement, changed));
    }
    changes.iter_mut().for_each(|(_, changed)| changed.retain(|own| !racing.contains(own)));
    if changes.iter().any(|(_, changed)| !changed.is_empty()) {
        return reject(changed_result(&changes));
    }
    let counts = |placement| trials(placement).map(|trial| trial.counts.as_ref()).collect();
    let counts: [Result<Vec<_>, _>; 2] = [Placement::EveryBlock, Placement::Tuned].map(counts);
    let counts = match counts {
        [Err(reason), _] | [_, Err(reason)] => return Some(Verdict::Rejected(reason.clone())),
        [Ok(every_block), Ok(tuned)] => (!every_block.is_empty() && !tuned.is_empty())
            .then(|| compare(&every_block, &tuned, has_atomics)),
    };
    match counts {
        Some(Match::Differs) => reject(SkipCode::FailedCheck.because(
            "--verify found that the two placements give different counts for the same launch",
        )),
        _ if !racing.is_empty() => Some(Verdict::ResultsVary(racing)),
        Some(Match::Races) => Some(Verdict::CountsVary),
        Some(Match::Same) => Some(Verdict::Same),
        None => Some(Verdict::SameResults),
    }
}

/// `changes` has the arguments that each placement changes.
fn changed_result(changes: &[(Placement, BTreeSet<u32>)]) -> Reason {
    let all = BTreeSet::from_iter(changes.iter().flat_map(|(_, changed)| changed).copied());
    let arguments = arguments(&all);
    SkipCode::ChangedResult.because(match changes.iter().find(|(_, own)| own.is_empty()) {
        None => format!("--verify found that with counters it leaves other results in {arguments}"),
        Some((harmless, _)) => format!(
            "--verify found that with one placement it leaves other results in {arguments}; \
             --placement {harmless} gave the original's, so try that without --verify"
        ),
    })
}

/// As in "arguments 0, 2".
pub(super) fn arguments(indexes: &BTreeSet<u32>) -> String {
    let list = Vec::from_iter(indexes.iter().map(u32::to_string)).join(", ");
    format!("argument{} {list}", if indexes.len() == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use bbprof_counters::ModuleId;

    use super::*;

    /// The result of the original, and the result and the counts of tuned and of every-block.
    type Outcomes = (u64, [(u64, u64); 2]);

    /// The verdict, and how many rounds it took. Argument 0 always has the same result.
    fn verdict(has_atomics: bool, outcomes: impl Fn(u64) -> Outcomes) -> (Verdict, usize) {
        let results = |value| vec![Digest { argument: 0, value: 0 }, Digest { argument: 2, value }];
        let mut rounds = Vec::new();
        loop {
            let (original, counted) = outcomes(rounds.len() as u64);
            let trial = |(placement, (result, work_items))| {
                let mut counts = KernelProfile::new("k", ModuleId(0));
                counts.work_items = work_items;
                Trial { placement, results: results(result), counts: Ok(vec![counts]) }
            };
            let placements = [Placement::Tuned, Placement::EveryBlock].into_iter();
            let counted = placements.zip(counted).map(trial).collect();
            rounds.push(Round { original: results(original), counted });
            if let Some(verdict) = judge(&rounds, has_atomics) {
                return (verdict, rounds.len());
            }
        }
    }

    fn rejection(has_atomics: bool, outcomes: impl Fn(u64) -> Outcomes) -> Reason {
        match verdict(has_atomics, outcomes) {
            (Verdict::Rejected(reason), MOST_ROUNDS) => reason,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn agreement_takes_one_round() {
        assert_eq!(verdict(true, |_| (7, [(7, 1); 2])), (Verdict::Same, 1));
    }

    #[test]
    fn an_original_that_differs_from_itself_races() {
        let varies = Verdict::ResultsVary([2].into());
        assert_eq!(verdict(false, |round| (round / 4, [(9, 1); 2])), (varies, 5));
    }

    #[test]
    fn an_occasional_difference_is_a_race_only_with_atomics() {
        let outcomes = |round| (7, [(5 + round, 1), (7, 1)]);
        assert_eq!(verdict(true, outcomes), (Verdict::ResultsVary([2].into()), 3));
        assert_eq!(rejection(false, outcomes).code, SkipCode::ChangedResult);
    }

    #[test]
    fn results_that_vary_only_with_counters_are_changed() {
        let reason = rejection(true, |round| (7, [(8 + round, 1), (7, 1)]));
        assert!(reason.text.contains("argument 2; --placement every-block gave"), "{reason}");
    }

    #[test]
    fn counts_may_differ_only_if_they_race() {
        assert_eq!(rejection(true, |_| (7, [(7, 1), (7, 2)])).code, SkipCode::FailedCheck);
        assert_eq!(verdict(true, |round| (7, [(7, 9), (7, round)])), (Verdict::CountsVary, 2));
    }
}
