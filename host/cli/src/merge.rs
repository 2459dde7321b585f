//! `bbprof merge`.

use std::path::PathBuf;

use anyhow::Result;
use bbprof_counters::Profile;

use crate::files::{self, Output};
use crate::terminal;

/// Joins profiles into one, summing the kernels that they share
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bbprof merge bbprof.rank*.json -o all.json")]
pub(crate) struct Merge {
    /// The profiles
    #[arg(required = true, value_name = "PROFILE")]
    profiles: Vec<PathBuf>,
    /// Where to write their sum
    #[arg(short, long, value_name = "PROFILE")]
    output: PathBuf,
    /// Keep the code that never ran as plain JSON, for programs that read it from the file
    #[arg(long)]
    unpacked: bool,
}

impl Merge {
    pub(crate) fn run(self) -> Result<()> {
        let inputs: Vec<_> = self.profiles.iter().map(PathBuf::as_path).collect();
        let output = Output::new(&self.output, &inputs)?;
        let sum = inputs.into_iter().map(files::open_profile).sum::<Result<Profile>>()?;
        // Sources are not read here: this machine's files may not be the ones that ran.
        let staged = output.stage(|out| match self.unpacked {
            true => sum.write_unpacked_json(out),
            false => sum.write_json(out),
        });
        staged?.commit()?;
        terminal::say(&format!("profile written to {}", self.output.display()));
        Ok(())
    }
}
