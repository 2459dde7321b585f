//! The test driver, through its C entry points: that it is as strict as the tests rely on.
//! `tests/gpu/isa` checks what its instructions compute.
#![allow(clippy::unwrap_used, reason = "tests may panic")]

extern crate bbprof_test_driver;

mod cuda;
mod faults;
mod order;
