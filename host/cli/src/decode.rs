//! `bbprof decode`.

use std::path::PathBuf;

use anyhow::Result;
use bbprof_counters::{Map, limits};

use crate::files::{self, DEFAULT_PROFILE, Output};

/// Makes a profile from the counters of a module that you launched yourself
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bbprof decode in.instrumented.spv.map.json counters.bin -o profile.json")]
pub(crate) struct Decode {
    /// The map that was written with the instrumented module
    map: PathBuf,
    /// The raw bytes of the counter buffer, or - for standard input
    counters: PathBuf,
    /// Where to write the profile
    #[arg(short, long, value_name = "PROFILE", default_value = DEFAULT_PROFILE)]
    output: PathBuf,
}

impl Decode {
    pub(crate) fn run(self) -> Result<()> {
        let output = Output::new(&self.output, &[&self.map, &self.counters])?;
        let map = files::open(&self.map, limits::DOCUMENT_BYTES, Map::from_json)?;
        let limit = limits::COUNTER_BYTES as usize;
        let mut profile = files::open(&self.counters, limit, |bytes| map.decode(bytes))?;
        if profile.kernels.is_empty() && profile.skipped.is_empty() {
            let note =
                "All counters are zero: nothing ran with this buffer, or it was read too soon.";
            profile.notes.push(note.into());
        }
        output.write_profile(profile)
    }
}
