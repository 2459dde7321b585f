//! What `bbprof-runtime` and the injected library both ask of drivers. It serves those two alone,
//! so nothing here is stable.
#![allow(missing_docs, reason = "a field has a comment only where its name is not enough")]
#![allow(clippy::question_mark, reason = "in derived code")]

pub mod opencl;
