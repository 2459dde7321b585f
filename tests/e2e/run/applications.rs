//! Other people's applications, unmodified.

use std::process::Command;

use bbprof_counters::KernelProfile;
use bbprof_tests::tools::{self, installed};

use super::Desk;

/// The kernels of the profile, without their times. It must be whole, with none skipped.
fn counted(desk: &Desk) -> Vec<KernelProfile> {
    let mut profile = desk.profile();
    assert_eq!((&profile.skipped[..], &profile.partial), (&[][..], &None));
    for kernel in &mut profile.kernels {
        // It has a time only if the host and the device saw the same number of launches.
        assert!(kernel.time_ns.take().is_some() && kernel.uncounted.is_empty(), "{}", kernel.name);
    }
    profile.kernels
}

fn launches(kernels: &[KernelProfile], start: &str) -> u64 {
    kernels.iter().filter(|k| k.name.starts_with(start)).map(|kernel| kernel.launches).sum()
}

/// Runs `script` under bbprof twice, so that its caches are warm the second time.
fn twice(
    script: &str,
    set_up: impl Fn(&mut Command) -> &mut Command,
) -> (Desk, Vec<KernelProfile>) {
    let desk = Desk::new();
    desk.link("python", "bin/python", "python");
    let run = |line: String| tools::output(set_up(&mut desk.command(&line))).unwrap();
    let [cold, warm] = [(); 2].map(|()| {
        (run(format!("bbprof run -- ./python {script}")), counted(&desk), desk.profile().modules)
    });
    assert!(cold == warm, "the second run differs");
    assert_eq!(cold.0, run(format!("env ./python {script}")));
    (desk, cold.1)
}

#[test]
fn pyopencl_sums_scans_and_sorts() {
    let (desk, kernels) = twice("arrays.py", |command| command);
    assert_eq!(launches(&kernels, "reduce_kernel_stage1"), 1);
    // One scan, and one for each two of the sort's eight bits.
    assert_eq!(launches(&kernels, "scan_lev1"), 5);
    // Python loads the loader privately, where `RTLD_NEXT` does not find it.
    desk.run("bbprof run -- env -u OPENCL_LAYERS ./python arrays.py");
    assert!(counted(&desk) == kernels);
}

#[test]
fn opencv_filters_also_from_its_cached_binaries() {
    let (desk, kernels) = twice("filters.py", |command| {
        command
            .env("PYTHONPATH", installed("opencv", "").unwrap())
            .env("OPENCV_OPENCL_DEVICE", ":CPU:")
    });
    for (name, count) in [("RGB2Gray", 1), ("row_filter", 2), ("medianFilter3", 1), ("morph", 1)] {
        assert_eq!(launches(&kernels, name), count, "{name}");
    }
    assert!(desk.path("caches/opencv").exists());
    let modules = desk.profile().modules;
    let fallback = modules.iter().find(|module| !module.notes.is_empty()).unwrap();
    assert!(fallback.notes[0].starts_with("compiled at -O0, since llvm-spirv failed"));
    assert_eq!(fallback.build.as_ref().unwrap().optimisation.as_deref(), Some("0"));
}

/// A desk with Debian's OpenCL programs in `bin`.
fn with_debians() -> Option<Desk> {
    tools::optional("opencl-apps").unwrap()?;
    let desk = Desk::new();
    desk.link("opencl-apps", "usr/bin", "bin");
    for (folder, name) in [("", "libclblast.so.1"), ("blas/", "libblas.so.3")] {
        let path = format!("usr/lib/x86_64-linux-gnu/{folder}{name}");
        desk.link("opencl-apps", &path, &format!("lib/{name}"));
    }
    Some(desk)
}

#[test]
fn clblasts_own_tests_pass() {
    let Some(desk) = with_debians() else { return };
    // Each precision has 36 cases that compare with a BLAS.
    for (routine, kernel, precisions) in [("xaxpy", "Xaxpy", 4), ("xdot", "XdotEpilogue", 2)] {
        let printed = desk.run(&format!("bbprof run -- bin/clblast_test_{routine}"));
        assert_eq!(printed.matches(" 36 passed / 0 skipped / 0 failed").count(), precisions);
        assert_eq!(launches(&counted(&desk), kernel), 36 * precisions as u64);
    }
}

#[test]
fn clpeak_measures_its_latency() {
    let Some(desk) = with_debians() else { return };
    let printed = desk.run("bbprof run -- bin/clpeak --kernel-latency");
    assert!(printed.contains("Kernel launch latency"));
    // It warms up twice, and times 20,000.
    assert_eq!(launches(&counted(&desk), "global_bandwidth"), 20_002);
}
