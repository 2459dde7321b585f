//! `bbprof run`: starts the application with the injected library, and serves that library.

mod account;
mod application;
mod compile;
mod cuda;
mod flags;
mod modules;
mod regions;
mod server;
mod signals;
mod toolchain;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Result;
use bbprof_counters::{Placement, Profile, limits};
use bbprof_pipeline::Options;
use bbprof_protocol::Settings;
use regex_lite::Regex;

use application::Stage;
use modules::Modules;
pub(crate) use regions::{Offloads, Seen};
use server::Server;
pub(crate) use signals::{Relay, die_of};
pub(crate) use toolchain::tools_found;

use crate::detail::Detail;
use crate::files::{DEFAULT_PROFILE, Output};
use crate::terminal;

const NO_KERNEL: &str = "No kernel was launched, as far as bbprof could see. The application may \
    have found no device, or use an API other than OpenCL and CUDA. bbprof also cannot see into a \
    program that is linked statically or set-user-ID, runs in a container or on another machine, \
    or is started without LD_PRELOAD and BBPROF_SOCKET in its environment.";

/// Profiles every kernel that an unmodified application launches
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof run -- ./app --size 4096
  bbprof run --kernel 'gemm|scan' -o gemm.json -- python train.py
  mpirun -n 4 bbprof run -- ./app     writes bbprof.rank0.json and so on, for `bbprof merge`

Environment:
  BBPROF_CACHE        the folder for rewritten modules [default: ~/.cache/bbprof]
  BBPROF_CLANG, BBPROF_LLVM_SPIRV, BBPROF_SPIRV_LINK
                      the tools for OpenCL programs that come as source or in parts")]
pub(crate) struct Run {
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,
    /// Count only the kernels whose names match; the others are listed and timed
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// `tuned`, or `every-block` for a plain atomic add in each block; the counts are the same
    #[arg(long, default_value_t, value_parser = crate::detail::placement())]
    placement: Placement,
    /// What to count
    #[arg(long, value_enum, default_value_t)]
    detail: Detail,
    /// Also keep the counts of each launch
    #[arg(long)]
    per_launch: bool,
    /// Run the original kernels, without counters, for their times
    #[arg(long, conflicts_with_all = ["kernel", "placement", "detail", "per_launch"])]
    time_only: bool,
    /// Let NVIDIA's OpenCL take SPIR-V, by lowering it to PTX
    #[arg(long)]
    provide_il: bool,
    /// The application and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Which kernels the user wants counts of.
struct Choice {
    kernel: Option<Regex>,
    settings: Settings,
}

impl Choice {
    /// Succeeds if any of `kernels` is wanted, and otherwise gives the reason to skip them.
    fn wants<'a>(&self, mut kernels: impl Iterator<Item = &'a str>) -> Result<(), String> {
        match &self.kernel {
            _ if self.settings.time_only => Err("run with --time-only".into()),
            Some(pattern) if !kernels.any(|name| pattern.is_match(name)) => {
                Err("not selected by --kernel".into())
            }
            _ => Ok(()),
        }
    }
}

impl Run {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let program = Path::new(&self.command[0]);
        let named: Vec<&Path> = self.command.iter().map(Path::new).collect();
        let output = Output::new(&for_this_rank(&self.output), &named)?;
        let mut options = Options::default();
        (options.placement, options.warps) = (self.placement, self.detail == Detail::Warps);
        let settings = Settings {
            per_launch: self.per_launch,
            time_only: self.time_only,
            provide_il: self.provide_il,
            stopwatch: None,
            timeline: limits::TIMELINE_LAUNCHES,
        };
        let mut command = Command::new(program);
        command.args(&self.command[1..]);
        let mut relay = Relay::new()?;
        let Observed { status, mut profile, .. } =
            match observe(&mut command, &mut relay, options, self.kernel, settings)? {
                Ok(observed) => observed,
                Err(error) => return Ok(application::cannot_start(program, &error)),
            };

        profile.command = self.command.iter().map(|word| word.to_string_lossy().into()).collect();
        let has_launched = !profile.kernels.is_empty() || !profile.skipped.is_empty();
        if !has_launched && profile.regions.is_empty() && profile.partial.is_none() {
            profile.notes.push(NO_KERNEL.into());
        }
        match output.write_profile(profile) {
            Err(error) if status.success() => return Err(error),
            Err(error) => drop(terminal::conclude(Err(error))),
            Ok(()) => {}
        }
        Ok(signals::end_like(status))
    }
}

/// What was seen of an application that has ended.
pub(crate) struct Observed {
    pub(crate) status: ExitStatus,
    pub(crate) profile: Profile,
    pub(crate) offloads: Offloads,
}

/// Runs `command` with the injected library. The inner error says that it could not be started.
pub(crate) fn observe(
    command: &mut Command,
    relay: &mut Relay,
    options: Options,
    kernel: Option<Regex>,
    settings: Settings,
) -> Result<io::Result<Observed>> {
    let stage = Stage::new()?;
    let modules = Modules::new(options, stage.folder());
    if !settings.time_only {
        command.envs(modules.environment.clone());
    }
    let server = Server::start(&stage.socket(), modules, Choice { kernel, settings })?;
    Ok(stage.run(command, relay).map(|status| {
        crate::progress::step("solving the counts");
        let (profile, offloads) = server.finish();
        Observed { status, profile, offloads }
    }))
}

/// `path`, with the rank before its extension if an MPI launcher started this process.
fn for_this_rank(path: &Path) -> PathBuf {
    let number = |name| std::env::var(name).ok()?.parse::<u32>().ok();
    // Slurm gives a plain batch script a rank too.
    let slurm = || number("SLURM_PROCID").filter(|_| number("SLURM_STEP_NUM_TASKS") > Some(1));
    let launchers =
        ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"];
    match launchers.into_iter().find_map(number).or_else(slurm) {
        Some(rank) if path.is_file() || !path.exists() => {
            let mut ending = OsString::from(format!("rank{rank}"));
            ending.extend(path.extension().into_iter().flat_map(|own| [".".as_ref(), own]));
            path.with_extension(ending)
        }
        _ => path.into(),
    }
}
