//! The options `--detail` and `--placement`.

use bbprof_counters::Placement;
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
    /// Also each block's visits by warps, which shows idle lanes (PTX only)
    Warps,
}
