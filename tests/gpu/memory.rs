//! Requests, sectors, wavefronts and footprints of PTX equal a simulation's, and faults are found.

use bbprof_counters::Scalar;
use bbprof_pipeline::Module;
use bbprof_record::{FoundKernel, Launch, LaunchOptions, Value as Argument};
use bbprof_tests::patterns::*;
use serde_json::{Value, json};

use crate::report;
use crate::setting::{device, gpu, input};

/// `file` without its other kernels, which would take most of the time to compile.
fn only(kernel: &str, file: &str) -> Module {
    let text = std::fs::read_to_string(input(file)).unwrap();
    let is_other = |part: &str| part.contains(".entry ") && !part.contains(&format!(" {kernel}("));
    let parts = text.split_inclusive("\n}\n").map(|part| match is_other(part) {
        true => part.split(".visible .entry ").next().unwrap(),
        false => part,
    });
    Module::parse(String::from_iter(parts).as_bytes()).unwrap()
}

/// The report of one launch, as `bbprof launch --detail memory` has it.
fn launch(file: &str, (kernel, global, local): Planted) -> Value {
    let mut options = LaunchOptions::default();
    (options.global, options.local, options.device) =
        (global.into(), Some(local.into()), Some(device().to_string()));
    options.counters.memory = true;
    let floats = || {
        Argument::Buffer(Scalar::F32, (0..1 << 20).flat_map(|n| (n as f32).to_le_bytes()).collect())
    };
    let found = FoundKernel::among(vec![only(kernel, file)], Some(kernel)).unwrap();
    report(
        &Launch::new(found, vec![floats(), floats()], options).unwrap().run(&()).unwrap().profile,
    )
}

fn memory(kernel: &'static str, items: usize) -> Value {
    launch("memory.ptx", (kernel, [items, 1], [GROUP, 1]))["memory"].take()
}

#[test]
fn small_launches_are_exact() {
    for kernel in EXACT {
        let memory = memory(kernel, SMALL);
        assert_eq!(misses(&memory, &expected(kernel, SMALL, 32), 0.0), [""; 0], "{kernel}");
        assert_eq!(memory["estimated"], false, "{kernel}");
    }
}

#[test]
fn large_launches_are_estimated_closely_and_alike() {
    for (kernel, items) in SAMPLED {
        let first = memory(kernel, items);
        assert_eq!(misses(&first, &expected(kernel, items, 32), 0.05), [""; 0], "{kernel}");
        assert_eq!(
            (&first["estimated"], &first),
            (&json!(true), &memory(kernel, items)),
            "{kernel}"
        );
    }
}

#[test]
fn copies_matrices_and_guards_have_their_requests() {
    let memory = launch("matrices.ptx", ("matrices", [32, 1], [32, 1]))["memory"].take();
    let figures = |one: &Value| {
        let pieces = one.get("sectors").or(one.get("wavefronts"));
        json!([one["space"], one["kind"], pieces, one["stride_bytes"]])
    };
    // All rows start in one bank, so each takes a wavefront.
    let expected = json!([
        ["local", "store", 24, 128],
        ["global", "load", 24, 64],
        ["local", "load", 32, 128],
        ["local", "load", 8, 128],
        ["global", "store", 1, null],
    ]);
    assert_eq!(
        Value::from_iter(memory["accesses"].as_array().unwrap().iter().map(figures)),
        expected
    );
    assert_eq!(
        [&memory["estimated"], &memory["global"]["footprint_bytes"]],
        [&json!(false), &json!(24 * 16 + 8 * 4)]
    );
}

fn check_faults(faults: &[(&str, [Planted; 2])], is_of_note: fn(&Value) -> bool) {
    for &(kind, pair) in faults {
        let [slow, cured] = pair.map(|kernel| {
            let report = launch("memory.ptx", kernel);
            Vec::from_iter(
                report["findings"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|one| is_of_note(one))
                    .cloned(),
            )
        });
        assert_eq!(
            slow.first().map(|top| json!([top["kind"], top["at"]])),
            Some(json!([kind, line_of(kind)])),
            "{slow:?}"
        );
        assert_eq!(cured, [Value::Null; 0], "{kind}");
    }
}

#[test]
fn six_faults_are_found_and_their_cures_have_none() {
    // The test driver's registers are made up, and few.
    check_faults(&FAULTS[..6], |finding| finding["kind"] != "low-occupancy");
}

#[test]
#[ignore = "needs ptxas's registers"]
fn eight_faults_are_found_and_their_cures_have_none() {
    gpu();
    check_faults(&FAULTS, |_| true);
}
