//! What the kernels of `fixtures/memory` must show, by a simulation of warps that go in step.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// The work-items of a group of `patterns.cl`.
pub const GROUP: usize = 64;
/// Those that are launched with [`SMALL`] work-items, and recorded whole.
pub const EXACT: [&str; 14] = [
    "stride_1",
    "stride_2",
    "stride_33",
    "misaligned",
    "broadcast",
    "gather",
    "vectors",
    "counters",
    "structs",
    "tile",
    "padded_tile",
    "divergent",
    "uneven",
    "either_space",
];
/// See [`EXACT`].
pub const SMALL: usize = 256;
/// Those that are sampled, each with its work-items.
pub const SAMPLED: [(&str, usize); 4] =
    [("reused", 1 << 18), ("shifted", 1 << 18), ("hashed", 1 << 18), ("long_loops", 8192)];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Array {
    In,
    Out,
    Local,
}

/// One instruction: the floats that it moves, and the first of them for each work-item that runs it.
type Step = (Array, u64, Box<dyn Fn(u64) -> Option<u64>>);

fn steps(kernel: &str) -> Vec<Step> {
    use Array::{In, Local, Out};
    fn all(array: Array, index: impl Fn(u64) -> u64 + 'static) -> Step {
        (array, 1, Box::new(move |i| Some(index(i))))
    }
    fn some(array: Array, index: impl Fn(u64) -> Option<u64> + 'static) -> Step {
        (array, 1, Box::new(index))
    }
    let tile = |row| {
        vec![
            all(In, |i| i),
            all(Local, move |i| i % 64 * row),
            all(Local, move |i| ((i % 64) ^ 32) * row),
        ]
    };
    let mut own = match kernel {
        "stride_1" => vec![all(In, |i| i)],
        "stride_2" => vec![all(In, |i| 2 * i)],
        "stride_33" => vec![all(In, |i| 33 * i)],
        "misaligned" => vec![all(In, |i| i + 3)],
        "broadcast" => vec![all(In, |_| 5)],
        "gather" => vec![all(In, |i| (7 * i * i + i) % 1021)],
        "vectors" => {
            return Vec::from(
                [In, Out].map(|array| -> Step { (array, 4, Box::new(|i| Some(4 * i))) }),
            );
        }
        "counters" => return vec![all(Out, |i| i / 8)],
        "structs" => vec![all(In, |i| 3 * i), all(In, |i| 3 * i + 2)],
        "tile" => tile(32),
        "padded_tile" => tile(33),
        "divergent" => vec![some(In, |i| (i % 3 == 0).then_some(2 * i))],
        "uneven" => Vec::from_iter((0..6).map(|trip| {
            some(In, move |i| (trip < i % 7 && (i + trip) % 2 == 1).then_some(256 * trip + i))
        })),
        "either_space" => vec![
            all(Local, |i| 2 * (i % 64)),
            some(In, |i| (i % 4 != 0).then_some(i)),
            some(Local, |i| (i % 4 == 0).then_some(2 * ((i % 64) ^ 1))),
        ],
        "reused" => vec![all(In, |i| i & 0xffff)],
        "shifted" => vec![all(In, |i| i), all(In, |i| i + 1), all(Out, |i| i)],
        "hashed" => vec![all(In, |i| {
            ((i * i).wrapping_mul(2654435761).wrapping_add(i) as u32 >> 13).into()
        })],
        _ => {
            let loads = (0..150).map(|trip| all(In, move |i| 2 * (i + 8192 * (trip % 50))));
            return loads.chain((0..20).map(|trip| all(Out, move |i| i + 8192 * trip))).collect();
        }
    };
    own.push(all(Out, |i| i));
    own
}

/// The `global` and `local` of a report's `memory`, for one launch of so many `items` in warps of `lanes`.
pub fn expected(kernel: &str, items: usize, lanes: usize) -> Value {
    let (mut global, mut local, mut footprint) = ([0; 3], [0; 3], BTreeSet::new());
    for (array, floats, index) in steps(kernel) {
        for first in (0..items as u64).step_by(lanes) {
            let starts = (first..first + lanes as u64).filter_map(&index);
            let words = BTreeSet::from_iter(starts.flat_map(|start| start..start + floats));
            let in_bank = |bank| words.iter().filter(|&word| word % 32 == bank).count();
            let (sums, pieces, words_of_piece) = match array {
                Array::Local => (&mut local, (0..32).map(in_bank).max().unwrap_or(0), 32),
                _ => (&mut global, BTreeSet::from_iter(words.iter().map(|word| word / 8)).len(), 8),
            };
            let more = [words.len().min(1), pieces, words.len().div_ceil(words_of_piece)];
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            footprint
                .extend(words.iter().filter(|_| array != Array::Local).map(|&word| (array, word)));
        }
    }
    json!({
        "global": {"requests": global[0], "sectors": global[1], "ideal_sectors": global[2], "footprint_bytes": 4 * footprint.len()},
        "local": {"requests": local[0], "wavefronts": local[1], "ideal_wavefronts": local[2]},
    })
}

/// The figures of `memory` that are further from `expected` than this share of it.
pub fn misses(memory: &Value, expected: &Value, tolerance: f64) -> Vec<String> {
    let fields =
        |space| expected[space].as_object().into_iter().flatten().map(move |field| (space, field));
    let wrong =
        ["global", "local"].into_iter().flat_map(fields).filter_map(|(space, (name, right))| {
            let (found, right) = (memory[space][name].as_f64(), right.as_f64()?);
            let is_near = found.is_some_and(|found| (found - right).abs() <= tolerance * right);
            (!is_near).then(|| format!("{space} {name}: {found:?} for {right}"))
        });
    wrong.collect()
}

/// A kernel of `faults.cl`, with its global and its local size.
pub type Planted = (&'static str, [usize; 2], [usize; 2]);

/// The kind of each fault, the kernel that has it, and its cure. The last two are for CUDA.
pub const FAULTS: [(&str, [Planted; 2]); 8] = {
    const fn tiles(name: &'static str) -> Planted {
        (name, [256, 64], [32, 8])
    }
    const fn line(name: &'static str, groups: usize, items: usize) -> Planted {
        (name, [groups * items, 1], [items, 1])
    }
    [
        ("uncoalesced", [tiles("naive_transpose"), tiles("padded_transpose")]),
        ("bank-conflict", [tiles("tiled_transpose"), tiles("padded_transpose")]),
        (
            "idle-lanes",
            [line("every_fourth_works", 8, 256), line("every_fourth_warp_works", 8, 256)],
        ),
        ("contended-atomic", [line("each_adds", 8, 256), line("each_group_adds", 8, 256)]),
        ("double-precision", [line("double_literals", 8, 256), line("float_literals", 8, 256)]),
        ("small-grid", [line("one_group", 1, 256), line("many_groups", 512, 256)]),
        ("low-occupancy", [line("large_buffer", 2048, 64), line("small_buffer", 2048, 64)]),
        ("spills", [line("few_registers", 1024, 256), line("enough_registers", 1024, 256)]),
    ]
};

/// The line of `faults.cl` that has the fault of this `kind`, as a finding spells it.
pub fn line_of(kind: &str) -> String {
    let (source, remark) = (include_str!("../../fixtures/memory/faults.cl"), format!("// {kind}"));
    format!("faults.cl:{}", source.lines().take_while(|line| !line.ends_with(&remark)).count() + 1)
}
