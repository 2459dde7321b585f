//! Advice from the measurements in `fixtures/offload/measured`, which were made on an H100.

use std::fs::read_to_string;

use bbprof_tests::tools::{installed, output, repository};
use serde_json::Value;

use crate::sandbox::Sandbox;

/// Says which of libgomp's entrances the program takes first.
const WITNESS: &str = r#"
#include <stdio.h>
#include <stdlib.h>
void __wrap_GOMP_target_ext(void) { puts("device"), exit(0); }
void __wrap_GOMP_parallel(void) { puts("host"), exit(0); }
"#;

fn fixture(name: &str) -> String {
    read_to_string(repository("fixtures/offload").join(name)).unwrap()
}

fn advise(sandbox: &Sandbox, measurement: &str, options: &str) -> String {
    sandbox.write("m.json", measurement);
    sandbox.run(&format!("bbprof advise --from m.json {options}"))
}

#[test]
fn stored_measurements() {
    insta::glob!(repository("fixtures"), "offload/measured/*", |path| {
        insta::assert_snapshot!(advise(&Sandbox::new(), &read_to_string(path).unwrap(), ""));
    });
}

#[test]
fn json_and_chart() {
    let (sandbox, options) = (Sandbox::new(), "--format json --chart c.svg --variable points");
    insta::assert_snapshot!("json", advise(&sandbox, &fixture("measured/nearest.json"), options));
    insta::assert_snapshot!("chart", String::from_utf8(sandbox.read("c.svg")).unwrap());
}

#[test]
fn an_expression_for_the_size_gets_parentheses() {
    let sandbox = Sandbox::new();
    let advice = advise(&sandbox, &fixture("measured/nearest.json"), "--variable all&255");
    assert!(advice.contains("if(target: (all&255) >= "), "{advice}");
    sandbox.refuses("bbprof advise --from m.json --variable=", &["name a variable"]);
}

#[test]
fn the_help_shows_the_placeholder() {
    let help = Sandbox::new().run("bbprof advise --help");
    assert!(help.contains("-- ./app {n}\n") && help.contains("stand for {n}:"), "{help}");
}

/// Pastes the advice into `file`, and runs that on both sides of the crossing.
fn check_metadirective(measurement: &str, file: &str, compiler: &str) {
    let sandbox = Sandbox::new();
    let advice: Value =
        serde_json::from_str(&advise(&sandbox, measurement, "--format json")).unwrap();
    let (decision, source) = (&advice["decisions"][0], fixture(file));
    let mut lines = Vec::from_iter(source.lines());
    for region in decision["regions"].as_array().unwrap().iter().rev() {
        let first = region["line"].as_u64().unwrap() as usize - 1;
        let last = (first..).find(|&at| !lines[at].ends_with('\\')).unwrap();
        lines.splice(first..=last, region["metadirective"].as_str());
    }
    sandbox.write(file, lines.join("\n"));
    sandbox.write("driver.h", fixture("driver.h"));
    sandbox.write("witness.c", WITNESS);
    let compiler = installed("gcc-15", &format!("bin/x86_64-conda-linux-gnu-{compiler}")).unwrap();
    let wraps = "-Wl,--wrap=GOMP_target_ext,--wrap=GOMP_parallel";
    let mut build = std::process::Command::new(compiler);
    build.args(["-O2", "-fopenmp", wraps, file, "witness.c", "-lm", "-o", "app"]);
    output(build.current_dir(sandbox.path(""))).unwrap();
    let crossing = decision["crossings"][0].as_u64().unwrap();
    let sides = [crossing - 1, crossing].map(|n| sandbox.run(&format!("./app {n}")));
    assert_eq!(sides, ["host\n", "device\n"], "{file}");
}

#[test]
fn the_metadirective_takes_each_arm_in_c() {
    for name in ["thermal", "nearest", "diffusion"] {
        check_metadirective(
            &fixture(&format!("measured/{name}.json")),
            &format!("{name}.c"),
            "gcc",
        );
    }
}

#[test]
fn the_metadirective_takes_each_arm_in_fortran() {
    let mut measurement: Value = serde_json::from_str(&fixture("measured/thermal.json")).unwrap();
    let region = &mut measurement["regions"][0];
    region["source"] = serde_json::json!({"file": "thermal.f90", "line": 10});
    region["directive"] = "target teams distribute parallel do".into();
    check_metadirective(&measurement.to_string(), "thermal.f90", "gfortran");
}
