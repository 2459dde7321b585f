//! Runs the program at each size on each side, and saves what each run showed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::{MeasuredRegion, Measurement, Run, Sample, Side, Standard};
use bbprof_record::{Recording, RegionRun, RegionTimer, RunOptions, SignalRelay};
use signal_hook::low_level::signal_name;

use crate::files::Output;
use crate::{progress, terminal};

pub(super) const PLACEHOLDER: &str = "{n}";
/// How much of what a failed run printed is shown, in bytes.
const TAIL: u64 = 2000;

pub(super) struct Measurer<'a> {
    pub(super) command: &'a [OsString],
    pub(super) output: Output,
    pub(super) relay: &'a mut SignalRelay,
    pub(super) measurement: Measurement,
}

fn describe(side: Side) -> &'static str {
    match side {
        Side::Counted => "with counters",
        Side::Device => "on the device",
        Side::Fallback => "in the host fallback",
        Side::Threads => "on the host's threads",
    }
}

impl Measurer<'_> {
    /// Makes the runs that the measurement lacks.
    pub(super) fn run(&mut self, sizes: &BTreeSet<u64>, rounds: usize) -> Result<()> {
        let mut made = 0;
        // The plan is made anew each time, since only a run shows whether OpenMP is used.
        while let plan @ [(size, side), ..] = &self.plan(sizes, rounds)[..] {
            let (start, what) = (Instant::now(), format!("n = {size} {}", describe(*side)));
            made += 1;
            terminal::say(&format!("[{made}/{}] {what}", made + plan.len() - 1));
            let recording = self.observe(*size, *side);
            // A program that was told to stop may end well, and would pass for the fastest run.
            if let Some(signal) = self.relay.stop() {
                bail!("stopped by {}", signal_name(signal).unwrap_or("a signal"));
            }
            let recording = recording.with_context(|| {
                format!("the run at {what} failed after {:.1} s", start.elapsed().as_secs_f64())
            })?;
            self.record(&recording, *size, *side)?;
            self.output.stage(|out| self.measurement.write_json(out))?.commit()?;
        }
        Ok(())
    }

    /// Each round goes through all sizes, so that a slow period on the machine spoils no size whole,
    /// and so that there is advice as soon as the first round has reached three sizes.
    fn plan(&self, sizes: &BTreeSet<u64>, rounds: usize) -> Vec<(u64, Side)> {
        let Measurement { regions, runs, .. } = &self.measurement;
        let has_openmp =
            regions.is_empty() || regions.iter().any(|r| r.standard == Standard::OpenMp);
        let mut plan = Vec::new();
        for round in 0..rounds.max(1) {
            for &size in sizes {
                let threads = if has_openmp { rounds } else { 0 };
                let wanted = [
                    (Side::Counted, 1),
                    (Side::Device, rounds),
                    (Side::Threads, threads),
                    (Side::Fallback, rounds),
                ];
                let had =
                    |side| runs.iter().filter(|run| (run.size, run.side) == (size, side)).count();
                let missing =
                    wanted.into_iter().filter(|&(side, all)| (had(side)..all).contains(&round));
                plan.extend(missing.map(|(side, _)| (size, side)));
            }
        }
        plan
    }

    fn observe(&mut self, size: u64, side: Side) -> Result<Recording> {
        let words: Vec<OsString> = self.command.iter().map(|word| with_size(word, size)).collect();
        let mut log = tempfile::tempfile().context("cannot make a file for its output")?;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        if matches!(side, Side::Fallback | Side::Threads) {
            command.env("OMP_TARGET_OFFLOAD", "disabled").env("ACC_DEVICE_TYPE", "host");
        }
        let mut options = RunOptions::default();
        options.timeline = 0;
        options.region_timer = match side {
            Side::Counted => None,
            Side::Device | Side::Fallback => Some(RegionTimer::Libgomp),
            Side::Threads => Some(RegionTimer::Inline),
        };
        let shown = Arc::new(terminal::OnTerminal);
        let recording = bbprof_record::run(&mut command, options, self.relay, shown)?;
        progress::pause();
        if !recording.status.success() {
            let mut tail = Vec::new();
            log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(TAIL)))?;
            log.take(TAIL).read_to_end(&mut tail)?;
            let said = String::from_utf8_lossy(&tail);
            let said: String = said.trim().lines().map(|line| format!("\n| {line}")).collect();
            bail!(
                "{} ended with {}{said}",
                words.join(OsStr::new(" ")).display(),
                recording.status
            );
        }
        if let Some(why) = &recording.profile.partial {
            bail!("{why}");
        }
        Ok(recording)
    }

    fn record(&mut self, recording: &Recording, size: u64, side: Side) -> Result<()> {
        let (profile, all) = (&recording.profile, recording.offloads.regions());
        let has_launched = all.iter().any(|seen| seen.region.launches > 0);
        ensure!(
            !all.is_empty() || !self.measurement.regions.is_empty(),
            "no regions: the program ran no OpenMP target or OpenACC region at n = {size}\n\
             help: build it with `bbprof cc`, or with GCC and -fopenmp or -fopenacc, with libgomp as a shared library; \
             for other kernels, use `bbprof run`"
        );
        match side {
            Side::Counted | Side::Device => ensure!(
                has_launched || all.is_empty(),
                "no device was used: at n = {size} the program fell back to the host\n\
                 cause: {}\n\
                 help: measure where it offloads; `bbprof advise --from` then works anywhere",
                recording.offloads.fallback()
            ),
            Side::Fallback | Side::Threads => ensure!(
                !has_launched,
                "the program used the device in a run that was to stay on the host\n\
                 help: it must not set OMP_TARGET_OFFLOAD or ACC_DEVICE_TYPE, nor choose the device's type itself"
            ),
        }
        let mut run = Run::new(size, side);
        run.start_ns = if side == Side::Device { recording.offloads.start_ns() } else { 0 };
        let work = bbprof_report::useful_work(profile);
        // Deferred launches are listed apart from their directive, and their counts are by name.
        let directives = || all.iter().filter(|seen| seen.calls > 0);
        for seen @ RegionRun { region, .. } in directives() {
            let mut sample = Sample::new(self.enter(seen));
            (sample.launches, sample.host_runs) = (region.launches, region.host_runs);
            match work.get(region.name.as_str()).filter(|_| side == Side::Counted) {
                Some(Ok(work)) => sample.work = Some(*work),
                Some(Err(why)) => {
                    self.measurement.regions[sample.region].uncounted = Some((*why).into())
                }
                None => (sample.time, sample.warm_up) = (seen.time, seen.warm_up),
            }
            sample.transfers = region.transfers;
            run.samples.push(sample);
        }
        if side == Side::Device {
            self.note_sharing(&all);
        }
        if self.measurement.devices.is_empty() {
            self.measurement.devices.clone_from(&profile.devices);
        }
        self.measurement.runs.push(run);
        Ok(())
    }

    /// The region that `seen` is, which is added if it is new.
    fn enter(&mut self, seen: &RegionRun) -> bbprof_counters::RegionId {
        let regions = &mut self.measurement.regions;
        regions.ids().find(|&id| regions[id].site == seen.site).unwrap_or_else(|| {
            let mut region = MeasuredRegion::default();
            (region.site, region.name) = (seen.site.clone(), seen.region.name.clone());
            (region.standard, region.source) = (seen.region.standard, seen.region.source.clone());
            region.directive = region.source.as_ref().and_then(bbprof_report::read_directive);
            regions.push(region)
        })
    }

    fn note_sharing(&mut self, all: &[RegionRun]) {
        for seen in all {
            let partners = all
                .iter()
                .filter(|other| seen.region.shares_data_with.contains(&other.region.name));
            let mut partners: Vec<_> = partners.map(|partner| self.enter(partner)).collect();
            let id = self.enter(seen);
            let region = &mut self.measurement.regions[id];
            partners.retain(|partner| !region.shares_data_with.contains(partner));
            region.shares_data_with.extend(partners);
            region.uses_resident_data |= seen.region.uses_resident_data;
        }
    }
}

fn with_size(word: &OsStr, size: u64) -> OsString {
    let mut bytes = Vec::new();
    for chunk in word.as_bytes().utf8_chunks() {
        bytes.extend(chunk.valid().replace(PLACEHOLDER, &size.to_string()).bytes());
        bytes.extend(chunk.invalid());
    }
    OsString::from_vec(bytes)
}
