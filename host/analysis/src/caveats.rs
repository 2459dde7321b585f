//! What a reader must know to take the counts rightly.

use bbprof_counters::Profile;

use crate::credit::is_runtime;
use crate::kernel::KernelFigures;
use crate::names::{brief, clipped, demangle};

const ESTIMATES: &str =
    "requests, footprints and lanes that are marked ~ are estimates, from a sample of addresses";

/// What concerns the profile as a whole.
pub fn notes(profile: &Profile) -> Vec<String> {
    let unknown = profile.unknown_fields().join(", ");
    let newer = (!unknown.is_empty()).then(|| {
        format!("the profile is from a newer release, and this report leaves out {unknown}")
    });
    newer.into_iter().chain(profile.notes.iter().cloned()).collect()
}

/// All that qualifies the counts, each once.
pub fn caveats(profile: &Profile, kernels: &[KernelFigures]) -> Vec<String> {
    let mut notes = notes(profile);
    for kernel in kernels {
        notes.extend(kernel.uncounted().map(|(function, reason)| {
            let [kernel, function] =
                [&kernel.name, &function].map(|name| clipped(&brief(name), 60));
            format!("the counts of {kernel} leave out {function}: {reason}")
        }));
        if let Some(sharing) = kernel.counts.shared.as_ref().filter(|_| !is_runtime(kernel.counts))
        {
            let mut callers: Vec<String> =
                sharing.kernels.iter().map(|k| clipped(&brief(&demangle(k)), 60)).collect();
            callers.extend(sharing.other_modules.then(|| "other modules".into()));
            notes.push(format!(
                "{} cannot be credited to one kernel, and are in no kernel's counts; \
                 possible callers: {}",
                kernel.name,
                callers.join(", ")
            ));
        }
        if !kernel.unrecorded.is_empty() {
            let opcodes = Vec::from_iter(kernel.unrecorded.keys().take(3).copied()).join(", ");
            notes.push(format!(
                "the requests and the footprint of {} leave out {opcodes}",
                clipped(&brief(&kernel.name), 60)
            ));
        }
        notes.extend(kernel.module.notes.iter().cloned());
    }
    notes.extend(kernels.iter().any(|kernel| kernel.work.is_estimate).then(|| ESTIMATES.into()));
    let mut seen = rustc_hash::FxHashSet::default();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}
