//! End-to-end tests: they run the programs as users do, on real runtimes.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests may panic")]

mod coverage;
mod figures;
mod launch;
mod ptx;
mod reports;
mod sandbox;
mod spirv;
mod tracer;
