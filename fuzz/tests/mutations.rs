//! The fuzz targets, on what they have found before and on seeded mutations.
#![allow(clippy::unwrap_used, clippy::panic, reason = "tests")]

use std::panic::catch_unwind;
use std::path::Path;

use bbprof_fuzz::TARGETS;
use rand::{Rng, SeedableRng};

fn mutations_hold(name: &str, rounds: usize) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let seeds = (target.seeds)().unwrap();
    let (mut random, mut accepted) = (rand_pcg::Pcg32::seed_from_u64(1), 0);
    for seed in seeds.iter().cycle().take(rounds) {
        let mut input = seed.clone();
        for _ in 0..random.random_range(1..4) {
            (target.mutate)(&mut input, &mut random);
        }
        accepted += usize::from(catch_unwind(|| (target.check)(&input)).unwrap_or_else(|_| {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("failed-{name}"));
            std::fs::write(&path, &input).unwrap();
            panic!("the input is in {}", path.display())
        }));
    }
    assert!(accepted > rounds / 10 && accepted < rounds, "{accepted} of {rounds} were accepted");
}

#[test]
fn spirv() {
    mutations_hold("spirv", 1500);
}

#[test]
fn lower() {
    mutations_hold("lower", 1500);
}

#[test]
fn ptx() {
    mutations_hold("ptx", 1500);
}

#[test]
fn container() {
    mutations_hold("container", 1500);
}

#[test]
fn map() {
    mutations_hold("map", 500);
}

#[test]
fn profile() {
    mutations_hold("profile", 200);
}

#[test]
fn earlier_findings_stay_fixed() {
    for target in &TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(target.name);
        for entry in std::fs::read_dir(folder).into_iter().flatten() {
            let path = entry.unwrap().path();
            let input = std::fs::read(&path).unwrap();
            assert!(catch_unwind(|| (target.check)(&input)).is_ok(), "{}", path.display());
        }
    }
}
