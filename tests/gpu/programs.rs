//! The programs, as users run them on a GPU.

use std::process::Command;

use bbprof_counters::Profile;
use bbprof_tests::tools::output;
use tempfile::TempDir;

use crate::report;
use crate::setting::{bbprof, command, gpu, input};

/// `bbprof launch FILE ARGUMENTS`, behind the words of `wrapper`.
fn launch(folder: &TempDir, wrapper: &str, file: &str, arguments: &str) -> Command {
    let mut command = command("env");
    command.current_dir(folder).args(wrapper.split_whitespace()).arg(bbprof());
    command.arg("launch").arg(input(file)).args(arguments.split_whitespace());
    command
}

fn profile(folder: &TempDir) -> Profile {
    Profile::from_json(&std::fs::read(folder.path().join("bbprof.json")).unwrap()).unwrap()
}

#[test]
fn launch_takes_an_executable() {
    let folder = TempDir::new().unwrap();
    let arguments = "--global 4096 --detail warps --arg f32:2 f32[4096]:iota f32[4096]:1 u32:4000";
    output(&mut launch(&folder, "", "saxpy", arguments)).unwrap();
    let kernel = report(&profile(&folder));
    assert_eq!((&kernel["work_items"], &kernel["flops"]["f32"]), (&4096.into(), &8000.into()));
    assert_eq!(kernel["bytes"]["global"], serde_json::json!({"read": 32000, "written": 16000}));
    assert!(kernel["lines"].to_string().contains("saxpy.cu"));
}

#[test]
fn a_launch_that_traps_has_no_counts() {
    for placement in ["tuned", "every-block"] {
        let (folder, arguments) =
            (TempDir::new().unwrap(), format!("--global 64 --placement {placement}"));
        let done = launch(&folder, "", "trap.ptx", &arguments).output().unwrap();
        assert_eq!(done.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&done.stderr).contains("error: the kernel trapped"),
            "{done:?}"
        );
        let profile = profile(&folder);
        assert!(profile.kernels.is_empty() && profile.skipped[0].reason.contains("trapped"));
    }
}

#[test]
#[ignore = "needs a GPU and Nsight Compute"]
fn flops_agree_with_nsight_compute() {
    gpu();
    let metric = |name| format!("smsp__sass_thread_inst_executed_op_{name}_pred_on.sum");
    let weights = [("fadd", 1.0), ("fmul", 1.0), ("ffma", 2.0)];
    let ncu = format!(
        "ncu --csv --clock-control none --metrics {}",
        weights.map(|(name, _)| metric(name)).join(",")
    );
    for arguments in [
        "--kernel matmul --global 512x512 --local 16x16 --arg f32[512x512]:random f32[512x512]:random f32[512x512] u32:512",
        "--kernel nbody --global 4096 --local 256 --arg f32[4096x4]:random f32[4096x4] u32:4096",
    ] {
        let folder = TempDir::new().unwrap();
        let table =
            output(&mut launch(&folder, &ncu, "nine.ptx", &format!("--time-only {arguments}")))
                .unwrap();
        let count = |name| {
            let row = table.lines().find(|row| row.contains(&metric(name))).expect(&table);
            row.rsplit('"').nth(1).unwrap().replace(',', "").parse::<f64>().unwrap()
        };
        let theirs: f64 = weights.iter().map(|&(name, weight)| weight * count(name)).sum();
        output(&mut launch(&folder, "", "nine.ptx", arguments)).unwrap();
        let ours = report(&profile(&folder))["flops"]["f32"].as_f64().unwrap();
        println!("{arguments}: {ours} flops, and {theirs} by ncu");
        assert!((ours / theirs - 1.0).abs() <= 0.02);
    }
}
