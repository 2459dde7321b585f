//! Each launch has a time or a reason, and one command gives counts beside the originals' times.

use serde_json::{Value, json};

use super::on_test_driver::CudaApp;
use super::{Apps, LAUNCHES};

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["times"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn a_second_pass_gives_the_times_of_the_originals() {
    let apps = Apps::new();
    let once = apps.run("./app plain walk.cl");
    assert_eq!(apps.run("bbprof run --time-pass -- ./app plain walk.cl"), once.repeat(2));
    apps.walked(LAUNCHES);
    let report = apps.report();
    let walk = row(&report, "walk");
    assert_eq!(
        [&walk["with_counters"], &walk["sources"]],
        [&json!(false), &json!(["opencl-events"])]
    );
    assert_eq!([&walk["timed_launches"], &walk["sizes"][0]["launches"]], [LAUNCHES; 2]);
    assert_eq!(report["counted_time_share"], 1.0);
}

#[test]
fn a_command_that_fails_is_not_run_again() {
    let apps = Apps::new();
    apps.write("fails.sh", "./app plain walk.cl; echo ran >>runs; exit 3");
    let done = apps.command("bbprof run --time-pass -- sh fails.sh").output().unwrap();
    assert_eq!((done.status.code(), &*apps.run("cat runs")), (Some(3), "ran\n"));
    assert_eq!(row(&apps.report(), "walk")["with_counters"], true);
    assert!(apps.profile().notes[0].contains("there was no second"));
}

#[test]
fn events_time_a_graph_of_one_kernel_and_only_the_whole_of_a_larger_one() {
    let app = CudaApp::new("window.c", "apps/window.cu", "");
    let launches =
        |row: &Value| [&row["launches"], &row["timed_launches"]].map(|n| n.as_u64().unwrap());
    app.run("bbprof run --time-only -- ./window k.ptx 1 record 2 done replay replay");
    let report = app.report();
    assert_eq!(launches(row(&report, "spin")), [3, 3]);
    assert_eq!(row(&report, "spin")["sources"], json!(["cuda-events"]));

    app.run("bbprof run --time-only -- ./window k.ptx 1 record 2 4 done replay replay replay");
    let report = app.report();
    assert_eq!(launches(row(&report, "spin")), [1 + 3 * 2, 1]);
    assert!(row(&report, "spin")["missing"].as_str().unwrap().contains("graph"));
    assert_eq!(launches(row(&report, "(whole graphs)")), [3, 3]);
}
