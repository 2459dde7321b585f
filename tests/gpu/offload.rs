//! GCC's OpenMP and OpenACC programs under `bbprof run`.

use std::path::Path;

use bbprof_tests::tools::output;
use serde_json::Value;

use crate::setting::{bbprof, input, is_on_gpu, offloading};

/// The size of each problem. Either has more than one warp of inner cells in a row.
fn size() -> u64 {
    if is_on_gpu() { 100 } else { 36 }
}

/// Runs `name` alone and under `bbprof run`, which must print the same, and returns the report.
fn profile(name: &str, flags: &[&str]) -> Value {
    let (program, folder) = (input(&format!("offload/{name}")), tempfile::tempdir().unwrap());
    let run = |first: &Path, words: &[&str]| {
        output(offloading(first).args(words).current_dir(&folder)).unwrap()
    };
    let (bbprof, size) = (bbprof(), size().to_string());
    let command = [&["run"], flags, &["--", program.to_str().unwrap(), &size]].concat();
    let alone = run(&program, &[&size]);
    assert!(!alone.is_empty() && run(&bbprof, &command) == alone, "the results of {name} differ");
    let report: Value =
        serde_json::from_str(&run(&bbprof, &["report", "--format", "json"])).unwrap();
    assert!(
        report["partial"].is_null() && report["skipped"] == Value::Array(vec![]),
        "{}",
        report["skipped"]
    );
    for region in report["regions"].as_array().unwrap() {
        assert!(region["host_runs"] == 0 && region["is_incomplete"] == false, "{region}");
        assert_eq!(region["unsplit"]["instructions"], 0, "{region}");
    }
    report
}

fn flops(region: &Value, share: &str) -> u64 {
    region[share]["flops"]["f32"].as_u64().unwrap()
}

fn has_kernel(report: &Value, name: &str) -> bool {
    report["kernels"].as_array().unwrap().iter().any(|kernel| kernel["name"] == name)
}

fn stencil(name: &str, flags: &[&str], title: &str, lanes: u64) {
    let (n, report) = (size(), profile(name, flags));
    // There are 20 steps, and 8 operations for each inner cell.
    let stencil_flops = 20 * 8 * (n - 2) * (n - 2);
    let region = &report["regions"][0];
    assert!(region["name"] == title && region["launches"] == 20, "{region}");
    assert_eq!(flops(region, "useful"), stencil_flops);
    assert_eq!(flops(region, "redundant"), (lanes - 1) * stencil_flops);
    // Three grids go there, with a few words for each launch, and one comes back.
    let (grid, moved) = (4 * n * n, &region["transfers"]);
    assert!(
        (3 * grid..3 * grid + 20 * 512).contains(&moved["to_device"].as_u64().unwrap()),
        "{moved}"
    );
    assert_eq!(moved["to_host"], grid);
    assert_eq!(has_kernel(&report, "(offload runtime)"), region["standard"] == "openmp");
}

#[test]
fn the_stencil_with_simd() {
    stencil("thermal", &[], "step (thermal.c:8)", 1);
}

#[test]
fn the_stencil_without_simd_runs_on_all_lanes() {
    stencil("thermal_plain", &[], "step (thermal.c:8)", 32);
}

#[test]
fn the_stencil_with_an_atomic_in_every_block() {
    stencil("thermal", &["--placement", "every-block"], "step (thermal.c:8)", 1);
}

#[test]
fn the_stencil_in_openacc() {
    stencil("thermal_acc", &[], "step (thermal.c:9)", 1);
}

#[test]
fn the_stencil_in_fortran() {
    stencil("thermal_fortran", &[], "chip::step (thermal.f90:10)", 1);
}

#[test]
fn the_stencil_in_fortran_with_openacc() {
    stencil("thermal_fortran_acc", &[], "chip::step (thermal.f90:11)", 1);
}

#[test]
fn nearest_neighbours() {
    let n = size();
    for name in ["nearest", "nearest_acc"] {
        // Eight rounds. A distance is two subtractions, two products and a sum.
        assert_eq!(flops(&profile(name, &[])["regions"][0], "useful"), 8 * 5 * n * n, "{name}");
    }
}

#[test]
fn breadth_first_search() {
    let n = size();
    let region = &profile("search", &[])["regions"][0];
    // Each level sends back one flag.
    let levels = region["launches"].as_u64().unwrap();
    assert!(levels > 2 && region["transfers"]["to_host"] == 4 * (n + levels), "{region}");
}

#[test]
fn lu_divides_outside_simd_and_updates_inside() {
    let n = size();
    let region = &profile("lu", &[])["regions"][0];
    let (divisions, updates) =
        ((1..n).sum::<u64>(), (1..n).map(|rows| 2 * rows * rows).sum::<u64>());
    assert_eq!(flops(region, "useful"), divisions + updates);
    assert_eq!(flops(region, "redundant"), 31 * divisions);
}

#[test]
fn two_regions_of_one_function_are_counted_apart() {
    let (n, report) = (size(), profile("diffusion", &[]));
    let kernels = report["kernels"].as_array().unwrap();
    // Both write a float for each inner pixel in each of ten steps.
    for (title, line) in [("solve (diffusion.c:12)", 18), ("solve (diffusion.c:21)", 29)] {
        let kernel = kernels.iter().find(|kernel| kernel["name"] == title).unwrap();
        let mut lines = kernel["lines"].as_array().unwrap().iter();
        let spaces = &lines.find(|at| at["line"] == line).unwrap()["bytes"];
        assert_eq!(spaces["generic"]["written"], 4 * 10 * (n - 2) * (n - 2), "{spaces}");
    }
    assert!(
        has_kernel(&report, "(device libraries)") && !has_kernel(&report, "(shared functions)")
    );
}

#[test]
fn counters_leave_the_geometry_alone() {
    for name in ["diffusion", "thermal_acc", "thermal", "thermal_fortran"] {
        let launches = |first: &[&Path]| {
            let (folder, program) =
                (tempfile::tempdir().unwrap(), input(&format!("offload/{name}")));
            let words =
                [first, &[&program, Path::new(if is_on_gpu() { "64" } else { "16" })]].concat();
            let mut command = offloading(words[0]);
            let done =
                command.args(&words[1..]).env("GOMP_DEBUG", "1").current_dir(&folder).output();
            let said = String::from_utf8_lossy(&done.unwrap().stderr).into_owned();
            Vec::from_iter(said.lines().filter(|line| line.contains(": launch ")).map(String::from))
        };
        let alone = launches(&[]);
        assert_eq!(alone.len(), 20);
        assert_eq!(launches(&[&bbprof(), Path::new("run"), Path::new("--")]), alone);
    }
}
