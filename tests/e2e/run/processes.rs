//! Threads, processes, ranks, signals, and ends of every kind.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use bbprof_counters::Profile;
use bbprof_tests::tools::{self, installed};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Apps, LAUNCHES, assert_exact};

/// Starts `bbprof` in a group of its own, and gives the first line that it prints.
fn start(apps: &Apps, words: &str) -> (Child, String) {
    let mut command = apps.with_signals("", words);
    let command = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut first) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
    (child, first)
}

#[test]
fn eight_threads_count_on_one_queue_and_on_their_own() {
    let apps = Apps::new();
    for scenario in ["shared_queue", "own_queues"] {
        apps.profile_of(&format!("./app {scenario} walk.cl"));
        apps.walked(8 * LAUNCHES);
    }
}

#[test]
fn queues_keep_their_order_and_their_freedom() {
    let apps = Apps::new();
    apps.profile_of("./app unordered walk.cl");
    apps.walked(LAUNCHES);
    apps.profile_of("./app gated walk.cl");
    apps.walked(LAUNCHES + 1);
}

#[test]
fn a_launch_that_never_starts_does_not_hold_up_the_exit() {
    let apps = Apps::new();
    apps.run("bbprof run -- ./app gated walk.cl -w");
    assert_exact(&apps.report(), "walk", LAUNCHES);
    assert!(apps.profile().partial.unwrap().contains("had not finished"));
}

#[test]
fn children_count_and_forks_count_nothing_twice() {
    let apps = Apps::new();
    apps.write("both.sh", "./app plain walk.cl & ./app forked walk.cl; wait");
    apps.run("bbprof run -- sh both.sh");
    apps.walked(2 * LAUNCHES);
}

#[test]
fn ranks_write_apart_and_merge() {
    let apps = Apps::new();
    apps.link("openmpi", "", "mpi");
    let mut build = apps.command("cc -DRANKS -Iinclude -Impi/include app.c -o ranks -pthread");
    build.args(["lib/libOpenCL.so.1", "-Lmpi/lib", "-lmpi", "-Xlinker", "-rpath", "-Xlinker"]);
    tools::output(build.arg(installed("openmpi", "lib").unwrap())).unwrap();
    let mpirun =
        "mpi/bin/mpirun --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,sm -n 2";
    let mut command = apps.command(&format!("env {mpirun}"));
    command.arg(env!("CARGO_BIN_EXE_bbprof")).args("run -- ./ranks plain walk.cl".split(' '));
    tools::output(&mut command).unwrap();
    for rank in 0..2 {
        let profile = Profile::from_json(&apps.read(&format!("bbprof.rank{rank}.json"))).unwrap();
        assert_eq!(profile.kernels[0].launches, (rank + 1) * LAUNCHES);
    }
    let both = "bbprof merge bbprof.rank0.json bbprof.rank1.json -o";
    apps.refuses(&format!("{both} bbprof.rank0.json"), &["would be overwritten"]);
    apps.refuses("bbprof merge bbprof.rank0.json walk.cl -o bbprof.json", &["walk.cl"]);
    apps.run(&format!("{both} bbprof.json"));
    apps.walked(3 * LAUNCHES);

    std::fs::remove_file(apps.path("bbprof.json")).unwrap();
    apps.run(&format!("bbprof run -- {mpirun} ./ranks plain walk.cl"));
    apps.walked(3 * LAUNCHES);
}

#[test]
fn a_killed_or_interrupted_process_leaves_a_consistent_part() {
    let apps = Apps::new();
    apps.write("endless.sh", "echo $$ > pid; exec ./app endless walk.cl");
    for signal in [Signal::KILL, Signal::INT] {
        let (mut bbprof, _) = start(&apps, "run -- sh endless.sh");
        let application = String::from_utf8(apps.read("pid")).unwrap().trim().parse().unwrap();
        match signal {
            Signal::KILL => kill_process(Pid::from_raw(application).unwrap(), signal).unwrap(),
            _ => kill_process_group(Pid::from_child(&bbprof), signal).unwrap(),
        }
        assert_eq!(bbprof.wait().unwrap().signal(), Some(signal.as_raw()));
        let profile = apps.profile();
        assert!(profile.partial.unwrap().contains(&format!("process {application} crashed")));
        let kernel = &profile.kernels[0];
        assert_exact(&apps.report(), "walk", kernel.launches);
        assert!(kernel.sizes[0].launches == kernel.launches && kernel.time_ns.is_some());
    }
}

#[test]
fn an_idle_process_has_reported_before_it_is_killed() {
    let apps = Apps::new();
    let done = apps.command("bbprof run -- ./app idle walk.cl").output().unwrap();
    assert_eq!(done.status.signal(), Some(Signal::KILL.as_raw()));
    assert_exact(&apps.report(), "walk", LAUNCHES);
}

#[test]
fn an_exit_without_handlers_keeps_what_had_finished() {
    let apps = Apps::new();
    let done = apps.command("bbprof run -- ./app abrupt walk.cl").output().unwrap();
    assert_eq!(done.status.code(), Some(7));
    apps.walked(LAUNCHES);
}

#[test]
fn streams_status_and_signals_pass_through() {
    let apps = Apps::new();
    apps.write("echo.sh", "cat; echo \"$1\" >&2; exit 42");
    let mut command = apps.command("bbprof run sh echo.sh --kernel");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"\xff in").unwrap();
    let done = child.wait_with_output().unwrap();
    assert_eq!((done.status.code(), &done.stdout[..]), (Some(42), &b"\xff in"[..]));
    assert!(done.stderr.starts_with(b"--kernel\n"));
    assert!(apps.profile().notes[0].contains("LD_PRELOAD"));

    apps.write("trap.sh", "trap 'exit 9' TERM; echo ready; while sleep 0.1; do :; done");
    let (mut bbprof, _) = start(&apps, "run -- sh trap.sh");
    kill_process(Pid::from_child(&bbprof), Signal::TERM).unwrap();
    assert_eq!(bbprof.wait().unwrap().code(), Some(9));

    apps.write("hangs-up.sh", "kill -HUP $$; echo alive");
    let mut command = apps.command("nohup");
    command.arg(env!("CARGO_BIN_EXE_bbprof")).args(["run", "sh", "hangs-up.sh"]);
    assert_eq!(tools::output(&mut command).unwrap(), "alive\n");
}

#[test]
fn what_cannot_work_is_found_first_and_loses_nothing() {
    let apps = Apps::new();
    apps.write("bbprof.json", "earlier");
    apps.refuses("bbprof run -o missing/p.json -- touch ran", &["cannot write missing/p.json"]);
    apps.refuses("bbprof run -o app -- ./app plain walk.cl", &["would be overwritten"]);
    for (program, status, hint) in [("app", 127, "./app"), ("./walk.cl", 126, "denied")] {
        let done = apps.command(&format!("bbprof run -- {program}")).output().unwrap();
        assert_eq!(done.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&done.stderr).contains(hint));
    }
    assert_eq!(apps.read("bbprof.json"), b"earlier");
}
