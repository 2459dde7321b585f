//! Turns a [`Profile`](bbprof_counters::Profile) into answers. Every analysis is the listing times
//! the counts, so it is the same for SPIR-V and PTX.
//!
//! | For | Here |
//! |---|---|
//! | Narrowing a profile, and finding its sources | [`select`], [`find_sources`] |
//! | Sorting the counts of OpenMP and OpenACC into regions | [`credit_regions`] |
//! | A terminal | [`text`], [`full_text`], [`annotate`], [`annotate_ir`] |
//! | A browser | [`html`] |
//! | Other programs | [`json`], [`csv`], [`lcov`], [`callgrind`], [`trace`] |
//! | Whether offloading pays | [`advise`], from runs noted with [`useful_work`] and [`read_directive`] |
//! | Comparing two profiles | [`diff`], with a [`Gate`] |
//!
//! ```
//! use bbprof_counters::{Profile, Skipped};
//! use bbprof_report::{TextOptions, json, text};
//!
//! let mut profile = Profile::default();
//! profile.skipped.push(Skipped::new("_Z4gemmPf", 3, "no PTX in the module"));
//!
//! assert!(text(&profile, &TextOptions::default()).contains("no PTX in the module"));
//! assert!(json(&profile).contains(r#""name": "gemm""#));
//! ```

mod advice;
mod analysis;
mod annotate;
mod diff;
mod error;
mod export;
mod findings;
mod html;
mod names;
mod regions;
mod select;
mod sources;
mod text;
mod units;

pub use advice::{Advice, advise, read_directive, useful_work};
pub use annotate::{annotate, annotate_ir};
pub use diff::{Comparison, Gate, Metric, Percent, diff};
pub use error::Error;
pub use export::{callgrind, csv, json, lcov, trace};
pub use html::html;
pub use names::steers;
pub use regions::credit_regions;
pub use select::select;
pub use sources::{SourceMap, SourceWarning, find_sources};
pub use text::{TextOptions, full_text, text};
