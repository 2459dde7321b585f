//! A program written against each release. It uses every public item of the crates that are meant
//! for others, with its signature, fields, variants and traits, so it stops compiling if one of them
//! goes or changes, or if an exhaustive type grows. `scripts/release/record.py` writes its parts.

#![allow(warnings, missing_docs, clippy::all, clippy::restriction, reason = "generated")]

/// A reference could be coerced from another type, and a raw pointer cannot.
fn exactly<T>(_: *const T) {}

include!("0.1/bbprof_counters.rs");
include!("0.1/bbprof_lower.rs");
include!("0.1/bbprof_pipeline.rs");
include!("0.1/bbprof_ptx_rw.rs");
include!("0.1/bbprof_report.rs");
include!("0.1/bbprof_runtime.rs");
include!("0.1/bbprof_spirv_rw.rs");
