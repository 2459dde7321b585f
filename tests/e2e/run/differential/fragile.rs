//! The kernels of `fixtures/fragile`: shapes that a driver miscompiles once careless code is added.

use bbprof_counters::{Direction, Operation, Space};
use bbprof_tests::random_kernels::Range;
use bbprof_tests::tools::{optional, repository};

use super::batch::{Batch, Faults};
use super::{Job, Setting};

const N: u32 = 2;

fn writes_global_memory(operation: &Operation) -> bool {
    let mut all = operation.accesses.iter();
    all.any(|access| (access.space, access.direction) == (Space::Global, Direction::Write))
}

/// A launch of `groups` groups of `size`, on 256 words that count up in threes from the middle.
/// `result` says what becomes of them, in `writes` writes.
fn job(name: &str, [groups, size]: [u32; 2], writes: u64, result: impl Fn(&mut [u32])) -> Job {
    let before = Vec::from_iter((0..128).map(|_| 1).chain((0..128).map(|at| 3 * at)));
    let mut after = before.clone();
    result(&mut after);
    Job {
        name: name.into(),
        source: std::fs::read_to_string(repository(&format!("fixtures/fragile/{name}.cl")))
            .unwrap(),
        range: Range { dimensions: 1, local: [size, 1, 1], groups: [groups, 1, 1], offset: [0; 3] },
        n: N,
        before,
        after,
        counts: vec![(writes_global_memory, writes)],
    }
}

fn fill(words: &mut [u32], value: impl Fn(u32) -> u32) {
    words.iter_mut().zip(0..).for_each(|(word, at)| *word = value(at));
}

fn after_two_entries(id: u32) -> u32 {
    let mut value = id.wrapping_mul(2246822519).wrapping_add(N);
    for round in 0..4 {
        let factor = if round == 0 && id < 21 { 1 } else { 69069 };
        value = value.wrapping_mul(factor).wrapping_add(12345);
        if value >> 9 & 1 == 0 {
            break;
        }
    }
    value
}

fn check(runtime: &'static str) {
    let neighbour = |id: u32| id / 32 * 32 + (id + 1) % 32;
    let jobs = [
        job("groups_leave", [4, 32], 45, |out| fill(&mut out[..45], |id| 3 * (id ^ 31) + 1)),
        job("one_adds", [4, 32], 2, |out| out[0] += 2 * 5),
        job("row_sums", [1, 64], 100, |out| fill(&mut out[..100], |row| 9 * row + 3)),
        job("serial_scan", [1, 1], 8, |out| fill(&mut out[..8], |at| N + at)),
        job("group_switch", [4, 32], 96, |out| out[1] += 96),
        job("else_if", [4, 32], 16, |out| {
            fill(&mut out[..64], |id| if id % 4 == 0 { 3 * id } else { 1 });
        }),
        job("loop_returns", [4, 32], 48 * 6, |out| {
            fill(&mut out[..128], |id| if id % 2 == 1 && id / 32 != 1 { 1 + 6 } else { 1 });
        }),
        job("either_test", [4, 32], 64, |out| {
            let value = |id: u32| if id >= 32 || id % 2 == 1 { id + id % 32 } else { id };
            fill(&mut out[..64], |id| value(id ^ 1));
        }),
        job("two_entries", [4, 32], 128, |out| {
            fill(&mut out[..128], |id| after_two_entries(id) ^ after_two_entries(neighbour(id)));
        }),
    ];
    for setting in Setting::all_on(runtime) {
        assert_eq!(Batch::judge(setting, &jobs), Faults::new(), "{setting}");
    }
}

#[test]
fn on_pocl() {
    check("pocl");
}

#[test]
fn on_intel() {
    if optional("intel").unwrap().is_some() {
        check("intel");
    }
}
