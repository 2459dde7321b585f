//! Random OpenCL C programs, against their simulation.

use std::collections::BTreeSet;
use std::ops::Range;

use bbprof_counters::{Access, Direction, Operation, Space};
use bbprof_tests::random_kernels::{Language, Marker, Program};

use super::batch::{Batch, Faults, Verdict};
use super::{Job, Setting};

/// The programs that one process runs.
const BATCH: usize = 50;

fn instruction_of(marker: Marker) -> fn(&Operation) -> bool {
    const SHORT_STORE: Access =
        Access { space: Space::Global, direction: Direction::Write, bytes: Some(2) };
    match marker {
        Marker::Increment => |operation| operation.opcode == "OpAtomicIIncrement",
        Marker::Decrement => |operation| operation.opcode == "OpAtomicIDecrement",
        Marker::Subtract => |operation| operation.opcode == "OpAtomicISub",
        Marker::Store => |operation| operation.accesses == [SHORT_STORE],
    }
}

fn job(seed: u64) -> Job {
    let program = Program::new(seed, Language::OpenClC);
    let outcome = program.simulate();
    Job {
        source: program.to_string(),
        range: program.range,
        n: program.n,
        before: program.buffer(),
        after: outcome.buffer,
        counts: Marker::ALL.map(instruction_of).into_iter().zip(outcome.markers).collect(),
        name: program.name,
    }
}

/// Deals `seeds` out to the eight settings, and judges those that go to `runtime`.
fn check(runtime: &'static str, seeds: Range<u64>) {
    let settings = [Setting::all_on("pocl"), Setting::all_on("intel")].concat();
    let (mut programs, mut set_aside, mut skipped, mut wrong) = (0, 0, 0, 0);
    for (at, &setting) in (0..).zip(&settings).filter(|(_, setting)| setting.runtime == runtime) {
        let own = seeds.clone().filter(|seed| seed % settings.len() as u64 == at);
        let jobs = Vec::from_iter(own.map(job));
        let faults: Faults =
            jobs.chunks(BATCH).flat_map(|jobs| Batch::judge(setting, jobs)).collect();
        programs += jobs.len();
        for (name, faults) in &faults {
            if faults[0].1 == Verdict::SetAside {
                set_aside += 1;
                continue;
            }
            let job = jobs.iter().find(|job| job.name == *name).unwrap();
            let file = format!("{}/{name}.cl", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&file, &job.source).unwrap();
            eprintln!("{setting}: {file} with n = {} on {:?}: {faults:?}", job.n, job.range);
            let is_skip = faults.iter().all(|(_, verdict)| matches!(verdict, Verdict::Skipped(_)));
            *if is_skip { &mut skipped } else { &mut wrong } += 1;
        }
        eprintln!(
            "{setting} is done. So far {programs} programs: {set_aside} set aside, \
             {skipped} skipped, {wrong} wrong"
        );
    }
    assert_eq!(wrong, 0, "programs with a changed result or a wrong count");
    assert!(100 * skipped <= programs - set_aside, "more than 1 kernel in 100 is skipped");
    assert!(2 * set_aside < programs, "the driver gets most programs wrong by itself");
}

const HANDFUL: Range<u64> = 0..32;

/// `scripts/differential` sets others.
fn seeds() -> Range<u64> {
    std::env::var("BBPROF_SEED_RANGE").map_or(HANDFUL, |range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn on_pocl() {
    check("pocl", seeds());
}

#[test]
fn on_intel() {
    if bbprof_tests::tools::optional("intel").unwrap().is_some() {
        check("intel", seeds());
    }
}

/// One has a counter that PoCL would share, and one a body that Intel's runtime needs inlined.
#[test]
fn two_rare_shapes() {
    check("pocl", 513..514);
    if bbprof_tests::tools::optional("intel").unwrap().is_some() {
        check("intel", 1831..1832);
    }
}

#[test]
fn the_handful_runs_every_kind_of_statement() {
    let programs = Vec::from_iter(HANDFUL.map(|seed| Program::new(seed, Language::OpenClC)));
    let features: BTreeSet<_> = programs.iter().flat_map(|one| one.simulate().features).collect();
    let all = [
        "a barrier",
        "a call",
        "a goto",
        "a loop with two entries",
        "a return by a part",
        "a return by a whole group",
        "a switch",
        "local memory",
    ];
    assert_eq!(Vec::from_iter(features), all);
    let dimensions: BTreeSet<_> = programs.iter().map(|one| one.range.dimensions).collect();
    assert_eq!(Vec::from_iter(dimensions), [1, 2, 3]);
}
