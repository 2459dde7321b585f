//! The libFuzzer program. `scripts/fuzz` builds it, and names the target and its corpus.
#![no_main]
#![allow(clippy::unwrap_used, reason = "a panic is how a finding is told")]

use std::path::PathBuf;
use std::sync::LazyLock;

use bbprof_fuzz::{TARGETS, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rand::SeedableRng;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap();
    TARGETS.iter().find(|target| target.name == name).unwrap()
});

fn plant_seeds() {
    let Some(corpus) = std::env::var_os("FUZZ_SEEDS").map(PathBuf::from) else { return };
    for (index, seed) in (TARGET.seeds)().unwrap().iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
    }
}

fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    (TARGET.check)(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(data, size, max_size);
    }
    let mut input = data[..size].to_vec();
    (TARGET.mutate)(&mut input, &mut rand_pcg::Pcg32::seed_from_u64(seed.into()));
    input.truncate(max_size);
    data[..input.len()].copy_from_slice(&input);
    input.len()
});
