//! Support for the end-to-end tests in `e2e/`, which belong to the package `bbprof` so that cargo
//! builds its programs for them, for the GPU tests in `gpu/`, and for the benchmark
//! in `src/bin/bench`.

pub mod fixture;
pub mod kit;
pub mod lowered;
pub mod opencl_c;
pub mod ptx;
pub mod random_spirv;
pub mod scale;
pub mod tools;
pub mod workloads;
