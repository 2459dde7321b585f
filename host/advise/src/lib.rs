//! Advice on when offloading pays, from a [`Measurement`](bbprof_counters::Measurement).
//!
//! It is internal to bbprof: `bbprof-report` has all of it that is meant for others.
//!
//! | Step | Here |
//! |---|---|
//! | Note what a run did | [`useful_work`], [`read_directive`] |
//! | Reduce runs to points, and fit them | `samples`; `fit`, `growth`, `model` |
//! | Compare the host with the device | `verdict`, for [`advise`] |
//! | Write what to paste, and show it | `directive`; `render`, for [`Advice`] |
//!
//! ```
//! use bbprof_counters::Measurement;
//!
//! let refusal = bbprof_advise::advise(&Measurement::default(), "n").err();
//! assert!(refusal.is_some_and(|error| error.to_string().contains("too few sizes")));
//! ```

mod advice;
mod directive;
mod fit;
mod growth;
mod model;
mod render;
mod samples;
mod verdict;
mod work;

pub use advice::{Advice, advise};
pub use directive::read_directive;
pub use work::useful_work;
