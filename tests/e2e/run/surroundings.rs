//! `bbprof run` at the head of a container or a terminal, and under a parent that blocks signals.

use std::process::Command;

use bbprof_tests::tools;

use super::{Apps, LAUNCHES};

const UNSHARE: &str = "unshare --user --map-root-user --pid --fork";

/// A apps, if this machine lets us make namespaces.
fn with_namespaces() -> Option<Apps> {
    let apps = Apps::new();
    let tried = tools::output(&mut apps.command(&format!("{UNSHARE} true")));
    tried.map(|_| apps).map_err(|why| tools::skipped(&format!("needs namespaces: {why}"))).ok()
}

/// `bbprof` with `words`, as process 1, in a process group that was made outside its namespace.
fn contained(apps: &Apps, words: &str) -> Command {
    let mut command = apps.command(UNSHARE);
    command.arg(env!("CARGO_BIN_EXE_bbprof")).args(words.split(' '));
    command
}

#[test]
fn the_first_process_of_a_container_counts() {
    let Some(apps) = with_namespaces() else { return };
    tools::output(&mut contained(&apps, "run -- ./app plain walk.cl")).unwrap();
    apps.walked(LAUNCHES);
}

#[test]
fn the_first_process_of_a_container_names_the_signal_in_its_status() {
    let Some(apps) = with_namespaces() else { return };
    apps.write("ends.sh", "kill -TERM $$");
    let mut command = contained(&apps, "run -- sh ends.sh");
    assert_eq!(command.output().unwrap().status.code(), Some(128 + 15));
}

#[test]
fn processes_with_one_number_in_two_namespaces_both_count() {
    let Some(apps) = with_namespaces() else { return };
    let one = format!("{UNSHARE} ./app plain walk.cl");
    apps.write("both.sh", format!("{one} & {one}; wait"));
    apps.run("bbprof run -- sh both.sh");
    apps.walked(2 * LAUNCHES);
}

#[test]
fn a_terminal_that_hangs_up_on_bbprof_alone_reaches_the_application() {
    const HANG_UP: &str = "
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], sys.argv[1:])
os.read(terminal, 1)
os.close(terminal)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))";
    let apps = Apps::new();
    apps.write("trap.sh", "trap 'exit 9' HUP; echo; for _ in $(seq 300); do sleep 0.1; done");
    let mut command = apps.command("env --default-signal python3 -c");
    command.args([HANG_UP, env!("CARGO_BIN_EXE_bbprof"), "run", "sh", "trap.sh"]);
    assert_eq!(tools::output(&mut command).unwrap(), "9\n");
    assert!(apps.path("bbprof.json").exists());
}

#[test]
fn blocked_signals_stay_blocked_for_the_application_and_reach_it() {
    const WAITS: &str = "
import os, signal
os.kill(os.getppid(), signal.SIGTERM)
print(signal.sigtimedwait([signal.SIGTERM], 60).si_signo)";
    let apps = Apps::new();
    let mask = "grep SigBlk /proc/self/status";
    let mut command = apps.with_signals("--block-signal", &format!("run -- {mask}"));
    assert_eq!(
        tools::output(&mut command).unwrap(),
        apps.run(&format!("env --block-signal {mask}"))
    );
    let mut command = apps.with_signals("--block-signal", "run -- python3 -c");
    assert_eq!(tools::output(command.arg(WAITS)).unwrap(), "15\n");
}
