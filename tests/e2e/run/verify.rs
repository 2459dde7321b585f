//! `--verify` tries each kernel on copies, and says what it found.

use bbprof_counters::SkipCode;

use super::values::{Values, kernel};
use super::{Apps, LAUNCHES};
use crate::sandbox::Sandbox;

/// Each work-item stores the value that a racing counter had, which depends on which group is first.
/// Its groups last long enough that even the original has two of them running at once.
const RACE: &str = "kernel void k(global uint *out, uint n) {
    volatile uint delay = 0;
    while (delay < 300000) delay++;
    out[1 + get_global_id(0) % 127] = atomic_inc(out);
}";

#[track_caller]
fn has_note(sandbox: &Sandbox, start: &str, words: &str) {
    let notes = sandbox.profile().notes;
    assert!(notes.iter().any(|note| note.starts_with(start) && note.contains(words)), "{notes:?}");
}

#[test]
fn the_trials_leave_no_trace_in_results_or_counts() {
    let intel = bbprof_tests::tools::optional("intel").unwrap().map(|_| Apps::on("intel"));
    for apps in [Apps::new()].into_iter().chain(intel) {
        for (scenario, launches) in [("plain", LAUNCHES), ("own_queues", 8 * LAUNCHES)] {
            let line = format!("./app {scenario} walk.cl");
            assert_eq!(apps.run(&format!("bbprof run --verify -- {line}")), apps.run(&line));
            apps.walked(launches);
            has_note(&apps, "Verified: walk.", "both placements");
        }
    }
}

#[test]
fn a_launch_that_waits_for_a_user_event_does_not_hang() {
    let apps = Apps::new();
    let line = "./app gated walk.cl";
    assert_eq!(apps.run(&format!("bbprof run --verify -- {line}")), apps.run(line));
    assert_eq!(apps.profile().skipped, []);
}

#[test]
fn a_kernel_that_we_change_runs_as_the_original() {
    let mut values = Values::on("pocl");
    values.write("k.cl", kernel("", "out[0] = 12345;"));
    // A compiler that gets the rebuild wrong.
    values.wrap_tool("BBPROF_CLANG", "sed -i s/12345/54321/ program-*.cl\nexec clang \"$@\"");
    let words = ["k.cl", ""];
    assert!(values.printed("bbprof run --", &words).starts_with("54321 "));
    assert_eq!(values.printed("bbprof run --verify --", &words), values.printed("", &words));
    let profile = values.profile();
    let [skipped] = &profile.skipped[..] else { panic!("{:?}", profile.skipped) };
    assert_eq!((&skipped.code, skipped.launches), (&SkipCode::ChangedResult, 1));
    assert!(skipped.reason.contains("argument 0") && profile.kernels.is_empty());
}

#[test]
fn a_kernel_that_differs_from_itself_is_still_counted() {
    let values = Values::on("pocl");
    values.write("k.cl", RACE);
    values.printed("bbprof run --verify --", &["k.cl", ""]);
    assert_eq!(values.profile().skipped, []);
    assert_eq!(values.report()["kernels"][0]["opcodes"]["OpAtomicIIncrement"], 128);
    has_note(&values, "Verified", "");
}

#[test]
fn what_cannot_be_tried_is_named_and_runs_once() {
    let values = Values::on("pocl");
    values.write("k.cl", kernel("", r#"printf("once\n");"#));
    assert_eq!(values.printed("bbprof run --verify --", &["k.cl", ""]).matches("once").count(), 1);
    has_note(&values, "Not verified: k.", "printf");

    values.run("bbprof run --verify -- ./app svm walk.cl");
    values.walked(LAUNCHES);
    has_note(&values, "Not verified: walk.", "SVM");
}

#[test]
fn launch_verifies_too() {
    let arguments = "--verify --global 128 --local 32 --arg u32[128] u32:2";
    let sandbox = Sandbox::with_kernel(&kernel("", ""), &[]);
    sandbox.run(&format!("bbprof launch m.spv {arguments} --save 0=out.npy"));
    assert!(sandbox.read("out.npy").ends_with(&256u32.to_le_bytes()));
    assert_eq!(sandbox.report()["kernels"][0]["opcodes"]["OpAtomicIIncrement"], 256);
    has_note(&sandbox, "Verified: k.", "both placements");

    let sandbox = Sandbox::with_kernel(&kernel("", r#"printf("once\n");"#), &[]);
    let printed = sandbox.run(&format!("bbprof launch m.spv {arguments}"));
    assert_eq!(printed.matches("once\n").count(), 1);
    has_note(&sandbox, "Not verified: k.", "printf");
}
