//! Daemons, pools, launch scripts, sanitizers and limits.

use std::os::unix::process::ExitStatusExt;

use bbprof_tests::tools::{self, system};

use super::apps_on;
use crate::run::{Apps, LAUNCHES};

#[test]
fn descriptors_that_the_application_reuses_get_nothing_of_ours() {
    let apps = apps_on("pocl", "");
    apps.profile_of("./unchanged descriptors walk.cl");
    apps.walked(2 * LAUNCHES);
}

#[test]
fn finished_launches_survive_exec_and_termination() {
    let apps = apps_on("pocl", "");
    apps.profile_of("./unchanged replaced walk.cl");
    apps.walked(LAUNCHES);
    apps.write(
        "all.sh",
        "./unchanged terminated walk.cl; echo $?; ./unchanged only_built walk.cl; true",
    );
    assert_eq!(apps.run("bbprof run -- sh all.sh"), "143\n");
    apps.walked(LAUNCHES);
    let ended = apps.command("bbprof run -- ./unchanged terminated walk.cl").output().unwrap();
    assert_eq!(ended.status.signal(), Some(15));
}

#[test]
fn a_python_pool_gives_a_whole_profile() {
    let apps = Apps::new();
    apps.link("python", "bin/python", "python");
    apps.run("bbprof run -- ./python pool.py");
    assert_eq!(apps.profile().partial, None);
    let launches = apps.profile().kernels.iter().map(|kernel| kernel.launches).sum::<u64>();
    assert_eq!(launches, 4 * LAUNCHES);
}

#[test]
fn a_child_that_outlives_the_command_is_named_and_undisturbed() {
    let apps = Apps::new();
    apps.write(
        "late.sh",
        "(until [ -e go ]; do sleep 0.1; done; ./app plain walk.cl; touch over) >said 2>&1 &",
    );
    apps.run("bbprof run -- sh late.sh");
    assert!(apps.profile().notes[0].starts_with("Still running when the command ended"));
    apps.write("go", "");
    apps.write("wait.sh", "until [ -e over ]; do sleep 0.1; done");
    apps.run("timeout 100 sh wait.sh");
    assert_eq!(apps.read("said"), b"done\n");
}

#[test]
fn ignored_signals_are_handed_on() {
    let apps = Apps::new();
    let ignored = |option| {
        let line = "run -- grep SigIgn /proc/self/status";
        let mask = tools::output(&mut apps.with_signals(option, line)).unwrap();
        // The C library keeps the signals from 32 on for itself.
        u64::from_str_radix(mask["SigIgn:".len()..].trim(), 16).unwrap() % (1 << 31)
    };
    assert_eq!(ignored(""), 0);
    assert_eq!(
        ignored("--ignore-signal=INT,PIPE,CHLD,XFSZ"),
        [2, 13, 17, 25].map(|n| 1 << (n - 1)).iter().sum::<u64>()
    );
}

#[test]
fn sanitizers_find_nothing_of_ours() {
    for (flag, ours) in [("-fsanitize=address", "LSAN"), ("-fsanitize=thread", "TSAN")] {
        let apps = apps_on("pocl", flag);
        // The driver's own leaks and races are for the application to suppress.
        let kind = if ours == "LSAN" { "leak" } else { "race" };
        let theirs = ["libpocl", "libLLVM", "libclang", "libOpenCL", "slurp"];
        apps.write("theirs", theirs.map(|name| format!("{kind}:{name}\n")).concat());
        for first in ["", "bbprof run --"] {
            let mut command =
                apps.command(&format!("{first} setarch -R ./unchanged plain walk.cl"));
            command.env(format!("{ours}_OPTIONS"), "suppressions=theirs");
            assert_eq!(tools::output(&mut command).unwrap(), "done\n");
        }
        apps.walked(LAUNCHES);
    }
}

#[test]
fn a_library_that_takes_opencl_over_is_named() {
    let Some(oclgrind) = system("oclgrind").unwrap() else { return };
    let apps = Apps::new();
    apps.run(&format!("bbprof run -- {} ./app plain walk.cl", oclgrind.display()));
    assert!(apps.profile().notes[0].contains("liboclgrind"), "{:?}", apps.profile().notes);
}

#[test]
fn a_run_that_launches_nothing_keeps_the_earlier_profile() {
    let apps = Apps::new();
    apps.run("bbprof run -- ./app plain walk.cl");
    let good = apps.read("bbprof.json");
    for _ in 0..2 {
        assert_eq!(apps.command("bbprof run -- false").output().unwrap().status.code(), Some(1));
        assert_eq!(apps.read("bbprof.json.bak"), good);
    }
}

#[test]
fn a_limit_on_the_size_of_files_gives_a_message_and_spoils_nothing() {
    let apps = Apps::new();
    apps.run("bbprof run -- ./app plain walk.cl");
    for (line, cause) in [
        ("run -- ./app plain walk.cl", "ulimit -f"),
        ("merge bbprof.json -o all.json", "File too large"),
    ] {
        let mut command = apps.equip(apps.shell(&format!("ulimit -f 1; bbprof {line}")));
        let (before, done) = (apps.read("bbprof.json"), command.output().unwrap());
        let message = String::from_utf8_lossy(&done.stderr);
        assert!(done.status.code() == Some(2) && message.contains(cause), "{done:?}");
        assert!(apps.read("bbprof.json") == before && !apps.path("all.json").exists());
    }
}

#[test]
fn a_driver_that_exits_in_a_build_is_reported() {
    let apps = Apps::new();
    apps.to_spirv("walk");
    // A layer is the nearest thing to a driver that a test can write.
    apps.write(
        "exits.c",
        r#"
        #include <CL/cl_icd.h>
        #include <stdlib.h>
        static cl_icd_dispatch table;
        static void quit(void) { exit(0); }
        int clGetLayerInfo(int name, size_t room, int *version) { return *version = 100, 0; }
        int clInitLayer(int count, cl_icd_dispatch *next, int *own, cl_icd_dispatch **ours) {
            table.clBuildProgram = (void *)quit;
            return *own = sizeof table / sizeof(void *), *ours = &table, 0;
        }"#,
    );
    apps.run("cc -w -shared -fPIC -Iinclude exits.c -o exits.so");
    let mut launch =
        apps.command("bbprof launch walk.spv --kernel walk --global 4 --arg u32[4] u32:1");
    apps.is_refused(
        launch.env("OPENCL_LAYERS", "./exits.so"),
        &["ended the process, with status 0"],
    );
}
