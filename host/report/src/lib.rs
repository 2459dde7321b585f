//! Turns a [`Profile`](bbprof_counters::Profile) into answers. Every analysis is the listing times
//! the counts, so it is the same for SPIR-V and PTX.
//!
//! | For | Here |
//! |---|---|
//! | A terminal | [`text`], [`full_text`] |
//! | Other programs | [`json`] |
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

mod analysis;
mod findings;
mod json;
mod names;
mod text;
mod units;

pub use json::json;
pub use text::{TextOptions, full_text, text};
