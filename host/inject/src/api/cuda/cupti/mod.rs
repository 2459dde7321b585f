//! Times from CUPTI, which has the device stamp each kernel's start and end, also in a graph.
//!
//! A process can have only one user of CUPTI. We take it where nobody has, and leave it for good
//! when the application asks for it. Events then time the launches.

mod exports;
mod library;
mod records;
mod tracer;

pub(crate) use exports::HOOKS;
pub(super) use tracer::{expect, pause, report};
