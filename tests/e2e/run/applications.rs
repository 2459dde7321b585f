//! Other people's applications, unmodified.

use std::process::Command;

use bbprof_counters::KernelProfile;
use bbprof_tests::tools::{self, installed};

use super::Apps;

/// The kernels of the profile, without their times. It must be whole, with none skipped.
pub(super) fn counted(apps: &Apps) -> Vec<KernelProfile> {
    let mut profile = apps.profile();
    assert_eq!((&profile.skipped[..], &profile.partial), (&[][..], &None));
    for kernel in &mut profile.kernels {
        // It has a time only if the host and the device saw the same number of launches.
        assert!(kernel.time_ns.take().is_some() && kernel.uncounted.is_empty(), "{}", kernel.name);
    }
    profile.kernels
}

pub(super) fn launches(kernels: &[KernelProfile], start: &str) -> u64 {
    kernels.iter().filter(|k| k.name.starts_with(start)).map(|kernel| kernel.launches).sum()
}

/// Runs `script` under bbprof twice with its own cache on, which is warm the second time. Then it
/// does so as a user would, with that cache full and no memory of how. All must give one profile.
fn cold_and_warm(
    script: &str,
    cache_on: &str,
    set_up: impl Fn(&mut Command) -> &mut Command,
) -> (Apps, Vec<KernelProfile>) {
    let apps = Apps::new();
    apps.link("python", "bin/python", "python");
    let run = |before: &str| {
        let mut command = apps.command(&format!("{before} ./python {script}"));
        tools::output(set_up(&mut command)).unwrap()
    };
    let profiled = |setting: &str| {
        (run(&format!("bbprof run -- env {setting}")), counted(&apps), apps.profile().modules)
    };
    let cold = profiled(cache_on);
    assert!(cold == profiled(cache_on), "the second run differs");
    assert_eq!(cold.0, run("env"));
    apps.cache_entries().into_iter().for_each(|entry| std::fs::remove_file(entry).unwrap());
    assert!(cold == profiled(""), "the run after one without bbprof differs");
    (apps, cold.1)
}

#[test]
fn pyopencl_sums_scans_and_sorts() {
    let (apps, kernels) = cold_and_warm("arrays.py", "-u PYOPENCL_NO_CACHE", |command| command);
    assert_eq!(launches(&kernels, "reduce_kernel_stage1"), 1);
    // One scan, and one for each two of the sort's eight bits.
    assert_eq!(launches(&kernels, "scan_lev1"), 5);
    // Python loads the loader privately, where `RTLD_NEXT` does not find it.
    apps.run("bbprof run -- env -u OPENCL_LAYERS ./python arrays.py");
    assert!(counted(&apps) == kernels);
}

#[test]
fn opencv_filters_also_from_its_cached_binaries() {
    let (apps, kernels) = cold_and_warm("filters.py", "OPENCV_OPENCL_CACHE_ENABLE=1", |command| {
        command
            .env("PYTHONPATH", installed("opencv", "").unwrap())
            .env("OPENCV_OPENCL_DEVICE", ":CPU:")
    });
    for (name, count) in [("RGB2Gray", 1), ("row_filter", 2), ("medianFilter3", 1), ("morph", 1)] {
        assert_eq!(launches(&kernels, name), count, "{name}");
    }
    assert!(apps.path("caches/opencv").exists());
    for module in apps.profile().modules.iter() {
        assert_eq!(module.notes, [""; 0]);
        assert_eq!(module.build.as_ref().unwrap().optimisation.as_deref(), Some("2"));
    }
}

/// A sandbox with Debian's OpenCL programs in `bin`.
fn with_debians() -> Option<Apps> {
    tools::optional("opencl-apps").unwrap()?;
    let apps = Apps::new();
    apps.link("opencl-apps", "usr/bin", "bin");
    for (folder, name) in [("", "libclblast.so.1"), ("blas/", "libblas.so.3")] {
        let path = format!("usr/lib/x86_64-linux-gnu/{folder}{name}");
        apps.link("opencl-apps", &path, &format!("lib/{name}"));
    }
    Some(apps)
}

#[test]
fn clblasts_own_tests_pass() {
    let Some(apps) = with_debians() else { return };
    // Each precision has 36 cases that compare with a BLAS.
    for (routine, kernel, precisions) in [("xaxpy", "Xaxpy", 4), ("xdot", "XdotEpilogue", 2)] {
        let printed = apps.run(&format!("bbprof run -- bin/clblast_test_{routine}"));
        assert_eq!(printed.matches(" 36 passed / 0 skipped / 0 failed").count(), precisions);
        assert_eq!(launches(&counted(&apps), kernel), 36 * precisions as u64);
    }
}

#[test]
fn clpeak_measures_its_latency() {
    let Some(apps) = with_debians() else { return };
    let printed = apps.run("bbprof run -- bin/clpeak --kernel-latency");
    assert!(printed.contains("Kernel launch latency"));
    // It warms up twice, and times 20,000.
    assert_eq!(launches(&counted(&apps), "global_bandwidth"), 20_002);
}
