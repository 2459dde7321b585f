//! Turns a [`Profile`](bbprof_counters::Profile) into answers. The renderers are here; what they
//! show is worked out by `bbprof-analysis` and `bbprof-advise`, and is the same for SPIR-V and PTX.
//!
//! | For | Here |
//! |---|---|
//! | Narrowing a profile, and finding its sources | [`select`], [`find_sources`] |
//! | Sorting the counts of OpenMP and OpenACC into regions | [`credit_regions`] |
//! | A terminal | [`text`], [`full_text`], [`annotate`], [`annotate_ir`] |
//! | A browser | [`html`] |
//! | Other programs | [`json`] or [`write_json`], [`csv()`], [`lcov`], [`callgrind`], [`trace`], [`folded`] |
//! | Whether offloading pays | [`advise`], from runs noted with [`useful_work`] and [`read_directive`] |
//! | Comparing two profiles | [`diff`] or [`diff_html`], with a [`Gate`], after [`pair`] for kernels that were renamed |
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

mod annotate;
mod diff;
mod export;
mod html;
mod text;

pub use annotate::{annotate, annotate_ir};
pub use bbprof_advise::{Advice, advise, read_directive, useful_work};
pub use bbprof_analysis::compare::{Gate, Metric, Percent, Renaming, pair};
pub use bbprof_analysis::{Error, SourceMap, SourceWarning, credit_regions, find_sources, select};
#[doc(hidden)]
pub use bbprof_text::escape::is_terminal_control as steers;
pub use bbprof_text::page::TextOptions;
pub use diff::{Comparison, diff};
pub use export::{callgrind, csv, folded, json, lcov, trace, write_json};
pub use html::{diff_html, html};
pub use text::{full_text, text};
