//! Tells the reader of a profile what was verified, and what was not.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_protocol::Obstacle;

use super::judge::{Verdict, arguments};
use crate::kernel_names::listed;

/// A note for each kind of verdict, with its kernels. Those that were rejected are listed as
/// skipped, and need none.
pub(crate) fn notes<'a>(verdicts: impl IntoIterator<Item = (&'a str, Verdict)>) -> Vec<String> {
    let mut kernels = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, verdict) in verdicts {
        if let Some(sentence) = sentence(&verdict) {
            kernels.entry(sentence).or_default().insert(name);
        }
    }
    if kernels.is_empty() {
        return vec!["Verified: no kernel, since none was counted.".into()];
    }
    let note = |((head, why), names)| format!("{head}: {}. {why}.", listed(names));
    let (verified, others): (Vec<_>, _) = kernels.into_iter().partition(|(key, _)| key.0 == WHOLE);
    verified.into_iter().chain(others).map(note).collect()
}

const WHOLE: &str = "Verified";
const IN_PART: &str = "Verified in part";
const RACE: &str = "from run to run, as with racing atomics";

fn sentence(verdict: &Verdict) -> Option<(&'static str, String)> {
    Some(match verdict {
        Verdict::Same => (
            WHOLE,
            "In one launch, both placements gave the original's results and the same counts".into(),
        ),
        Verdict::SameResults => (
            IN_PART,
            "The results are the original's, but the other placement did not run, so the counts \
             were not compared"
                .into(),
        ),
        Verdict::ResultsVary(racing) => (
            IN_PART,
            format!(
                "The results in {} differ {RACE}; any others are the original's",
                arguments(racing)
            ),
        ),
        Verdict::CountsVary => {
            (IN_PART, format!("The results are the original's, but the counts differ {RACE}"))
        }
        Verdict::Unverified(obstacle) => ("Not verified", why(*obstacle)),
        Verdict::Rejected(_) => return None,
    })
}

fn why(obstacle: Obstacle) -> String {
    let why = match obstacle {
        Obstacle::OtherApi => "--verify works on OpenCL, not on CUDA or Vulkan",
        Obstacle::CommandBuffer => "A launch in a command buffer cannot be tried apart",
        Obstacle::Printf => "Each trial would repeat the output of printf",
        Obstacle::Pipe => "A pipe cannot be copied",
        Obstacle::DeviceEnqueue => "Kernels that the device enqueues cannot be tried apart",
        Obstacle::Variables => "Program-scope variables cannot be copied",
        Obstacle::SharedMemory => "Shared virtual memory (SVM or USM) cannot be copied",
        Obstacle::PointerFromInteger => {
            "A pointer that is made from an integer may lead out of the copies"
        }
        Obstacle::OpaqueArgument => "An argument is of a kind that cannot be copied",
        Obstacle::UnusualImage => {
            "An image has several levels or samples, or shares memory with another argument"
        }
        Obstacle::Waiting => {
            "The launches waited for a user event, or for commands that did not finish"
        }
        Obstacle::NoCopy(status) => {
            return format!("The driver made no copy of the arguments (error {status})");
        }
        Obstacle::NoTrial(status) => return format!("The driver ran no trial (error {status})"),
    };
    why.into()
}
