//! `bbprof report`.

use std::path::PathBuf;

use anyhow::Result;
use bbprof_report::TextOptions;

use crate::files::{self, Output};
use crate::terminal;

/// Shows what a profile holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof report bbprof.json
  bbprof report bbprof.json --format json -o counts.json")]
pub(crate) struct Report {
    /// The profile, or - for standard input
    profile: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Report {
    pub(crate) fn run(self) -> Result<()> {
        let output = self.output.map(|path| Output::new(&path, &[&self.profile])).transpose()?;
        let profile = files::open_profile(&self.profile)?;
        let options = match output {
            Some(_) => TextOptions::default(),
            None => terminal::text_options(&std::io::stdout()),
        };
        let report = match self.format {
            Format::Text => bbprof_report::text(&profile, &options),
            Format::Json => bbprof_report::json(&profile),
        };
        match output {
            Some(output) => output.write(report.as_bytes()),
            None => terminal::print(report),
        }
    }
}
