//! `spv-instrument`, the documented host code, and `bbprof decode`.

use bbprof_counters::Profile;
use bbprof_tests::tools::{installed, output, repository};

use super::{counts, runs};
use crate::sandbox::Sandbox;

impl Sandbox {
    /// Launches `kernels` of `module` with the example, and decodes the counters.
    pub(super) fn host(&self, module: &str, kernels: &str) -> Profile {
        let mut python = std::process::Command::new(installed("python", "bin/python").unwrap());
        python.arg(repository("examples/own_host.py")).args([module, "counters.bin"]);
        python.args(kernels.split(' ')).current_dir(self.path("")).env("PYOPENCL_NO_CACHE", "1");
        output(bbprof_tests::tools::use_runtime(&mut python, self.runtime).unwrap()).unwrap();
        self.run(&format!("bbprof decode {module}.map.json counters.bin"));
        self.profile()
    }
}

#[test]
fn counts_accumulate_and_go_to_the_kernel_that_ran_them() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/shared_functions.cl", &[]);
    for choice in [
        "",
        "--placement every-block",
        "--features none",
        "--features int64 --local-memory 0",
        "--features atomics64,subgroups --local-memory 0",
    ] {
        sandbox.run(&format!("spv-instrument m.spv {choice}"));
        let profile = sandbox.host("m.instrumented.spv", "first second first");
        let sizes = Vec::from_iter(profile.kernels.iter().map(|k| (k.launches, k.work_items)));
        assert_eq!(sizes, [(2, 128), (1, 64)], "{choice}");
        assert_eq!(runs(&profile, "first", "fill", "OpIMul"), [2 * 64 * 3], "{choice}");
        assert_eq!(runs(&profile, "second", "fill", "OpIMul"), [63 * 64 / 2], "{choice}");
    }
}

/// One work-item wraps its own lower half, and the others wrap the buffer's between them.
#[test]
fn counts_carry_past_32_bits_without_64_bit_integers_or_atomics() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cl",
        "kernel void k(global uint *out) {
        uint i = get_global_id(0), state = 1;
        ulong trips = i == 0 ? (1ul << 32) + 5 : i % 20 == 1 ? 1ul << 30 : 1;
        for (ulong trip = 0; trip < trips; trip++) state ^= (uint)trip | 1;
        out[i] = state;
    }",
    );
    bbprof_tests::tools::compile(&sandbox.path("k.cl"), &[], &sandbox.path("m.spv")).unwrap();
    sandbox.run("spv-instrument m.spv --features none");
    let expected = (1 << 32) + 5 + 4 * (1 << 30) + 59;
    assert_eq!(
        runs(&sandbox.host("m.instrumented.spv", "k"), "k", "k", "OpBitwiseXor"),
        [expected]
    );
}

#[test]
fn a_group_larger_than_the_room_set_aside_is_counted_too() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/calls_O2.cl", &[]);
    sandbox.run("spv-instrument m.spv --local-memory 2048");
    let host = std::fs::read_to_string(repository("examples/own_host.py")).unwrap();
    sandbox.write("host.py", host.replace("64", "512").replace("(16,)", "(256,)"));
    let python = installed("python", "bin/python").unwrap();
    sandbox.run(&format!("{} host.py m.instrumented.spv counters.bin k", python.display()));
    sandbox.run("bbprof decode m.instrumented.spv.map.json counters.bin");
    assert_eq!(runs(&sandbox.profile(), "k", "mark", "OpStore"), [512 / 4 + 512 / 2]);
}

#[test]
fn a_library_counts_the_calls_of_a_module_linked_with_it() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/library.cl", &[]);
    sandbox.run("spv-instrument m.spv -o library.spv");
    sandbox.compile("kernels/library_user.cl", &[]);
    sandbox.spirv_tool("spirv-link --use-highest-version m.spv library.spv -o linked.spv");
    sandbox.write("linked.spv.map.json", sandbox.read("library.spv.map.json"));
    let profile = sandbox.host("linked.spv", "k");
    let shared = &profile.kernels[0];
    assert!(shared.shared.as_ref().unwrap().other_modules);
    assert_eq!(counts(&profile, &shared.name, "width").calls, 64);
    let two_digits = (-20..44).filter(|value: &i32| value.abs() >= 10).count() as u64;
    assert_eq!(runs(&profile, &shared.name, "digits", "OpUDiv"), [two_digits]);
}

#[test]
fn decode_refuses_counters_that_do_not_fit() {
    let sandbox = Sandbox::new();
    sandbox.compile("spirv/calls_O2.cl", &[]);
    sandbox.run("spv-instrument m.spv -o one.spv --placement every-block");
    sandbox.host("one.spv", "k");
    let (good, profile) = (sandbox.read("counters.bin"), sandbox.read("bbprof.json"));
    let refused = |counters: &[u8], cause: &str| {
        sandbox.write("bad.bin", counters);
        sandbox.refuses("bbprof decode one.spv.map.json bad.bin", &[cause]);
        assert_eq!(sandbox.read("bbprof.json"), profile);
    };
    refused(&good[8..], "but the map describes");
    refused(&vec![1; good.len()], "not written by the module");
    refused(&[&[good[0] + 1], &good[1..]].concat(), "contradict each other");
    sandbox.refuses(
        "bbprof decode bbprof.json counters.bin -o other.json",
        &["a profile, not a bbprof map"],
    );
    sandbox.refuses("bbprof report one.spv.map.json", &["a map, not a bbprof profile"]);
}
