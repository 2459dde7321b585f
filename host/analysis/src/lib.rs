//! A [`Profile`](bbprof_counters::Profile) in, figures and findings out. Every analysis is the
//! listing times the counts, so it is the same for SPIR-V and PTX. Nothing here prints or lays out.
//!
//! It is internal to bbprof: `bbprof-report` has all of it that is meant for others.
//!
//! | For | Here |
//! |---|---|
//! | Narrowing a profile, and finding its sources | [`select()`], [`find_sources`] |
//! | Work by kernel, function, line, loop and branch | [`kernels`] gives [`KernelFigures`] |
//! | Requests, occupancy, and what bounds a kernel | [`AccessRow`], [`Occupancy`], [`Roofline`] |
//! | What to act on, and what the counts leave out | [`findings()`], [`caveats()`] |
//! | OpenMP and OpenACC regions | [`credit_regions`], [`regions()`] |
//! | Where the time went | [`by_time`] |
//! | Who launched what | [`by_range`], [`by_stack`] |
//! | What never ran | [`coverage()`] |
//! | Two profiles | [`mod@compare`] |
//!
//! ```
//! use bbprof_counters::Profile;
//!
//! fn messages(profile: &Profile) -> Vec<String> {
//!     let kernels = bbprof_analysis::kernels(profile);
//!     kernels.iter().flat_map(bbprof_analysis::findings).map(|found| found.message).collect()
//! }
//! assert!(messages(&Profile::default()).is_empty());
//! ```

mod callers;
mod caveats;
pub mod compare;
mod control;
mod coverage;
mod credit;
mod divergence;
mod error;
mod findings;
mod kernel;
mod lanes;
mod lines;
mod memory;
pub mod names;
mod occupancy;
mod regions;
mod roofline;
mod select;
mod sources;
mod times;
mod work;

pub use callers::{CallerRow, Cost, by_range, by_stack, spell_frame};
pub use caveats::{caveats, notes};
pub use control::{Branch, LoopCounts};
pub use coverage::{FileCoverage, coverage};
pub use credit::credit_regions;
pub use error::Error;
pub use findings::{Finding, FindingKind, findings, ranked_findings, suggestion};
pub use kernel::{FunctionFigures, KernelFigures, Kernels, kernels};
pub use lanes::{LaneWork, Lanes};
pub use lines::{Line, Place, frames, own_places};
pub use memory::{AccessRow, Verb, piece_name};
pub use occupancy::{Limit, Occupancy};
pub use regions::{RegionFigures, regions};
pub use roofline::{Bound, Roofline};
pub use select::select;
pub use sources::{SourceMap, SourceWarning, find_sources};
pub use times::{TimeRow, by_time, counted_share};
pub use work::{CLASSES, PRECISIONS, Requests, SPACES, Traffic, Work, add, total};
