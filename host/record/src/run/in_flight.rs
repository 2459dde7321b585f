//! Says what drivers were doing when a process ended, and which flags to try.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use bbprof_counters::Placement;
use bbprof_protocol::ModuleKey;
use bbprof_protocol::in_flight::{self, Activity};

use super::options::RunOptions;
use crate::kernel_names::{listed, pattern};
use crate::modules::Modules;

/// The file in which one process marks what is in flight.
pub(super) struct Marks(PathBuf);

impl Marks {
    /// The file is filled now, since a full disk would later kill the process that has mapped it.
    pub(super) fn create(socket: &Path, process_number: u32) -> Option<Self> {
        let marks = Self(in_flight::path(socket, process_number));
        fs::write(&marks.0, vec![0; in_flight::BYTES]).ok().map(|()| marks)
    }

    pub(super) fn read(self) -> Vec<Activity> {
        in_flight::under_way(&fs::read(&self.0).unwrap_or_default())
    }
}

impl Drop for Marks {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// A note on the `activities` that `process` left unfinished, if there are any.
pub(super) fn note(
    process: u32,
    activities: &[Activity],
    modules: &Modules,
    options: &RunOptions,
) -> Option<String> {
    // Each state, with its kernels. The counted ones are also suspects.
    let (mut states, mut suspects) = (Vec::<(String, Vec<String>)>::new(), Vec::new());
    let mut placement = None;
    for activity in activities {
        let (kernels, module, state) = match activity {
            Activity::Launch { kernel, module, is_trial } => {
                let state = if *is_trial { "in a trial of --verify" } else { "launched" };
                (vec![kernel.clone()], *module, state)
            }
            Activity::Unreported => continue,
            Activity::Build(key) => {
                (kernels_of(*key, modules), Some(*key), "being compiled by the driver")
            }
        };
        let own = module.and_then(|key| Some(modules.get(key)?.map()?.layout.placement));
        let state = match own {
            Some(placement) => format!("{state} with {placement} counters"),
            None => format!("{state} without counters"),
        };
        placement = placement.or(own);
        if module.is_some() {
            add_new(&mut suspects, &kernels);
        }
        match states.iter_mut().find(|(known, _)| *known == state) {
            Some((_, known)) => add_new(known, &kernels),
            None => states.push((state, kernels)),
        }
    }
    let item = |(state, kernels): &(_, Vec<String>)| {
        format!("{} ({state})", listed(kernels.iter().map(String::as_str)))
    };
    let items = Vec::from_iter(states.iter().map(item)).join("; ");
    let flags = flags_to_try(&suspects, placement, options);
    (!states.is_empty()).then(|| format!("In flight when process {process} ended: {items}.{flags}"))
}

/// A note for a command that ended with `status` and with no kernel marked, if it crashed.
pub(super) fn note_on_crash(status: ExitStatus, options: &RunOptions) -> Option<String> {
    let faults = [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV];
    status.signal().filter(|signal| faults.contains(signal))?;
    let flags = flags_to_try(&[], None, options);
    Some(format!(
        "The command crashed with no kernel in flight, as far as bbprof could see.{flags}"
    ))
}

fn add_new(list: &mut Vec<String>, more: &[String]) {
    let new = Vec::from_iter(more.iter().filter(|name| !list.contains(name)).cloned());
    list.extend(new);
}

fn kernels_of(key: ModuleKey, modules: &Modules) -> Vec<String> {
    let module = modules.get(key);
    module.iter().flat_map(|one| &one.prepared.kernels).map(|(name, _)| name.clone()).collect()
}

/// A sentence that starts with a space, unless nothing is left to try. The `suspects` had counters
/// of `placement`.
fn flags_to_try(suspects: &[String], placement: Option<Placement>, options: &RunOptions) -> String {
    if !options.has_counters() {
        return String::new();
    }
    let mut flags = Vec::new();
    if !suspects.is_empty() {
        let names = Vec::from_iter(suspects.iter().map(String::as_str));
        flags.push(format!("--exclude {}", pattern(&names).unwrap_or_else(|| "REGEX".into())));
    }
    match placement {
        // A trial of the other placement did it.
        Some(own) if own != options.counters.placement => flags.push("no --verify".into()),
        Some(Placement::Tuned) => flags.push(format!("--placement {}", Placement::EveryBlock)),
        Some(Placement::EveryBlock) => flags.push(format!("--placement {}", Placement::Tuned)),
        None => {}
    }
    flags.extend((!options.verify).then(|| "--verify".into()));
    flags.push("--time-only".into());
    format!(" If it does not end so without bbprof, try {}.", flags.join(", or "))
}
