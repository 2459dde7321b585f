//! Each metric, as the JSON report gives it.

use serde_json::{Value, json};

use crate::sketch::*;

fn line(kernel: &Value, number: u64) -> &Value {
    kernel["lines"].as_array().unwrap().iter().find(|line| line["line"] == number).unwrap()
}

#[test]
fn flops_and_bytes_are_summed_by_kind() {
    let kernel = reported(&sketch("k", &[("ld ld fma dadd sqrt mma atom st", &[(RETURN, 10)])]));
    assert_eq!(kernel["instructions"], 80);
    assert_eq!(kernel["opcodes"]["ld"], 20);
    assert_eq!(kernel["classes"]["memory"], 30);
    assert_eq!(kernel["flops"], json!({"f16": 0, "f32": 20, "f64": 10}));
    assert_eq!(kernel["math_calls"], json!({"f32": 10}));
    assert_eq!(kernel["tensor_flops"], json!({"f16": 1280}));
    assert_eq!(kernel["bytes"], json!({"global": {"read": 120, "written": 80}}));
    assert_eq!(kernel["atomics"], 10);
    assert_eq!(kernel["intensity"], 1310.0 / 200.0);
    // Doubles that are never narrowed are meant.
    assert_eq!(kernel["findings"], json!([]));
}

#[test]
fn a_guard_limits_bytes_but_not_opcodes() {
    let mut stored = sketch("k", &[("ld", &[(RETURN, 10)])]);
    let function = &mut listing(&mut stored)["functions"][0];
    function["guards"] = json!([0]);
    function["blocks"][0]["instructions"][0]["guard"] = json!(0);
    counts(&mut stored)["guards"] = json!([3]);
    let kernel = reported(&stored);
    assert_eq!(kernel["opcodes"]["ld"], 10);
    assert_eq!(kernel["bytes"]["global"]["read"], 12);
}

#[test]
fn what_cannot_be_sized_is_not_zero() {
    let stored = sketch("k", &[("copy fma st", &[(RETURN, 5)])]);
    let kernel = reported(&stored);
    assert_eq!(kernel["bytes"]["global"]["unsized_reads"], 5);
    assert_eq!(kernel["bytes"]["local"]["unsized_writes"], 5);
    assert_eq!(kernel["intensity_is_upper_bound"], true);
    let text = bbprof_report::text(&open(&stored), &Default::default());
    assert!(text.contains("global: 5 unsized pieces read, 20 B written"), "{text}");
    assert!(text.contains("≤ 0.50 flops per global byte"), "{text}");
}

#[test]
fn a_product_of_unknown_shape_is_not_zero_flops() {
    let mut stored = sketch("k", &[("ld mma", &[(RETURN, 5)])]);
    listing(&mut stored)["operations"][5]["flops"] = Value::Null;
    let kernel = reported(&stored);
    assert_eq!((&kernel["unsized_products"], &kernel["intensity"]), (&json!(5), &Value::Null));
}

#[test]
fn sums_pass_64_bits() {
    let json = bbprof_report::json(&open(&sketch("k", &[("mma mma", &[(RETURN, u64::MAX)])])));
    assert!(json.contains(&format!("\"f16\": {}", u128::from(u64::MAX) * 256)));
}

#[test]
fn trips_are_runs_of_the_body_wherever_the_test_is() {
    let at_top = reported(&guarded_loop("k", 3));
    let at_bottom = reported(&sketch(
        "k",
        &[("add", &[(1, 40)]), ("fma bra", &[(1, 80), (2, 40)]), ("bra", &[(RETURN, 40)])],
    ));
    for kernel in [at_top, at_bottom] {
        let found = &kernel["functions"][0]["loops"][0];
        assert_eq!((&found["entries"], &found["mean_trips"]), (&json!(40), &json!(3.0)));
    }
}

#[test]
fn a_loop_with_two_entries_counts_both() {
    let kernel = reported(&sketch(
        "k",
        &[("bra", &[(1, 3), (2, 4)]), ("add", &[(2, 13)]), ("bra", &[(1, 10), (RETURN, 7)])],
    ));
    assert_eq!(kernel["functions"][0]["loops"][0]["entries"], 7);
}

#[test]
fn lines_run_as_gcov_counts_them() {
    let kernel = reported(&guarded_loop("k", 3));
    let runs = [3, 4, 5, 8].map(|number| line(&kernel, number)["count"].clone());
    assert_eq!(runs, [100, 40 * 4, 40 * 3, 0]);
    assert_eq!(kernel["functions"][0]["branches"][0]["bias"], 0.6);
}

#[test]
fn inlined_lines_count_at_their_calls_too() {
    let mut stored = sketch("k", &[("add@10 fma@1 fma@2 fma@2", &[(RETURN, 10)])]);
    let locations = &mut listing(&mut stored)["locations"];
    locations[0]["line"] = json!(10);
    for (id, call) in [(1, 0), (2, 1)] {
        locations[id] = json!({"file": 0, "line": 20 + id, "column": 0, "function": "_Z1fv", "inlined_at": call});
    }
    let kernel = reported(&stored);
    let inclusive = [10, 21, 22].map(|at| line(&kernel, at)["instructions_with_inlined"].clone());
    assert_eq!(inclusive, [40, 30, 20]);
    assert_eq!(line(&kernel, 22)["inlined_at"][0]["frames"][1]["line"], 10);
    assert_eq!(kernel["inlined"], json!([{"name": "f", "instructions": 30}]));
}

#[test]
fn idle_lanes_are_charged_to_the_branch_that_idles_them() {
    // One warp. A quarter of it takes line 1's branch, and all of those take line 2's. Then every
    // lane enters a loop, which one lane stays in for 5 trips and the rest for 1.
    let mut stored = sketch(
        "k",
        &[
            ("bra@1", &[(1, 8), (3, 24)]),
            ("bra@2", &[(2, 8), (3, 0)]),
            ("add@3 add@3 add@3", &[(3, 8)]),
            ("add@4", &[(4, 32)]),
            ("add@5 bra@5", &[(4, 4), (5, 32)]),
            ("bra@6", &[(RETURN, 32)]),
        ],
    );
    counts(&mut stored)["warps"] = json!([1, 1, 1, 1, 5, 1]);
    let kernel = reported(&stored);
    let branches = kernel["functions"][0]["branches"].as_array().unwrap();
    let idle: Vec<_> = branches.iter().map(|branch| branch["idle_lanes"].clone()).collect();
    assert_eq!(idle, [24 * 4, 0, 31 * 4 * 2]);
    assert_eq!(kernel["lane_utilisation"], f64::from(17 * 32 - 96 - 248) / f64::from(17 * 32));
    assert_eq!(line(&kernel, 3)["lane_utilisation"], 0.25);
}
