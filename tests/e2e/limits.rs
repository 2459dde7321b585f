//! Input past a limit is refused under a cap on memory and time, and large input below it works.

use std::fs::File;

use bbprof_counters::{Map, limits};
use bbprof_tests::scale::{HELPERS, Program, Shape, WORK_ITEMS, counters};
use bbprof_tests::tools::{output, repository};

use crate::sandbox::Sandbox;

const PTX: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

impl Sandbox {
    /// With 256 MB of address space and ten seconds of CPU time.
    fn refuses_cheaply(&self, line: &str, word: impl ToString) {
        let done = self.shell(&format!("ulimit -v 262144; ulimit -t 10; {line}")).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        let is_refused = done.status.code() == Some(2) && message.contains(&word.to_string());
        assert!(is_refused, "{line} ended with {}:\n{message}", done.status);
    }
}

#[test]
fn files_past_a_limit_are_not_read() {
    let sandbox = Sandbox::with_collatz();
    sandbox.run("spv-instrument m.spv");
    for (line, limit) in [
        ("spv-instrument huge", limits::MODULE_BYTES),
        ("ptx-instrument huge", limits::MODULE_BYTES),
        ("ptx-instrument - -o out <huge", limits::MODULE_BYTES),
        ("bbprof inspect huge", limits::CONTAINER_BYTES),
        ("bbprof extract huge -o out", limits::CONTAINER_BYTES),
        ("bbprof report huge", limits::DOCUMENT_BYTES),
        ("bbprof decode huge m.spv", limits::DOCUMENT_BYTES),
        ("bbprof decode m.instrumented.spv.map.json huge", limits::COUNTER_BYTES as usize),
        ("bbprof launch m.spv --global 1 --arg @huge", limits::ARGUMENT_BYTES),
    ] {
        let huge = File::create(sandbox.path("huge")).unwrap();
        huge.set_len(limit as u64 + 1).unwrap();
        sandbox.refuses_cheaply(line, format!("limit of {limit} bytes"));
        huge.set_len(limit as u64).unwrap();
        sandbox.refuses_cheaply(line, "out of memory");
    }
    sandbox.refuses_cheaply("bbprof report /dev/zero", "out of memory");
    sandbox.refuses_cheaply("bbprof launch m.spv --global 1 --arg u32[1000000000]", "no memory");
}

#[test]
fn small_modules_that_ask_for_too_much_are_refused() {
    let sandbox = Sandbox::with_collatz();
    let mut spirv = sandbox.read("m.spv");
    spirv[12..16].fill(0xff);
    let kernel = |body: &str| format!("{PTX}.entry k() {{ {body} }}").into_bytes();
    let table = format!("t: .branchtargets {}a; a:", "a, ".repeat(1 << 16));
    for (module, limit) in [
        (spirv, limits::SPIRV_ID_BOUND as usize),
        (kernel(".reg .b32 %r<2000000000>;"), limits::PTX_RANGE),
        (format!("{PTX}.global .b32 g<2000000000>;").into(), limits::PTX_RANGE),
        (kernel(&"{".repeat(1_000_000)), limits::PTX_NESTING),
        (kernel(&(table + &"brx.idx i, t;".repeat(100_000))), limits::PTX_BRANCH_TARGETS),
    ] {
        sandbox.write("m", module);
        sandbox.refuses_cheaply("bbprof inspect m", format!("limit of {limit}"));
    }
    sandbox.write("deep.json", format!("{{\"kernels\":{}", "[".repeat(1_000_000)));
    sandbox.refuses_cheaply("bbprof report deep.json", "damaged");
}

#[test]
fn kernels_that_share_too_many_counters_are_refused() {
    let sandbox = Sandbox::new();
    let guards = "@%p st.global.u32 [a], 0; setp.eq.u32 %p, 0, 1;".repeat(15_000);
    let kernels: String = (0..10_000).map(|n| format!(".entry k{n}() {{ call f; }}\n")).collect();
    sandbox.write("m", format!("{PTX}.func f() {{ {guards} }}\n{kernels}"));
    sandbox.refuses_cheaply("ptx-instrument m", limits::COUNTER_BYTES);
}

