//! End-to-end tests: they run the programs as users do, on real runtimes.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests may panic")]
#![allow(clippy::print_stderr, reason = "the harness shows it when a test fails")]

mod advice;
mod cc;
mod coverage;
mod cuda;
mod figures;
mod formats;
mod headers;
mod launch;
mod limits;
mod lower;
mod manual;
mod offload;
mod outputs;
mod page;
mod programs;
mod ptx;
mod released;
mod reports;
mod run;
mod sandbox;
mod spirv;
mod tracer;
mod vulkan;
