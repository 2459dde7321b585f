//! `--detail memory` on OpenCL, and under `bbprof run` on the test driver.

use bbprof_tests::patterns::*;
use bbprof_tests::tools::{self, repository};
use serde_json::{Value, json};

use super::Apps;
use super::on_test_driver::CudaApp;

fn with_fixtures(runtime: &'static str) -> Apps {
    let apps = Apps::on(runtime);
    for name in ["patterns.cl", "faults.cl", "launch.py"] {
        std::fs::copy(repository("fixtures/memory").join(name), apps.path(name)).unwrap();
    }
    apps
}

/// Launches kernels of `file`, and gives the report. They must compute what they do alone.
fn profile(apps: &Apps, options: &str, file: &str, launches: &[Planted]) -> Value {
    let word =
        |(name, [x, y], [width, height]): &Planted| format!("{name}:{x}x{y}:{width}x{height}");
    let line = format!(
        "./python launch.py {file} {}",
        Vec::from_iter(launches.iter().map(word)).join(" ")
    );
    assert_eq!(apps.python(&format!("bbprof run {options} -- {line}")), apps.python(&line));
    apps.report()
}

fn pattern(kernel: &'static str, items: usize) -> Planted {
    (kernel, [items, 1], [GROUP, 1])
}

fn kernel<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["kernels"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap()
}

fn check_exact(runtime: &'static str, lanes: usize) -> Value {
    let options = format!("--detail memory --warp-size {lanes}");
    let report = profile(
        &with_fixtures(runtime),
        &options,
        "patterns.cl",
        &EXACT.map(|name| pattern(name, SMALL)),
    );
    for name in EXACT {
        let memory = &kernel(&report, name)["memory"];
        assert_eq!(misses(memory, &expected(name, SMALL, lanes), 0.0), [""; 0], "{name}");
        assert_eq!(memory["estimated"], false, "{name}");
    }
    report
}

#[test]
fn small_launches_are_exact() {
    let report = check_exact("pocl", 32);
    let load = |name| {
        let first = &kernel(&report, name)["memory"]["accesses"][0];
        json!([first["pattern"], first["stride_bytes"]])
    };
    assert_eq!(
        json!(["stride_1", "stride_33", "broadcast", "gather", "structs"].map(load)),
        json!([
            ["consecutive", null],
            ["strided", 132],
            ["same-address", null],
            ["scattered", null],
            ["strided", 12]
        ])
    );
    // Each warp has a lane with six trips, and the mean is three.
    let blocks = kernel(&report, "uneven")["functions"][0]["blocks"].as_array().unwrap();
    let trips: usize = (0..SMALL).map(|item| item % 7).sum();
    let body = blocks.iter().find(|block| block["count"] == trips).unwrap();
    assert_eq!(body["warps"], 6 * SMALL / 32);
}

#[test]
fn warps_have_the_size_that_is_asked_for() {
    check_exact("pocl", 64);
    if tools::optional("intel").unwrap().is_some() {
        check_exact("intel", 16);
    }
}

#[test]
fn a_smaller_last_group_has_its_own_warps() {
    if tools::optional("intel").unwrap().is_some() {
        let launch = [pattern("stride_1", 2 * GROUP + 8)];
        let report = profile(&with_fixtures("intel"), "--detail memory", "patterns.cl", &launch);
        let (memory, warps) = (&report["kernels"][0]["memory"], 2 * GROUP / 32 + 1);
        assert_eq!(
            json!([memory["estimated"], memory["global"]["requests"], memory["global"]["sectors"]]),
            json!([false, 2 * warps, 2 * (2 * GROUP + 8) / 8])
        );
    }
}

