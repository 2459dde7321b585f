//! The option `--detail`.

/// How much to count.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Detail {
    /// What each thread executes
    #[default]
    Threads,
    /// Also each block's visits by warps, which shows idle lanes (PTX only)
    Warps,
}
