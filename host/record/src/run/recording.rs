//! One run of an application, from its start to its profile.

use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bbprof_counters::Profile;

use super::application::RunFolder;
use super::error::RunError;
use super::options::RunOptions;
use super::regions::Offloads;
use super::server::Server;
use super::signals::SignalRelay;
use super::{source_files, survivors};
use crate::modules::Modules;
use crate::progress::Progress;

/// How long processes that outlive the command get to end too.
const GRACE: Duration = Duration::from_secs(2);

const NO_KERNEL: &str = "No kernel was launched, as far as bbprof could see. The application may \
    have found no device, or use an API other than OpenCL, CUDA and Vulkan. bbprof also cannot see into a \
    program that is linked statically or set-user-ID, runs in a container or on another machine, \
    or is started without LD_PRELOAD and BBPROF_SOCKET in its environment.";

/// What was seen of an application that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recording {
    /// How it ended.
    pub status: ExitStatus,
    /// What its processes launched.
    pub profile: Profile,
    /// What its OpenMP and OpenACC regions cost.
    pub offloads: Offloads,
}

/// Runs `command` to its end, and records the kernels that it and its children launch.
pub fn run(
    command: &mut Command,
    options: RunOptions,
    relay: &mut SignalRelay,
    progress: Arc<dyn Progress>,
) -> Result<Recording, RunError> {
    let folder = RunFolder::new()?;
    let modules = Modules::new(options.counters, folder.path());
    if options.has_counters() {
        command.envs(modules.environment.clone());
    }
    let server = Server::start(&folder.socket(), modules, options, progress.clone())
        .map_err(|error| RunError::Listen { socket: folder.socket(), error })?;
    let status = folder.run(command, relay);
    let status =
        status.map_err(|error| RunError::Start { program: command.get_program().into(), error })?;

    progress.step("solving the counts");
    let deadline = Instant::now() + GRACE;
    let survivors = survivors::left_at(deadline, &folder.socket());
    let (mut profile, offloads) = server.finish(status, deadline);
    source_files::find(&mut profile, command);
    let words = [command.get_program()].into_iter().chain(command.get_args());
    profile.command = words.map(|word| word.to_string_lossy().into()).collect();
    let has_launched = !profile.kernels.is_empty()
        || !profile.skipped.is_empty()
        || !profile.trials.is_empty()
        || server.has_window();
    if let Some(survivors) = survivors {
        profile.notes.insert(0, format!(
            "Still running when the command ended: {survivors}. What they launch from now on is not \
             in the profile, so have the command wait for them. {} is left for them to load.",
            folder.keep_library().display()
        ));
    } else if !has_launched && profile.regions.is_empty() && profile.partial.is_none() {
        profile.notes.push(server.overtaken_by.get().map_or(NO_KERNEL.into(), |library| {
            format!(
                "No kernel was seen. OpenCL calls went to {library}, which is loaded ahead of \
                 bbprof and does not pass them on. Run the application without it."
            )
        }));
    }
    Ok(Recording { status, profile, offloads })
}