#[test]
fn large_launches_are_estimated_closely_and_alike() {
    let (apps, launches) =
        (with_fixtures("pocl"), SAMPLED.map(|(name, items)| pattern(name, items)));
    let [first, second] =
        [(); 2].map(|()| profile(&apps, "--detail memory", "patterns.cl", &launches));
    for (name, items) in SAMPLED {
        let memory = &kernel(&first, name)["memory"];
        assert_eq!(misses(memory, &expected(name, items, 32), 0.05), [""; 0], "{name}");
        assert_eq!(
            (&memory["estimated"], memory),
            (&json!(true), &kernel(&second, name)["memory"]),
            "{name}"
        );
    }
    for command in [
        "report --kernel reused",
        "annotate --kernel reused",
        "diff bbprof.json bbprof.json --metric sectors",
    ] {
        let text = apps.run(&format!("bbprof {command}"));
        assert!(text.contains("~65,536") || text.contains("~4 sectors a request"), "{text}");
    }
}

#[test]
fn six_faults_are_found_and_their_cures_have_none() {
    let launches = Vec::from_iter(FAULTS[..6].iter().flat_map(|(_, pair)| *pair));
    let apps = with_fixtures("pocl");
    let report = profile(&apps, "--detail memory", "faults.cl", &launches);
    for &(kind, [(slow, ..), (cured, ..)]) in &FAULTS[..6] {
        let top = &kernel(&report, slow)["findings"][0];
        assert_eq!(json!([top["kind"], top["at"]]), json!([kind, line_of(kind)]));
        assert_eq!(kernel(&report, cured)["findings"], json!([]));
    }

    let gate = |pair: &str, metric: &str| {
        let line = format!(
            "bbprof diff bbprof.json bbprof.json --fail-above 1% --pair {pair} --metric {metric}"
        );
        apps.command(&line).output().unwrap().status.code()
    };
    assert_eq!(gate("tiled=naive", "sectors"), Some(1));
    assert_eq!(gate("naive=tiled", "sectors"), Some(0));
    assert_eq!(gate("naive=tiled", "wavefronts"), Some(1));
}

#[test]
fn launch_has_a_roofline_and_a_plain_run_says_what_to_try() {
    let apps = with_fixtures("pocl");
    apps.compile("memory/faults.cl", &["-gline-tables-only"]);
    let line = "bbprof launch m.spv --kernel naive_transpose --global 1024,256 --local 32,8 --arg f32[1048576] f32[1048576]";
    apps.run(line);
    assert!(apps.run("bbprof report").contains("`--detail memory`"));
    apps.run("cp bbprof.json plain.json");

    apps.run(&format!("{line} --detail memory"));
    let report = apps.report();
    let (own, seconds) =
        (&report["kernels"][0], report["times"][0]["time_ns"].as_f64().unwrap() / 1e9);
    let [rate, footprint] =
        [&own["roofline"]["bytes_per_second"], &own["memory"]["global"]["footprint_bytes"]]
            .map(|n| n.as_f64().unwrap());
    assert!(
        (footprint / f64::from(8 << 20) - 1.0).abs() < 0.05
            && (rate * seconds / footprint - 1.0).abs() < 1e-9,
        "{own}"
    );
    apps.run(&format!("{line} --time-pass"));
    assert_eq!(apps.report()["peaks"], report["peaks"]);

    let refusal = apps
        .command("bbprof diff plain.json plain.json --metric sectors --fail-above 1%")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&refusal.stdout).contains("--detail memory")
            && !refusal.status.success()
    );
    apps.refuses(&format!("{line} --warp-size 64"), &["--detail memory"]);
}

#[test]
fn launches_on_the_test_driver_add_up_inside_the_window() {
    let app = CudaApp::new("window.c", "apps/window.cu", "");
    let line = format!("./window k.ptx 1 start{} stop 1", " 3".repeat(40));
    assert_eq!(app.run(&format!("bbprof run --detail memory -- {line}")), app.run(&line));
    let own = &app.report()["kernels"][0];
    let global = json!({"requests": 40 * 2, "sectors": 40 * 8, "ideal_sectors": 40 * 8, "footprint_bytes": 40 * 128});
    assert_eq!([&own["memory"]["estimated"], &own["memory"]["global"]], [&json!(false), &global]);
    assert_eq!(own["resources"]["occupancy_limit"], "registers");

    app.run("bbprof run --detail memory -- ./window k.ptx record 2 done replay");
    assert!(
        app.report()["kernels"][0]["memory"].is_null()
            && app.run("bbprof report").contains("graphs")
    );
}
