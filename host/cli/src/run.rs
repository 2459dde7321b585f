//! `bbprof run`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::Result;
use bbprof_counters::Placement;
use bbprof_record::{Recording, RunError, RunOptions, SignalRelay};
use regex_lite::Regex;

use crate::detail::Details;
use crate::files::{DEFAULT_PROFILE, Output};
use crate::terminal;

/// Profiles every kernel that an unmodified application launches
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof run -- ./app --size 4096
  bbprof run --kernel 'gemm|scan' -o gemm.json -- python train.py
  bbprof run --stacks --time-pass --capture step -- python train.py
  bbprof run --detail memory --time-pass -- ./app     says why kernels are slow
  bbprof run --verify -- ./app        checks that counters change no result
  mpirun -n 4 bbprof run -- ./app     writes bbprof.rank0.json and so on, for `bbprof merge`

Environment:
  BBPROF_CACHE        the folder for rewritten modules [default: ~/.cache/bbprof]
  BBPROF_CUPTI        the CUPTI library that times CUDA kernels, or `off`
  BBPROF_CLANG, BBPROF_LLVM_SPIRV, BBPROF_SPIRV_LINK
                      the tools for OpenCL programs that come as source or in parts")]
pub(crate) struct Run {
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,
    /// Count only the kernels whose names match; the others are listed and timed
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,
    /// Run the kernels whose names match as their originals; they are listed and timed
    #[arg(long, value_name = "REGEX")]
    exclude: Vec<Regex>,
    /// At each kernel's first launch, compare both placements with the original, on copies of its
    /// buffers; if they differ, it runs as the original (OpenCL)
    #[arg(long)]
    verify: bool,
    /// `tuned`, or `every-block` for a plain atomic add in each block; the counts are the same
    #[arg(long, default_value_t, value_parser = crate::detail::placement())]
    placement: Placement,
    #[command(flatten)]
    details: Details,
    /// Also keep the counts of each launch
    #[arg(long)]
    per_launch: bool,
    /// Also keep launches, times and counts by the Python and native calls that made them
    #[arg(long)]
    stacks: bool,
    /// Run the original kernels, without counters, for their times
    #[arg(long, conflicts_with_all = ["kernel", "exclude", "verify", "placement", "detail", "warp_size", "per_launch"])]
    time_only: bool,
    /// Run the command a second time, without counters, for true times and a roofline
    #[arg(long, conflicts_with = "time_only")]
    time_pass: bool,
    /// Record only while a range of this name is open
    #[arg(long, value_name = "RANGE")]
    capture: Option<String>,
    /// Record all launches, though the application calls cudaProfilerStart or bbprof.capture
    #[arg(long, conflicts_with = "capture")]
    capture_all: bool,
    /// Leave out the first N launches of each process, or of its capture window
    #[arg(long, value_name = "N", default_value_t)]
    skip_launches: u64,
    /// Record at most N launches of each process
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_launches: Option<u64>,
    /// Let NVIDIA's OpenCL take SPIR-V, by lowering it to PTX
    #[arg(long)]
    provide_il: bool,
    /// The application and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let options = self.options()?;
        let named: Vec<&Path> = self.command.iter().map(Path::new).collect();
        let output = Output::new(&for_this_rank(&self.output), &named)?;
        let mut relay = SignalRelay::new()?;
        let record = |options, relay: &mut SignalRelay| {
            let mut command = Command::new(&self.command[0]);
            bbprof_record::run(
                command.args(&self.command[1..]),
                options,
                relay,
                Arc::new(terminal::OnTerminal),
            )
        };
        let Recording { mut status, mut profile, .. } = match record(options.clone(), &mut relay) {
            Ok(recording) => recording,
            Err(error) => return failed(error),
        };
        if self.time_pass {
            let mut options = options;
            (options.time_only, options.verify, options.per_launch) = (true, false, false);
            let failure = match (status.success() && relay.stop().is_none())
                .then(|| record(options, &mut relay))
            {
                Some(Ok(timed)) if timed.status.success() => {
                    bbprof_record::take_times(&mut profile, timed.profile);
                    bbprof_record::add_peaks(&mut profile, &terminal::OnTerminal);
                    None
                }
                Some(Ok(timed)) => {
                    status = timed.status;
                    Some(format!("the second run ended with {status}"))
                }
                Some(Err(error)) => Some(error.to_string()),
                None => Some("the first run failed or was stopped, so there was no second".into()),
            };
            profile
                .notes
                .splice(..0, failure.map(|why| format!("Times are with counters: {why}.")));
        }
        match output.write_profile(profile) {
            Err(error) if status.success() => return Err(error),
            Err(error) => drop(terminal::conclude(Err(error))),
            Ok(()) => {}
        }
        Ok(bbprof_record::end_like(status))
    }

    fn options(&self) -> Result<RunOptions> {
        let mut options = RunOptions::default();
        options.counters = self.details.options(self.placement)?;
        options.kernel = self.kernel.clone();
        options.exclude.clone_from(&self.exclude);
        options.verify = self.verify;
        options.per_launch = self.per_launch;
        options.stacks = self.stacks;
        options.capture.clone_from(&self.capture);
        options.capture_all = self.capture_all;
        options.skip_launches = self.skip_launches;
        options.max_launches = self.max_launches;
        options.time_only = self.time_only;
        options.provide_il = self.provide_il;
        Ok(options)
    }
}

/// An application that cannot be started gives the status that a shell would.
fn failed(error: RunError) -> Result<ExitCode> {
    let RunError::Start { error: cause, .. } = &error else { return Err(error.into()) };
    let status = if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
    terminal::conclude(Err(error.into()));
    Ok(ExitCode::from(status))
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
