//! Only the launches in the capture window are recorded.

use super::on_test_driver::CudaApp;
use super::{Apps, ITEMS};

/// Each launch has a power of two for its `n`, so the sum tells which were recorded.
const CASES: [(&str, &str, u64); 14] = [
    ("", "1 2 4", 7),
    ("", "1 start 2 4 stop 8 start 16 stop 32", 2 + 4 + 16),
    ("", "1 start 2 start 4 stop 8 stop", 2 + 4),
    ("", "1 open 2 open 4 close 8 close 16", 2 + 4 + 8),
    ("", "1 stop 2", 1),
    ("--capture-all", "1 start 2 stop 4 open 8 close", 15),
    ("--capture step", "1 +step 2 +inner 4 - - 8 +other 16 - +step 32 -", 2 + 4 + 32),
    ("--capture step", "start 1 +step 2 - stop +step 4 -", 2 + 4),
    ("--skip-launches 2", "1 2 4 8", 4 + 8),
    ("--max-launches 2", "1 2 4 8", 1 + 2),
    ("--skip-launches 1 --max-launches 2 --capture step", "1 +step 2 4 - 8 +step 16 32 -", 4 + 16),
    ("--skip-launches 1", "1 2 start 4 8 stop 16", 8),
    ("", "record 1 done replay start replay 2 stop replay 4", 1 + 2),
    ("", "start record 1 done 2 stop replay replay 4", 2),
];

fn check_windows(nvcc_flags: &str) {
    let app = CudaApp::new("window.c", "apps/window.cu", nvcc_flags);
    for (options, words, recorded) in CASES {
        let line = format!("./window k.ptx {words}");
        assert_eq!(app.run(&format!("bbprof run {options} -- {line}")), app.run(&line), "{words}");
        let (report, launches) = (app.report(), recorded.count_ones());
        let [kernel, times] = [&report["kernels"][0], &report["times"][0]];
        assert_eq!(kernel["opcodes"]["brev.b32"], 32 * recorded, "{options} {words}");
        assert_eq!(kernel["launches"], launches, "{options} {words}");
        assert_eq!(times["timed_launches"], launches, "{options} {words}");
        assert_eq!((app.profile().skipped, app.profile().partial), (vec![], None));
    }
}

#[test]
fn windows_on_the_test_driver() {
    check_windows("");
}

#[test]
fn a_variable_keeps_its_value_across_the_edge_of_a_window() {
    check_windows("-DVARIABLE");
}

#[test]
fn a_range_that_never_opens_is_named() {
    let app = CudaApp::new("window.c", "apps/window.cu", "");
    app.run("bbprof run --capture stepp -- ./window k.ptx +step 1 -");
    let text = app.run("bbprof report");
    assert!(app.profile().kernels.is_empty() && text.contains("stepp"), "{text}");
}

#[test]
fn windows_on_pocl() {
    let apps = Apps::new();
    apps.run("bbprof run --skip-launches 1 --max-launches 3 -- ./app plain walk.cl");
    apps.walked(3);

    apps.python("bbprof run --capture forward -- ./python steps.py");
    // The window is the process's, so the other thread's launches of 20 trips may fall into it.
    let report = apps.report();
    let rows = report["ranges"].as_array().unwrap();
    let launches = |depth| {
        let row = rows.iter().find(|row| row["path"].as_array().unwrap().len() == depth);
        row.map_or(0, |row| row["launches"].as_u64().unwrap())
    };
    assert_eq!((launches(0), launches(2)), (0, 6));
    let increments = ITEMS * (6 * 10 + launches(1) * 20) + (6 + launches(1)) * ITEMS / 4 * 6;
    assert_eq!(report["kernels"][0]["opcodes"]["OpAtomicIIncrement"], increments);
}
