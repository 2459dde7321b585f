//! Support for the benchmark in `src/bin/bench`, and for the tests in `e2e/` and `gpu/`. Those
//! belong to the package `bbprof`, so that cargo builds its programs for them.

pub mod browser;
pub mod fixture;
pub mod kit;
pub mod loop_nests;
pub mod lowered;
pub mod patterns;
pub mod ptx;
pub mod random_kernels;
pub mod random_spirv;
pub mod scale;
pub mod test_driver;
pub mod tools;
pub mod vulkan;
pub mod workloads;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct ExampleOfTheManual;
