//! `--provide-il`, on a device that only seems to be NVIDIA's: it checks the PTX and runs none of it.

use std::process::Output;

use bbprof_tests::tools::ptxas;

use super::{Apps, LAUNCHES};

fn apps() -> Apps {
    let apps = Apps::new();
    let loader = "-Wl,--no-as-needed lib/libOpenCL.so.1";
    apps.run(&format!("cc -Iinclude -shared -fPIC no_il_platform.c -o lib/libno_il.so {loader}"));
    apps.run(&format!("cc -Iinclude app.c -o app -pthread -Llib -lno_il {loader}"));
    apps.to_spirv("walk");
    apps
}

/// What a run that ends in the application's own failure prints.
fn failure(apps: &Apps, line: &str) -> String {
    let Output { status, stderr, .. } = apps.command(line).output().unwrap();
    assert_eq!(status.code(), Some(1));
    String::from_utf8(stderr).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn given(apps: &Apps, number: u32) -> String {
    let path = apps.path(&format!("{number}.ptx"));
    ptxas(&path, 86).unwrap();
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn the_driver_gets_ptx_and_launches_the_one_with_counters() {
    let apps = apps();
    for scenario in ["plain", "careful"] {
        apps.run(&format!("bbprof run --provide-il -- ./app {scenario} walk.spv"));
        let [original, counted] = [0, 1].map(|number| given(&apps, number));
        assert!(original.contains(".target sm_80") && counted.len() > original.len());
        // What stands in for the PTX takes the counters, and leaves them at zero.
        let walk = &apps.profile().skipped[0];
        assert!(walk.launches == LAUNCHES && walk.reason.ends_with("left no counts"), "{walk:?}");
    }
}

#[test]
fn constants_are_in_place_with_counters_and_without() {
    let apps = apps();
    let source = std::fs::read_to_string(apps.path("special.cl")).unwrap();
    apps.write("special.cl", source.replace("100", "4660"));
    apps.to_spirv("special");
    apps.run("bbprof run --provide-il -- ./app specialised special.spv");
    let has_default = |number| ["4660", "0x1234"].iter().any(|n| given(&apps, number).contains(n));
    assert_eq!([0, 1, 2].map(has_default), [true, false, false]);
}

#[test]
fn without_the_flag_il_fails_and_the_summary_suggests_it() {
    let apps = apps();
    assert!(failure(&apps, "bbprof run -- ./app plain walk.spv").contains("--provide-il"));
    assert!(failure(&apps, "bbprof run -- ./app careful walk.spv").contains("SPIR-V_1.2"));
    assert!(!apps.path("0.ptx").exists());
}

#[test]
fn what_is_not_lowered_is_named() {
    let apps = apps();
    apps.write(
        "image.cl",
        "kernel void walk(write_only image1d_t out) { write_imagei(out, 0, 1); }",
    );
    apps.to_spirv("image");
    let said = failure(&apps, "bbprof run --provide-il -- ./app plain image.spv");
    assert!(said.contains("cannot lower") && said.contains("image"), "{said}");
}
