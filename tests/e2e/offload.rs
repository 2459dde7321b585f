//! Offloading programs and `bbprof advise`, on the test driver.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use bbprof_counters::{Measurement, Side};
use bbprof_tests::test_driver;
use bbprof_tests::tools::{optional, output, repository};

use crate::sandbox::Sandbox;

fn with_programs(programs: &str) -> Option<Sandbox> {
    optional("gcc-offload").unwrap()?;
    let (sandbox, mut build) = (Sandbox::new(), Command::new(repository("scripts/offload-apps")));
    output(build.arg(sandbox.path("")).args(programs.split(' '))).unwrap();
    Some(sandbox)
}

impl Sandbox {
    fn offloading(&self, line: &str) -> Command {
        self.with_test_driver(self.command(line))
    }

    fn with_test_driver(&self, mut command: Command) -> Command {
        test_driver::use_in(&mut command).unwrap().env("OMP_NUM_THREADS", "2");
        command
    }

    fn measurement(&self) -> Measurement {
        Measurement::from_json(&self.read("bbprof.advise.json")).unwrap()
    }
}

#[test]
fn a_program_that_fell_back_to_the_host_is_told_so() {
    let Some(sandbox) = with_programs("thermal") else { return };
    let without_gpu = |line| {
        let mut command = sandbox.offloading(line);
        command.env(test_driver::DEVICES, "");
        command
    };
    let mut advise = without_gpu("bbprof advise --sizes 8,16,32 -- ./thermal {n}");
    sandbox.is_refused(&mut advise, &["no device was used", "cause:"]);
    let done = without_gpu("bbprof run -- ./thermal 8").output().unwrap();
    assert!(
        done.status.success()
            && String::from_utf8_lossy(&done.stderr).contains("fell back to the host")
    );
    assert_eq!(sandbox.report()["regions"][0]["host_runs"], 20);
}

#[test]
fn finished_runs_outlive_a_failure_and_are_not_made_again() {
    let Some(sandbox) = with_programs("thermal") else { return };
    sandbox.write("app", "echo $1 >>started; [ $1 != 32 -o -e mended ] || { echo out of memory; exit 3; }\nexec ./thermal $1");
    let line = "bbprof advise --resume --repeat 1 --sizes 8,16,32 --chart c.svg -- sh app {n}";
    let failed = sandbox.offloading(line).output().unwrap();
    let message = String::from_utf8_lossy(&failed.stderr);
    for words in
        ["[1/12] n = 8", "the run at n = 32", "| out of memory", "keeps the runs that finished (8)"]
    {
        assert!(failed.status.code() == Some(2) && message.contains(words), "{message}");
    }
    sandbox.write("mended", "");
    sandbox.write("started", "");
    let advice = output(&mut sandbox.offloading(line)).unwrap();
    assert_eq!(sandbox.read("started"), b"32\n32\n32\n32\n");
    assert!(advice.contains("step (thermal.c:8)") && sandbox.read("c.svg").starts_with(b"<svg"));
    assert_eq!(sandbox.run("bbprof advise --from bbprof.advise.json"), advice);
    for run in sandbox.measurement().runs {
        let on_device = 20 * u64::from(matches!(run.side, Side::Counted | Side::Device));
        assert_eq!(
            (run.samples[0].launches, run.samples[0].host_runs),
            (on_device, 20 - on_device)
        );
    }
}

#[test]
fn every_run_inherits_the_signals_that_are_ignored_or_blocked() {
    let Some(sandbox) = with_programs("thermal") else { return };
    // A shell would handle SIGCHLD itself, and unblock the others.
    const APP: &str = "
import os, signal, sys
ignored = [s for s in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD) if signal.getsignal(s) == signal.SIG_IGN]
blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
print(*(s.name for s in [*ignored, *blocked]), file=open('seen', 'a'), flush=True)
os.kill(os.getppid(), signal.SIGHUP)
os.execv('thermal', ['thermal', sys.argv[1]])";
    sandbox.write("app.py", APP);
    let advise = "advise --repeat 0 --sizes 8,16,32 -- python3 app.py {n}";
    let parent = sandbox.with_signals("--ignore-signal=HUP,CHLD --block-signal=USR1", advise);
    output(&mut sandbox.with_test_driver(parent)).unwrap();
    assert_eq!(sandbox.read("seen"), b"SIGHUP SIGCHLD SIGUSR1\n".repeat(3));
}

#[test]
fn a_run_that_was_told_to_stop_is_the_last_and_does_not_count() {
    let Some(sandbox) = with_programs("thermal") else { return };
    sandbox.write("app", "trap '' TERM; ./thermal $1; [ $1 != 16 ] || kill $PPID");
    let advise = "advise --repeat 0 --sizes 8,16,32 -- sh app {n}";
    let stopped = sandbox.with_test_driver(sandbox.with_signals("", advise)).output().unwrap();
    let message = String::from_utf8_lossy(&stopped.stderr);
    assert_eq!(stopped.status.signal(), Some(15), "{message}");
    assert!(message.contains("stopped by SIGTERM") && message.contains("--resume"), "{message}");
    assert_eq!(Vec::from_iter(sandbox.measurement().runs.iter().map(|run| run.size)), [8]);
}

#[test]
fn bad_requests_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("other.json", "{}");
    for (arguments, words) in [
        ("--sizes 1,2,3 -- true", "has no {n}"),
        ("--sizes 1,2,2 -- true {n}", "too few sizes"),
        ("--sizes 0,1,2 -- true {n}", "a size is a whole number"),
        ("--sizes 1,2,3 -- true {n}", "no regions"),
        ("--sizes 1,2,3 -- false {n}", "false 1 ended with exit status: 1"),
        ("--sizes 1,2,3 -- ./absent {n}", "cannot start ./absent"),
        ("--sizes 1,2,3 -o absent/m.json -- true {n}", "absent"),
        ("--from other.json", "measurement"),
    ] {
        sandbox.refuses(&format!("bbprof advise {arguments}"), &[words]);
    }
}
