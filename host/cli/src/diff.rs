//! `bbprof diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bbprof_report::{Error, Gate, Metric, Percent, Renaming};

use crate::{files, progress, terminal};

/// Compares two profiles by kernel, class and line, and can fail on growth
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof diff main.json branch.json
  bbprof diff main.json branch.json --fail-above 2%
  bbprof diff main.json branch.json --fail-above 0% --metric flops --metric global-bytes
  bbprof diff bbprof.json --pair naive=tiled
  bbprof diff main.json branch.json -o changes.html")]
pub(crate) struct Diff {
    /// The baseline
    old: PathBuf,
    /// The profile to judge; with --pair, the baseline itself by default
    #[arg(required_unless_present = "pairs")]
    new: Option<PathBuf>,
    /// Exit with status 1 if a kernel, or all together, grew by more than this; also if counts
    /// went missing, or the builds cannot be compared
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    fail_above: Option<Percent>,
    /// What to compare: instructions, warp-instructions, flops, f64-flops, math-calls, atomics,
    /// barriers, SPACE-bytes (as in global-bytes) or CLASS-instructions (memory-instructions)
    #[arg(
        long = "metric",
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "instructions"
    )]
    metrics: Vec<Metric>,
    /// Compare only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Compare a kernel with a successor of another name; it can be repeated
    #[arg(long = "pair", value_name = "OLD=NEW")]
    pairs: Vec<Renaming>,
    /// Also write the comparison as one HTML page, which works offline
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
}

impl Diff {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let inputs = Vec::from_iter([&self.old].into_iter().chain(&self.new).map(PathBuf::as_path));
        let page =
            self.output.as_ref().map(|path| files::Output::new(path, &inputs)).transpose()?;
        let mut old = files::open_profile(&self.old)?;
        let mut new =
            self.new.map_or_else(|| Ok(old.clone()), |path| files::open_profile(&path))?;
        bbprof_report::pair(&mut old, &mut new, &self.pairs)?;
        if let Some(name) = &self.kernel {
            bbprof_report::select(&mut old, name)?;
            match bbprof_report::select(&mut new, name) {
                // That the kernel is gone is a finding, and no mistake in its name.
                Err(Error::NoKernel { .. }) => (new.kernels, new.skipped) = Default::default(),
                chosen => chosen?,
            }
        }
        let gate = Gate { metrics: self.metrics, fail_above: self.fail_above };
        let options = terminal::text_options(&std::io::stdout());
        progress::step("comparing");
        let comparison = bbprof_report::diff(&old, &new, &gate, &options);
        // A page on standard output stands alone.
        if page.as_ref().is_none_or(|page| page.file().is_some()) {
            terminal::print(comparison.text)?;
        }
        if let Some(page) = page {
            page.write(bbprof_report::diff_html(&old, &new, &gate).text.as_bytes())?;
        }
        Ok(if comparison.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
