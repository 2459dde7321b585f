//! Each way that an application reaches OpenCL and makes its programs, and what it can observe.

use bbprof_counters::Size;
use bbprof_tests::tools;

use super::{Apps, ITEMS, LAUNCHES, assert_exact};

#[test]
fn spirv_has_the_counts_of_its_arithmetic_and_what_the_host_saw() {
    let apps = Apps::new();
    apps.to_spirv("walk");
    apps.profile_of("./app plain walk.spv");
    apps.walked(LAUNCHES);
    let profile = apps.profile();
    let size = Size { global: [ITEMS, 1, 1], local: Some([64, 1, 1]), launches: LAUNCHES };
    assert_eq!(profile.kernels[0].sizes, [size]);
    assert_eq!((profile.transfers.to_device, profile.transfers.to_host), (4 * ITEMS, 4 * ITEMS));
    assert_eq!(profile.command, ["./app", "plain", "walk.spv"]);
    assert_eq!((profile.devices.len(), profile.timeline.len() as u64), (1, LAUNCHES));
    let time = profile.timeline.iter().map(|launch| launch.duration_ns).sum();
    assert!(time > 0 && profile.kernels[0].time_ns == Some(time));
    assert!(profile.timeline.is_sorted_by(|a, b| a.start_ns + a.duration_ns <= b.start_ns));
}

#[test]
fn each_launch_is_seen_once_however_the_loader_is_reached() {
    let apps = Apps::new();
    apps.run("cc -DOPENED -Iinclude app.c -o opened -pthread");
    // Without its variable, this loader is as good as one that has no layers.
    for without in ["", "-u OPENCL_LAYERS", "-u LD_PRELOAD"] {
        for program in ["./app", "./opened"] {
            apps.run(&format!("bbprof run -- env {without} {program} plain walk.cl"));
            apps.walked(LAUNCHES);
        }
    }
}

#[test]
fn dlsym_still_knows_its_caller() {
    let apps = Apps::new();
    std::fs::copy(tools::repository("fixtures/apps/lookups.c"), apps.path("lookups.c")).unwrap();
    for name in ["linked", "opened"] {
        apps.run(&format!("cc -DLIBRARY -DNAME={name} -shared -fPIC lookups.c -o lib/{name}.so"));
    }
    apps.run("cc lookups.c -o lookups lib/linked.so");
    apps.profile_of("./lookups lib/opened.so");
}

#[test]
fn the_application_observes_no_difference() {
    let apps = Apps::new();
    apps.to_spirv("walk");
    for line in ["./app queries walk.cl -cl-kernel-arg-info", "./app queries walk.spv"] {
        apps.profile_of(line);
        apps.walked(1);
    }
}

#[test]
fn constants_clones_and_shared_memory_reach_the_counted_kernel() {
    let apps = Apps::new();
    apps.to_spirv("special");
    for line in ["specialised special.spv", "cloned walk.cl", "svm walk.cl", "usm walk.cl"] {
        apps.profile_of(&format!("./app {line}"));
        apps.walked(LAUNCHES);
        let transfers = apps.profile().transfers;
        assert_eq!((transfers.to_device, transfers.to_host), (4 * ITEMS, 4 * ITEMS), "{line}");
    }
}

#[test]
fn programs_that_are_compiled_apart_are_counted_together() {
    let apps = Apps::new();
    apps.profile_of("./app linked callee.cl caller.cl");
    apps.walked(LAUNCHES);
    assert!(apps.run("bbprof annotate bbprof.json").contains("STEP(at);"));
    apps.write("parts/step.h", "#define STEP(at) atomic_inc(at)\n");
    apps.to_spirv("callee");
    apps.to_spirv("caller");
    apps.profile_of("./app linked callee.spv caller.spv");
    apps.walked(LAUNCHES);
}

#[test]
fn source_is_built_with_the_applications_options_and_the_devices_features() {
    let apps = Apps::new();
    let checks = "\u{feff}#if TRIPS != 3 || !defined(cl_khr_fp64) || __OPENCL_VERSION__ != 300\r\n\
                  #error\r\n#endif\r\n#include \"walk.cl\"\r\n";
    apps.write("outer.cl", checks);
    std::fs::create_dir(apps.path("in here")).unwrap();
    std::fs::rename(apps.path("walk.cl"), apps.path("in here/walk.cl")).unwrap();
    for (more, level) in [("", "2"), (" -cl-opt-disable", "0")] {
        let options = format!("-D TRIPS=3 -I \"in here\" -cl-mad-enable{more}");
        tools::output(apps.command("bbprof run -- ./app plain outer.cl").arg(&options)).unwrap();
        apps.walked(LAUNCHES);
        let module = apps.profile().modules.first().unwrap().clone();
        let build = module.build.unwrap();
        assert_eq!((build.options, build.optimisation.as_deref()), (options, Some(level)));
        assert!(build.compiler.starts_with("clang 19"));
        assert!(module.sources.values().any(|text| text.contains("atomic_inc(out + i);")));
    }
}

#[test]
fn a_kernel_that_takes_all_local_memory_is_counted_without_any() {
    let apps = Apps::new();
    apps.profile_of("./app greedy walk.cl");
    assert_exact(&apps.report(), "stage", LAUNCHES);
    assert_exact(&apps.report(), "walk", LAUNCHES);
}

#[test]
fn where_bbprof_fails_the_original_runs_and_the_reason_says_what_to_do() {
    let apps = Apps::new();
    let mut command = apps.command("bbprof run -- ./app plain walk.cl");
    command.env("BBPROF_CLANG", "/no/clang").env("BBPROF_LLVM_SPIRV", "/no/llvm-spirv");
    assert_eq!(tools::output(&mut command).unwrap(), "done\n");
    assert!(apps.skipped(LAUNCHES).contains("cannot start /no/clang"));
}

#[test]
fn intels_runtime_gives_the_same_counts() {
    if tools::optional("intel").unwrap().is_none() {
        return;
    }
    let apps = Apps::on("intel");
    apps.to_spirv("special");
    let lines = ["specialised special.spv", "usm walk.cl -w", "linked callee.cl caller.cl"];
    for line in lines.into_iter().chain(["cloned walk.cl", "cached walk.cl", "cached walk.cl"]) {
        apps.run(&format!("bbprof run -- ./app {line}"));
        apps.walked(LAUNCHES);
    }
    apps.profile_of("./app queries walk.cl -cl-kernel-arg-info");
    apps.walked(1);
}
