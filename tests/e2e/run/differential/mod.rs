//! Kernels with and without counters, on the compilers that are the easiest to upset.

mod batch;
mod fragile;
mod random;

use bbprof_counters::Operation;
use bbprof_tests::random_kernels::Range;

type IsOfKind = fn(&Operation) -> bool;

/// One launch of a kernel `NAME(global uint *out, uint n)`, and what it must give.
struct Job {
    name: String,
    source: String,
    range: Range,
    n: u32,
    before: Vec<u32>,
    after: Vec<u32>,
    /// How often each kind of instruction runs.
    counts: Vec<(IsOfKind, u64)>,
}

/// How a program reaches a driver.
#[derive(Clone, Copy, Debug)]
struct Setting {
    runtime: &'static str,
    is_optimised: bool,
    is_spirv: bool,
}

impl Setting {
    fn all_on(runtime: &'static str) -> [Self; 4] {
        let both = [(true, false), (true, true), (false, false), (false, true)];
        both.map(|(is_optimised, is_spirv)| Self { runtime, is_optimised, is_spirv })
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let form = if self.is_spirv { "SPIR-V" } else { "source" };
        f.pad(&format!("{} {form} -O{}", self.runtime, if self.is_optimised { 2 } else { 0 }))
    }
}
