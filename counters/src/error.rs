//! What can go wrong when planning counters, decoding them, or opening a file.

use crate::limits;

/// A module is too large to plan counters for.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// See [`limits::KERNEL_FUNCTION_PAIRS`].
    #[error(
        "the module has more than {} pairs of a kernel and a function that it reaches\n\
         help: split it into modules with fewer kernels",
        limits::KERNEL_FUNCTION_PAIRS
    )]
    TooManyPairs,
    /// See [`limits::COUNTER_BYTES`].
    #[error(
        "the module needs more than {} bytes of counters\n\
         help: split it into modules with fewer kernels",
        limits::COUNTER_BYTES
    )]
    TooManyCounters,
    /// See [`limits::TRACE_EVENTS`].
    #[error(
        "the module has more than {} blocks and accesses to record\n\
         help: split it into modules with fewer kernels, or leave out --detail",
        limits::TRACE_EVENTS
    )]
    TooManyEvents,
    /// See [`limits::WARP_SIZE`].
    #[error("a warp has 1 to {} work-items", limits::WARP_SIZE)]
    WarpSize,
}

/// A counter buffer does not fit its map.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The buffer has another size.
    #[error(
        "the counters take {found} bytes, but the map describes {expected}\n\
         help: save the whole buffer, raw, and use the map written with the module that ran"
    )]
    Size {
        /// The size of the buffer.
        found: u64,
        /// The map's `counter_bytes`.
        expected: u64,
    },
    /// Another module wrote the buffer, or it did not start as zeros.
    #[error(
        "these counters were not written by the module of this map\n\
         help: use the map written with the module that ran, and zero the buffer before the first \
         launch"
    )]
    Foreign,
    /// The counts break flow conservation.
    #[error(
        "the counters of {function:?} contradict each other\n\
         help: zero the buffer before the first launch, and read it only after every launch has \
         finished"
    )]
    Contradiction {
        /// The function whose counts do not add up.
        function: String,
    },
}

/// A map, a profile or a measurement cannot be opened or stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The file is something else.
    #[error("this is {found}, not a bbprof {expected}\nhelp: {help}")]
    Kind {
        /// What was wanted.
        expected: &'static str,
        /// What the file is.
        found: String,
        /// Where the wanted kind of file comes from.
        help: &'static str,
    },
    /// A later release wrote the file.
    #[error(
        "this {kind} has format {found}, and this bbprof reads formats up to {newest}\n\
         help: upgrade bbprof"
    )]
    Newer {
        /// `map` or `profile`.
        kind: &'static str,
        /// The file's format version.
        found: u32,
        /// The newest version that this release reads.
        newest: u32,
    },
    /// A later release wrote the file, with a word that this one has no meaning for.
    #[error(
        "this {kind} is from a newer release: it has {what:?}, which this bbprof does not know\n\
         help: upgrade bbprof"
    )]
    UnknownValue {
        /// `map`, `profile` or `measurement`.
        kind: &'static str,
        /// The word.
        what: String,
    },
    /// What was read from a later release's file cannot be stored without loss. Writing fails with
    /// an [`std::io::Error`] that holds this.
    #[error(
        "a {kind} from a newer release has fields that this bbprof would lose: {}\n\
         help: upgrade bbprof",
        fields.join(", ")
    )]
    UnknownFields {
        /// `map`, `profile` or `measurement`.
        kind: &'static str,
        /// Some of the fields, each as a path such as `kernels[].memory`.
        fields: Vec<String>,
    },
    /// The file is cut short, or its parts do not agree.
    #[error("this {kind} is damaged: {cause}\nhelp: {help}")]
    Damaged {
        /// `map` or `profile`.
        kind: &'static str,
        /// What is wrong with it.
        cause: String,
        /// Where such a file comes from.
        help: &'static str,
    },
    /// See [`limits::DOCUMENT_BYTES`].
    #[error("the file is larger than the limit of {} bytes", limits::DOCUMENT_BYTES)]
    TooLarge,
}