/// A fatbin of `entries` PTX entries that each state `size`, and hold `held` bytes of spaces in zstd.
fn bomb(entries: usize, size: u64, held: u64) -> Vec<u8> {
    // Each block repeats a byte 128 Ki times, and the last says that it is the last.
    let blocks = [2, 0, 0x10, b' '].repeat((held >> 17) as usize - 1);
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], &blocks[..], &[3, 0, 0x10, b' ']].concat();
    let stored = frame.len() as u64;
    let header = [1 | 64 << 32, stored, stored, 90 << 32, 0, 0x8000, 0, size];
    let body = [header.map(u64::to_le_bytes).concat(), frame].concat().repeat(entries);
    [&bbprof_ptx_rw::Fatbin::MAGIC[..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

#[test]
fn compressed_code_is_held_to_the_size_that_it_states() {
    let (sandbox, most) = (Sandbox::new(), limits::MODULE_BYTES as u64);
    for (file, cause) in [
        (bomb(1, most + 1, 8 << 30), format!("limit of {most}")),
        (bomb(17, most, 8 << 30), format!("limit of {}", limits::UNPACKED_BYTES)),
        (bomb(1, 1000, 8 << 30), "damaged".into()),
        (bomb(1, 1 << 20, 1 << 17), "does not unpack to the size that it states".into()),
        (bomb(1, most, most), "memory".into()),
    ] {
        sandbox.write("m", file);
        sandbox.refuses_cheaply("bbprof inspect m", cause);
    }
}

#[test]
fn entries_are_unpacked_one_at_a_time() {
    let sandbox = Sandbox::new();
    sandbox.write("m", bomb(15, 20 << 20, 20 << 20));
    sandbox.refuses_cheaply("bbprof inspect m", "this is not");
    output(&mut sandbox.shell("ulimit -v 262144; bbprof extract m -o out")).unwrap();
    assert_eq!(sandbox.path("out").read_dir().unwrap().count(), 15);
}

#[test]
fn a_module_past_its_own_limit_is_not_read_as_a_container() {
    let sandbox = Sandbox::with_collatz();
    let module = File::options().write(true).open(sandbox.path("m.spv")).unwrap();
    module.set_len(limits::MODULE_BYTES as u64 + 1).unwrap();
    sandbox.refuses_cheaply("bbprof inspect m.spv", format!("limit of {}", limits::MODULE_BYTES));
}

/// `scripts/bench scaling` measures these. Here they must give their counts, on a small stack.
#[test]
fn long_functions_many_kernels_and_deep_calls_are_counted() {
    let sandbox = Sandbox::new();
    let run = |line: &str| output(&mut sandbox.shell(&format!("ulimit -s 512; {line}"))).unwrap();
    for (shape, size, blocks) in [
        (Shape::Blocks, 4000, 4000),
        (Shape::Loops, 4000, 4000),
        (Shape::Kernels, 100, 100 * 4 * HELPERS),
        (Shape::Calls, 4000, 3 * 4000),
    ] {
        let program = Program::new(shape, size);
        for (module, tool, opcode) in [
            (program.spirv(), "spv-instrument", "OpIAdd"),
            (program.ptx().unwrap(), "ptx-instrument --detail warps", "add.u32"),
        ] {
            sandbox.write("m", module);
            run(&format!("{tool} m -o out"));
            sandbox.write("c", counters(&Map::from_json(&sandbox.read("out.map.json")).unwrap()));
            run("bbprof decode out.map.json c");
            let profile = sandbox.profile();
            let listing = &profile.modules.first().unwrap().listing;
            let mut additions = 0;
            for counts in profile.kernels.iter().flat_map(|kernel| &kernel.functions) {
                for (id, block) in listing.functions[counts.function].blocks.entries() {
                    let all =
                        block.instructions.iter().map(|one| &listing.operations[one.operation]);
                    additions +=
                        counts.blocks[id] * all.filter(|one| one.opcode == opcode).count() as u64;
                }
            }
            assert_eq!(additions, WORK_ITEMS * blocks as u64, "{shape:?} through {tool}");
        }
    }
}

#[test]
fn the_manual_states_every_limit() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let (source, manual) = (read("counters/src/limits.rs"), read("docs/limits.md"));
    let constant =
        regex_lite::Regex::new(r"pub const (\w+): \w+ = ([\d_]+)(?: << (\d+))?;").unwrap();
    let stated = regex_lite::Regex::new(r"\| ([\d,]+)(?: ([MG])iB)? \| `(\w+)` \|").unwrap();
    let number = |text: &str| text.replace(['_', ','], "").parse::<u64>().unwrap();
    let mut defined = Vec::from_iter(constant.captures_iter(&source).map(|found| {
        (found[1].to_owned(), number(&found[2]) << found.get(3).map_or(0, |by| number(by.as_str())))
    }));
    let mut listed = Vec::from_iter(stated.captures_iter(&manual).map(|found| {
        let by = found.get(2).map_or(0, |unit| if unit.as_str() == "M" { 20 } else { 30 });
        (found[3].to_owned(), number(&found[1]) << by)
    }));
    defined.sort();
    listed.sort();
    assert_eq!(defined.len(), source.matches("pub const").count());
    assert_eq!(listed, defined);
}
