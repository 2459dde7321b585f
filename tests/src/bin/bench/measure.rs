//! Times and sizes of whole programs, and the statistics that the tables use.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bbprof_tests::tools::output;

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// A ratio under 1 counts as 1, so that noise on one kernel cannot pay for another.
fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.max(1.0).ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// One of bbprof's programs, which `scripts/bench` builds beside this one.
pub(crate) fn program(name: &str) -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}

/// The median wall time of each command, in seconds, over interleaved runs. `prepare` comes before
/// each round.
pub(crate) fn seconds(
    commands: &mut [Command],
    rounds: usize,
    prepare: impl Fn() -> Result<()>,
) -> Result<Vec<f64>> {
    let mut times = vec![Vec::new(); commands.len()];
    for _ in 0..rounds {
        prepare()?;
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let start = Instant::now();
            let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
            ensure!(status.success(), "{command:?} ended with {status}");
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(times.into_iter().map(median).collect())
}

/// The peak resident memory of `command`, in bytes.
pub(crate) fn peak_bytes(command: &Command) -> Result<f64> {
    Ok(usage(command)?.1)
}

/// The CPU seconds and the peak resident bytes of `command`. A process starts with the peak of the
/// one that spawned it, so a small one does that.
pub(crate) fn usage(command: &Command) -> Result<(f64, f64)> {
    const SCRIPT: &str = "import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status != 0)";
    let mut python = Command::new("python3");
    python.args(["-S", "-c", SCRIPT]).arg(command.get_program()).args(command.get_args());
    let printed = output(&mut python)?;
    let figures = printed.lines().last().and_then(|line| line.split_once(' '));
    let (seconds, kibibytes) = figures.context("no figures were printed")?;
    Ok((seconds.parse()?, kibibytes.parse::<f64>()? * 1024.0))
}

fn worst(ratios: &[f64]) -> f64 {
    ratios.iter().copied().fold(0.0, f64::max)
}

type Summary = fn(&[f64]) -> f64;

/// The last rows of a table of ratios.
pub(crate) const SUMMARIES: [(&str, Summary); 2] =
    [("geometric mean", geometric_mean), ("worst", worst)];
