//! Counts in the hard cases, against arithmetic.

use bbprof_tests::tools::{optional, repository};

use super::{counts, runs};
use crate::sandbox::Sandbox;

fn on_intel() -> Option<Sandbox> {
    optional("intel").unwrap().map(|_| Sandbox::new()).map(|mut sandbox| {
        sandbox.runtime = "intel";
        sandbox
    })
}

#[test]
fn packed_counters_do_not_overflow_in_large_groups() {
    let sandbox = Sandbox::new();
    sandbox.compile("kernels/six_branches.cl", &[]);
    // Every branch, none, and a mix: whichever side is counted, some field gets a whole group.
    for (masks, taken) in [("63", 8192), ("0", 0), ("iota", 4096)] {
        for grid in ["--global 8192 --local 1024", "--global 32,16,16 --local 16,16,16"] {
            let arguments = format!("{grid} --arg u32[8192]:{masks} u32[49152]");
            sandbox.run(&format!("bbprof launch m.spv {arguments}"));
            assert_eq!(runs(&sandbox.profile(), "k", "k", "OpStore"), [taken; 6], "{arguments}");
        }
    }
    sandbox.launch_three_ways("--global 8192 --local 1024 --arg u32[8192]:random u32[49152]", 1);
}

#[test]
fn a_once_only_block_counts_in_each_call() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/calls_O2.cl", &[]);
    let profile = sandbox.launch_three_ways("--global 1024 --local 1024 --arg u32[1024]", 0);
    assert_eq!(counts(&profile, "k", "mark").calls, 2048);
    assert_eq!(runs(&profile, "k", "mark", "OpStore"), [1024 / 4 + 1024 / 2]);
    assert_eq!(counts(&profile, "k", "tick").calls, (0..1024).sum::<u64>());
    assert_eq!(runs(&profile, "k", "tick", "OpStore"), [(0..1024).map(|i| i / 2).sum::<u64>()]);
}

#[test]
fn one_work_item_can_loop_more_than_2_to_the_32_times() {
    let (sandbox, trips) = (Sandbox::new(), (1u64 << 32) + 5);
    sandbox.compile("kernels/long_loop.cl", &[]);
    sandbox.run(&format!("bbprof launch m.spv --global 1 --arg u32[1] u64:{trips}"));
    assert_eq!(runs(&sandbox.profile(), "k", "k", "OpBitwiseXor"), [trips]);
}

#[test]
fn a_kernel_that_is_called_is_not_launched() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/kernel_calls_kernel.cl", &[]);
    sandbox.run("bbprof launch m.spv --kernel outer --global 64 --local 16 --arg u32[64]");
    let profile = sandbox.profile();
    assert_eq!(profile.kernels.len(), 1);
    assert_eq!(counts(&profile, "outer", "inner").calls, 30);
    assert_eq!(runs(&profile, "outer", "inner", "OpStore"), [10]);
}

#[test]
fn counts_follow_a_specialisation_constant() {
    let sandbox = Sandbox::new();
    sandbox.assemble(
        &std::fs::read_to_string(repository("fixtures/spirv/specialisation.spvasm")).unwrap(),
    );
    for (option, trips) in [("", 3), ("--spec-constant 7=u32:5", 6)] {
        sandbox.run(&format!("bbprof launch m.spv --global 64 --local 16 --arg u32[64] {option}"));
        assert_eq!(runs(&sandbox.profile(), "k", "k", "OpIAdd"), [64 * trips]);
    }
}

/// 200 branches, of which the frame holds a few, and 60 callees, of which most flush themselves.
#[test]
fn counters_past_the_cap_are_exact_too() {
    let sandbox = Sandbox::new();
    let callee = |n| {
        format!("void f{n}(global volatile int *p, int i) {{ for (; i > {n}; i--) *p = 1; }}\n")
    };
    let step = |n| {
        format!(
            "if (i < {n}) *out = 1; {}\n",
            if n < 60 { format!("f{n}(out, i);") } else { "".into() }
        )
    };
    let (callees, steps): (String, String) =
        ((0..60).map(callee).collect(), (0..200).map(step).collect());
    let kernels = ["a", "k"].map(|name| {
        format!(
            "kernel void {name}(global volatile int *out) {{ int i = get_global_id(0); {steps} }}\n"
        )
    });
    sandbox.write("k.cl", callees + &kernels.concat());
    bbprof_tests::tools::compile(&sandbox.path("k.cl"), &["-O0"], &sandbox.path("m.spv")).unwrap();
    sandbox.run("bbprof launch m.spv --kernel k --global 64 --local 16 --arg i32[1]");
    let profile = sandbox.profile();
    assert_eq!(
        runs(&profile, "k", "k", "OpStore")[2..],
        Vec::from_iter((0..200).map(|n| n.min(64)))
    );
    for n in 0..60 {
        let trips: u64 = (0..64u64).map(|i| i.saturating_sub(n)).sum();
        assert_eq!(runs(&profile, "k", &format!("f{n}"), "OpStore")[2..], [trips; 2]);
    }
}

#[test]
fn uneven_groups_are_counted_exactly() {
    let Some(sandbox) = on_intel() else { return };
    sandbox.compile("kernels/six_branches.cl", &[]);
    let arguments = "--global 37,11 --local 16,4 --arg u32[407]:iota u32[2442]";
    let profile = sandbox.launch_three_ways(arguments, 1);
    let taken = [0, 1, 2, 3, 4, 5].map(|bit| (0..407).map(|i| i >> bit & 1).sum::<u64>());
    assert_eq!(runs(&profile, "k", "k", "OpStore"), taken);
    assert_eq!(profile.kernels[0].work_items, 407);
}

#[test]
fn enqueued_blocks_are_counted_as_kernels() {
    let Some(sandbox) = on_intel() else { return };
    sandbox.compile("spirv/device_enqueue.cl", &["-cl-std=CL2.0"]);
    let profile = sandbox.launch_three_ways("--global 16 --local 4 --arg u32[16]", 0);
    assert_eq!(sandbox.saved(16), [3, 0].repeat(8));
    let sizes = Vec::from_iter(profile.kernels.iter().map(|k| (k.launches, k.work_items)));
    assert_eq!(sizes, [(1, 16), (8, 64)]);
    let block = "__k_block_invoke_kernel";
    assert_eq!(runs(&profile, "k", "k", "OpEnqueueKernel"), [8]);
    assert_eq!(runs(&profile, block, block, "OpAtomicIIncrement"), [24]);
}
