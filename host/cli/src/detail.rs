//! The options `--detail`, `--warp-size` and `--placement`.

use anyhow::{Result, ensure};
use bbprof_counters::{Placement, TraceOptions, limits};
use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Reads a placement, in a way that tells `--help` and shells the choices.
pub(crate) fn placement() -> impl TypedValueParser<Value = Placement> {
    PossibleValuesParser::new(["tuned", "every-block"]).try_map(|name| name.parse::<Placement>())
}

/// How much to count.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Detail {
    /// What each thread executes
    #[default]
    Threads,
    /// Also each block's visits by warps, which shows idle lanes; for SPIR-V, the same as `memory`
    Warps,
    /// Also addresses, which show coalescing, bank conflicts, the footprint and idle lanes
    Memory,
}

/// Those options for a command that may get SPIR-V.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Details {
    /// How much to count
    #[arg(long, value_enum, default_value_t)]
    detail: Detail,
    /// How many consecutive work-items of SPIR-V --detail takes for a warp [default: 32]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::WARP_SIZE)))]
    warp_size: Option<u32>,
}

impl Details {
    /// What to count, with this `placement`.
    pub(crate) fn options(self, placement: Placement) -> Result<bbprof_pipeline::Options> {
        ensure!(
            self.warp_size.is_none() || self.detail != Detail::Threads,
            "--warp-size has no effect without warps\nhelp: add `--detail memory`"
        );
        let mut options = bbprof_pipeline::Options::default();
        (options.placement, options.warps) = (placement, self.detail == Detail::Warps);
        options.memory = self.detail == Detail::Memory;
        options.trace.warp_size = self.warp_size.unwrap_or(TraceOptions::default().warp_size);
        Ok(options)
    }
}
