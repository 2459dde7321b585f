//! The second kind of probe: it records addresses, from which the host works out what warps do.
//!
//! | Step | Here |
//! |---|---|
//! | A rewriter says what each block can record | [`TracePlan`], of [`Event`]s |
//! | Some groups of one launch log their events, and all mark a sample of their addresses | [`area`] |
//! | The logs of a warp's lanes become requests | `replay` |
//! | Each request gets its cost | `request` |
//! | The marks give the distinct bytes | `footprint` |
//! | Launches are summed, and scaled to the exact counts | [`Samples`] |
//!
//! Only [`TraceOptions`] is meant for others.

pub mod area;
mod bases;
mod footprint;
mod plan;
mod replay;
mod request;
mod samples;

pub use bases::spread_bases;
pub use plan::{Budget, Event, Kind, Need, Point, Recorded, TraceOptions, TracePlan};
pub use samples::Samples;
