//! What to record of an application.

use bbprof_counters::{Profile, limits};
use bbprof_protocol::{self as protocol, Reason, Settings, SkipCode};
use regex_lite::Regex;

use crate::reasons;

/// What to record of an application. The default counts every kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// How to count.
    pub counters: bbprof_pipeline::Options,
    /// Count only the kernels whose names match. The others are listed and timed.
    pub kernel: Option<Regex>,
    /// Run the kernels whose names match any of these as their originals. They are listed and timed.
    pub exclude: Vec<Regex>,
    /// At each OpenCL kernel's first launch, compare both placements with the original. A kernel
    /// that they change runs as the original.
    pub verify: bool,
    /// Keep the counts of each launch on the timeline too.
    pub per_launch: bool,
    /// Keep launches, times and counts by call stack too.
    pub stacks: bool,
    /// Record only while a range of this name is open, on any thread of the process.
    pub capture: Option<String>,
    /// Record all launches, though the application calls `cudaProfilerStart` or `bbprof.capture`.
    pub capture_all: bool,
    /// Leave out so many launches of each process, counted inside the capture window.
    pub skip_launches: u64,
    /// Record at most so many after those.
    pub max_launches: Option<u64>,
    /// Run the original kernels, without counters, for their times.
    pub time_only: bool,
    /// Let NVIDIA's OpenCL take SPIR-V, by lowering it to PTX.
    pub provide_il: bool,
    /// Time OpenMP and OpenACC directives, and watch nothing else. It implies `time_only`.
    pub region_timer: Option<RegionTimer>,
    /// The most launches that one process puts on the timeline.
    pub timeline: u64,
}

/// Where regions run while they are timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionTimer {
    /// Wherever libgomp puts them.
    Libgomp,
    /// On the program's own host threads, as if they were not target regions.
    Inline,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            counters: bbprof_pipeline::Options::default(),
            kernel: None,
            exclude: Vec::new(),
            verify: false,
            per_launch: false,
            stacks: false,
            capture: None,
            capture_all: false,
            skip_launches: 0,
            max_launches: None,
            time_only: false,
            provide_il: false,
            region_timer: None,
            timeline: limits::TIMELINE_LAUNCHES,
        }
    }
}

impl RunOptions {
    pub(super) fn has_counters(&self) -> bool {
        !self.time_only && self.region_timer.is_none()
    }

    pub(super) fn has_window(&self) -> bool {
        self.capture.is_some() || self.skip_launches > 0 || self.max_launches.is_some()
    }

    /// The reason to run `kernel` as the original, if `exclude` gives one.
    pub(super) fn exclusion(&self, kernel: &str) -> Option<Reason> {
        let is_excluded = self.exclude.iter().any(|pattern| pattern.is_match(kernel));
        is_excluded.then(|| SkipCode::Excluded.because("excluded by --exclude"))
    }

    /// Succeeds if counts are wanted of any of `kernels`.
    pub(super) fn wants<'a>(&self, kernels: impl Iterator<Item = &'a str>) -> Result<(), Reason> {
        if !self.has_counters() {
            return Err(reasons::time_only());
        }
        let mut exclusion = None;
        let mut others = kernels.filter(|name| {
            exclusion = self.exclusion(name);
            exclusion.is_none()
        });
        match &self.kernel {
            Some(pattern) if others.any(|name| pattern.is_match(name)) => Ok(()),
            Some(_) => Err(SkipCode::NotSelected.because("not selected by --kernel")),
            None if others.next().is_some() => Ok(()),
            None => exclusion.map_or(Ok(()), Err),
        }
    }

    /// A note for each pattern of `exclude` that matches no kernel of `profile`.
    pub(super) fn idle_patterns(&self, profile: &Profile) -> Vec<String> {
        let is_idle = |pattern: &&Regex| !profile.skipped.iter().any(|k| pattern.is_match(&k.name));
        let note = |pattern| {
            format!(
                "--exclude {pattern} matched no launched kernel. It is matched with mangled names."
            )
        };
        self.exclude.iter().filter(is_idle).map(note).collect()
    }

    /// The part that the injected library acts on.
    pub(super) fn settings(&self, process_number: u32) -> Settings {
        Settings {
            per_launch: self.per_launch,
            memory: self.has_counters() && (self.counters.memory || self.counters.warps),
            time_only: !self.has_counters(),
            verify: self.verify,
            provide_il: self.provide_il,
            region_timer: self.region_timer.map(|timer| match timer {
                RegionTimer::Libgomp => protocol::RegionTimer::Libgomp,
                RegionTimer::Inline => protocol::RegionTimer::Inline,
            }),
            stacks: self.stacks,
            capture: self.capture.clone(),
            follows_capture_calls: !self.capture_all
                && self.capture.is_none()
                && self.region_timer.is_none(),
            skip_launches: self.skip_launches,
            max_launches: self.max_launches,
            callers: limits::CALLERS,
            timeline: self.timeline,
            process_number: Some(process_number),
        }
    }
}
