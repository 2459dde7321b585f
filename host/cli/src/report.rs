//! `bbprof report`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bbprof_counters::Profile;
use bbprof_report::{SourceMap, SourceWarning, TextOptions};

use crate::files::{self, DEFAULT_PROFILE, Output};
use crate::{progress, terminal};

/// Shows where the work went, or exports a profile for another tool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof report bbprof.json
  bbprof report bbprof.json --kernel matmul
  bbprof report bbprof.json --format html -o report.html
  bbprof report bbprof.json --format lcov -o kernels.info")]
pub(crate) struct Report {
    #[command(flatten)]
    subject: Subject,
    /// What to write [default: what the extension of FILE names, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// As text, show every kernel in detail, and not just one screen
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One screen, hottest first
    Text,
    /// Every figure, down to blocks and edges
    Json,
    /// A row for each kernel
    Csv,
    /// One page that works offline
    Html,
    /// Coverage, for genhtml and CI services
    Lcov,
    /// For callgrind_annotate and KCachegrind
    Callgrind,
    /// The timeline of launches, for Perfetto
    Trace,
    /// Time by stack or by range, for flame graphs
    Folded,
}

/// What `report` and `annotate` are about, and where they write.
#[derive(clap::Args)]
pub(crate) struct Subject {
    /// The profile, or - for standard input
    #[arg(default_value = DEFAULT_PROFILE)]
    profile: PathBuf,
    /// Show only this kernel; namespaces and template arguments may be left out
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Look under the path NEW for the sources that were compiled under OLD
    #[arg(long = "source-map", value_name = "OLD=NEW")]
    maps: Vec<SourceMap>,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
}

impl Subject {
    /// Opens the profile, and writes what `render` makes of it.
    pub(crate) fn show(
        &self,
        render: impl FnOnce(&Profile, &[SourceWarning], TextOptions) -> String,
    ) -> Result<()> {
        let (profile, warnings, output) = self.open(false)?;
        output.write(render(&profile, &warnings, self.text_options()).as_bytes())
    }

    fn text_options(&self) -> TextOptions {
        match self.output {
            Some(_) => TextOptions::default(),
            None => terminal::text_options(&std::io::stdout()),
        }
    }

    /// With `needs_files`, sources that were only in memory go beside the output.
    fn open(&self, needs_files: bool) -> Result<(Profile, Vec<SourceWarning>, Output)> {
        let output =
            Output::new(self.output.as_deref().unwrap_or(Path::new("-")), &[&self.profile])?;
        let mut profile = files::open_profile(&self.profile)?;
        if let Some(name) = &self.kernel {
            bbprof_report::select(&mut profile, name)?;
        }
        let paths = profile.modules.iter().flat_map(|module| module.listing.files.iter());
        let unmapped = BTreeSet::from_iter(paths.cloned());
        let warnings = bbprof_report::find_sources(&mut profile, &self.maps);
        if let Some(report) = output.file().filter(|_| needs_files) {
            files::write_sources(&mut profile, report, |path| !unmapped.contains(path))?;
        }
        progress::step("making the report");
        Ok((profile, warnings, output))
    }
}

pub(crate) fn warn(warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    for warning in warnings {
        terminal::say(&format!("warning: {warning}").replace('\n', "\n  "));
    }
}

impl Report {
    pub(crate) fn run(self) -> Result<()> {
        let format = self.format.or_else(|| self.format_of_output()).unwrap_or(Format::Text);
        let is_narrowed = self.subject.kernel.is_some();
        ensure!(
            !(is_narrowed && format == Format::Lcov),
            "coverage of one kernel would show the others as never run\nhelp: leave --kernel out"
        );
        let (profile, warnings, output) = self.subject.open(format == Format::Lcov)?;
        if matches!(format, Format::Html | Format::Lcov) {
            warn(warnings);
        }
        warn(gaps(&profile, format));
        let options = self.subject.text_options();
        let text = match format {
            Format::Json => {
                return output.stage(|out| bbprof_report::write_json(&profile, out))?.commit();
            }
            Format::Text if self.all || is_narrowed => bbprof_report::full_text(&profile, &options),
            Format::Text => bbprof_report::text(&profile, &options),
            Format::Csv => bbprof_report::csv(&profile),
            Format::Html => bbprof_report::html(&profile),
            Format::Lcov => bbprof_report::lcov(&profile),
            Format::Callgrind => bbprof_report::callgrind(&profile),
            Format::Trace => bbprof_report::trace(&profile),
            Format::Folded => bbprof_report::folded(&profile),
        };
        output.write(text.as_bytes())
    }

    fn format_of_output(&self) -> Option<Format> {
        let extension = self.subject.output.as_ref()?.extension()?.to_str()?;
        clap::ValueEnum::from_str(extension, true).ok()
    }
}

/// What `profile` lacks, for the formats that have no place to say so.
fn gaps(profile: &Profile, format: Format) -> Vec<String> {
    let mut gaps = Vec::new();
    if matches!(format, Format::Lcov | Format::Callgrind | Format::Trace | Format::Folded) {
        gaps.extend(profile.partial.iter().map(|why| format!("the profile is partial: {why}")));
    }
    let has_holes = profile.kernels.iter().any(|kernel| !kernel.uncounted.is_empty());
    if matches!(format, Format::Lcov | Format::Callgrind)
        && (has_holes || !profile.skipped.is_empty())
    {
        gaps.push(
            "some code ran uncounted, and is left out\nhelp: the text report says which".into(),
        );
    }
    if format == Format::Lcov && lacks_lines(profile) {
        gaps.push(format!("some kernels have no line information, and are left out\n{LINES_HELP}"));
    }
    if format == Format::Trace && profile.timeline.is_empty() {
        gaps.push("the profile has no timeline\nhelp: `run` and `launch` record one".into());
    }
    if format == Format::Folded && profile.attributions.is_empty() {
        gaps.push(
            "the profile has no stacks or ranges\nhelp: take it with `bbprof run --stacks`".into(),
        );
    } else if format == Format::Folded
        && profile.attributions.iter().any(|one| one.time_ns.is_none())
    {
        gaps.push("some launches have no time, and are left out".into());
    }
    if let (Format::Trace, dropped @ 1..) = (format, profile.timeline_dropped) {
        gaps.push(format!("the timeline had no room for {dropped} more launches"));
    }
    gaps
}

pub(crate) const LINES_HELP: &str =
    "help: compile with -gline-tables-only (clang), -lineinfo (nvcc, NVRTC) or -g (GCC)";

pub(crate) fn lacks_lines(profile: &Profile) -> bool {
    let mut launched = profile.kernels.iter().filter(|kernel| kernel.shared.is_none());
    launched.any(|kernel| profile.modules[kernel.module].listing.locations.is_empty())
}
