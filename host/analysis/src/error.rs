//! What can be wrong with a request for a report.

/// A request names something that is not there, or is misspelled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No kernel of the profile has the name.
    #[error("the profile has no kernel named {name:?}\nfound: {found}")]
    NoKernel {
        /// The name that was asked for.
        name: String,
        /// Some of the names that the profile has, the most alike first.
        found: String,
    },
    /// The name is only a prefix, and of several kernels.
    #[error("several kernels start with {name:?}\nfound: {found}")]
    SeveralKernels {
        /// The name that was asked for.
        name: String,
        /// Some of those kernels.
        found: String,
    },
    /// See [`Renaming`](crate::compare::Renaming).
    #[error("expected OLD=NEW, the names of two kernels")]
    Renaming,
    /// See [`SourceMap`](crate::SourceMap).
    #[error("expected OLD=NEW, two paths such as /build/src=./src")]
    SourceMap,
    /// A measurement stopped before it had timed enough sizes.
    #[error(
        "too few sizes: a fit needs {fewest}, and regions were timed at {0}\n\
         help: measure more, with `bbprof advise --resume --sizes`",
        fewest = bbprof_counters::limits::FEWEST_SIZES
    )]
    TooFewSizes(usize),
    /// See [`Percent`](crate::compare::Percent).
    #[error("expected a percentage that is not negative, such as 2% or 0.5%")]
    Percent,
    /// See [`Metric`](crate::compare::Metric).
    #[error("expected one of {known}")]
    Metric {
        /// The names of all metrics.
        known: String,
    },
}
