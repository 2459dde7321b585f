//! What to record of an application.

use bbprof_counters::limits;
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
    /// Keep the counts of each launch on the timeline too.
    pub per_launch: bool,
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
            per_launch: false,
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

    /// Succeeds if counts are wanted of any of `kernels`.
    pub(super) fn wants<'a>(
        &self,
        mut kernels: impl Iterator<Item = &'a str>,
    ) -> Result<(), Reason> {
        match &self.kernel {
            _ if !self.has_counters() => Err(reasons::time_only()),
            Some(pattern) if !kernels.any(|name| pattern.is_match(name)) => {
                Err(SkipCode::NotSelected.because("not selected by --kernel"))
            }
            _ => Ok(()),
        }
    }

    /// The part that the injected library acts on.
    pub(super) fn settings(&self) -> Settings {
        Settings {
            per_launch: self.per_launch,
            time_only: !self.has_counters(),
            provide_il: self.provide_il,
            region_timer: self.region_timer.map(|timer| match timer {
                RegionTimer::Libgomp => protocol::RegionTimer::Libgomp,
                RegionTimer::Inline => protocol::RegionTimer::Inline,
            }),
            timeline: self.timeline,
        }
    }
}
