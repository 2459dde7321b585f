//! `bbprof advise`.

mod measure;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bbprof_counters::{Measurement, limits};

use crate::files::{self, Output};
use crate::terminal;
use bbprof_record::{SignalRelay, die_of};
use measure::{Measurer, PLACEHOLDER};

/// Finds the size from which offloading an OpenMP or OpenACC region pays
#[derive(clap::Args)]
#[command(after_help = shown("\
Examples:
  bbprof advise --sizes 64,256,1024,4096 -- ./app {n}
  bbprof advise --sizes 64,256,384,1024,4096 --resume -- ./app {n}      measures only what is new
  bbprof advise --from bbprof.advise.json --variable rows --chart advice.svg

The program must be built by `bbprof cc`, or by GCC with -foffload=nvptx-none. Its input is empty,
and its output is shown only if it fails."))]
pub(crate) struct Advise {
    #[arg(help = shown("The sizes that stand for {n}: at least three, from well below the crossing to well above"))]
    #[arg(long, value_name = "N,N,...", value_delimiter = ',', value_parser = size, required_unless_present = "from")]
    sizes: Vec<u64>,
    /// How often to time each side at each size; 0 only counts, for a later --resume
    #[arg(long, value_name = "TIMES", default_value_t = 3, value_parser = clap::value_parser!(u8).range(..=100))]
    repeat: u8,
    /// Where to save the measurement, after each run
    #[arg(short, long, value_name = "MEASUREMENT", default_value = "bbprof.advise.json")]
    output: PathBuf,
    /// Keep the runs that MEASUREMENT has, and make only the others
    #[arg(long)]
    resume: bool,
    /// Run nothing, and advise from a saved measurement
    #[arg(long, value_name = "MEASUREMENT", conflicts_with_all = ["sizes", "repeat", "output", "resume", "command"])]
    from: Option<PathBuf>,
    /// What the source calls the size, for the directives that are printed
    #[arg(long, value_name = "NAME", default_value = "n", value_parser = variable)]
    variable: String,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also draw the curves of both sides, with the measured points
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    #[arg(help = shown("The program and its arguments, with {n} for the size"))]
    #[arg(required_unless_present = "from", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The models, the verdicts, and the directives to paste
    Text,
    /// The same for programs
    Json,
}

/// clap takes the placeholder for a line break, unless a code for no style stands inside it.
fn shown(help: &str) -> String {
    help.replace(PLACEHOLDER, "{\x1b[0mn}")
}

/// `text` as an operand of a comparison.
fn variable(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("name a variable or an expression"),
        name if name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)) => Ok(name.into()),
        expression => Ok(format!("({expression})")),
    }
}

fn size(text: &str) -> Result<u64> {
    let size = text.trim().parse().ok().filter(|size| (1..=limits::LARGEST_SIZE).contains(size));
    size.with_context(|| format!("a size is a whole number from 1 to {}", limits::LARGEST_SIZE))
}

fn open(path: &Path) -> Result<Measurement> {
    files::open(path, limits::DOCUMENT_BYTES, Measurement::from_json)
}

impl Advise {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let stored = self.from.as_deref().unwrap_or(&self.output);
        let inputs = [stored, self.command.first().map_or(stored, Path::new)];
        let chart = self.chart.as_ref().map(|path| Output::new(path, &inputs)).transpose()?;
        ensure!(
            self.chart.as_deref().map(std::path::absolute).transpose()?
                != Some(std::path::absolute(stored)?),
            "the chart would overwrite the measurement\nhelp: choose another name"
        );
        let measurement = if self.from.is_some() {
            open(stored)?
        } else {
            let mut relay = SignalRelay::new()?;
            match self.measure(&mut relay) {
                Ok(measurement) => measurement,
                Err(error) => {
                    let failure = terminal::conclude(Err(error));
                    return Ok(relay.stop().map_or(failure, die_of));
                }
            }
        };
        if self.repeat == 0 {
            return Ok(ExitCode::SUCCESS);
        }
        let advice = bbprof_report::advise(&measurement, &self.variable)
            .with_context(|| stored.display().to_string())?;
        if let Some(chart) = chart {
            chart.write(advice.chart().as_bytes())?;
        }
        terminal::print(match self.format {
            Format::Text => advice.text(&terminal::text_options(&io::stdout())),
            Format::Json => advice.json(),
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn measure(&self, relay: &mut SignalRelay) -> Result<Measurement> {
        let command: Vec<String> =
            self.command.iter().map(|word| word.to_string_lossy().into()).collect();
        ensure!(
            command.iter().any(|word| word.contains(PLACEHOLDER)),
            "the command has no {PLACEHOLDER}, so each size would run the same\n\
             help: put it where the size goes, as in `-- ./app {PLACEHOLDER}` or `-- env SIZE={PLACEHOLDER} ./app`"
        );
        let sizes: BTreeSet<u64> = self.sizes.iter().copied().collect();
        ensure!(
            sizes.len() >= limits::FEWEST_SIZES,
            "too few sizes: a fit needs {} different ones, and --sizes has {}\n\
             help: give several that are 2 to 4 times apart, as in --sizes 64,256,1024,4096",
            limits::FEWEST_SIZES,
            sizes.len()
        );
        let mut measurement = Measurement::default();
        if self.resume && self.output.exists() {
            measurement = open(&self.output)?;
            ensure!(
                measurement.command == command,
                "{} is of another command: {}\nhelp: leave --resume out, or name another file with -o",
                self.output.display(),
                measurement.command.join(" ")
            );
        }
        let all = measurement.runs.iter().map(|run| run.size).chain(sizes.iter().copied());
        let most = limits::MEASURED_SIZES;
        ensure!(BTreeSet::from_iter(all).len() <= most, "too many sizes: the limit is {most}");
        measurement.command = command;

        let output = Output::new(&self.output, &[Path::new(&self.command[0])])?;
        let mut measurer = Measurer { command: &self.command, output, relay, measurement };
        let (done, path) = (measurer.run(&sizes, self.repeat.into()), self.output.display());
        match (done, measurer.measurement.runs.len()) {
            (Ok(()), _) => terminal::say(&format!("measurement written to {path}\n")),
            (Err(error), 0) => return Err(error),
            (Err(error), kept) => anyhow::bail!(
                "{error:#}\nnote: {path} keeps the runs that finished ({kept}); --resume goes on from there"
            ),
        }
        Ok(measurer.measurement)
    }
}
