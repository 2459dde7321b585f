//! Nothing is lost: an output is whole, or what was there before still is.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use bbprof_counters::Profile;
use bbprof_tests::tools::output;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};

use crate::sandbox::Sandbox;

const LAUNCH: &str = "bbprof launch m.spv --global 16 --arg u32[16]";
const DECODE: &str = "bbprof decode m.instrumented.spv.map.json zeros.bin";

/// With an earlier file in each place that the commands below write to.
fn with_outputs() -> Sandbox {
    let sandbox = Sandbox::with_collatz();
    sandbox.run(LAUNCH);
    sandbox.run("spv-instrument m.spv");
    let map: serde_json::Value =
        serde_json::from_slice(&sandbox.read("m.instrumented.spv.map.json")).unwrap();
    sandbox.write("zeros.bin", vec![0; map["counter_bytes"].as_u64().unwrap() as usize]);
    sandbox.write("old", "earlier");
    sandbox.write("m.1.spv", "earlier");
    sandbox
}

const WRITERS: [&str; 5] = [
    "spv-instrument m.spv --placement every-block",
    "bbprof report bbprof.json --format html -o old",
    "bbprof merge bbprof.json bbprof.json -o old",
    "bbprof extract m.spv -o .",
    DECODE,
];

#[test]
fn a_disk_that_fills_leaves_earlier_files() {
    let sandbox = with_outputs();
    for line in WRITERS {
        // With this signal ignored, a write past the limit fails as one to a full disk does.
        let mut command = sandbox.shell(&format!("trap '' XFSZ; ulimit -f 1; {line}"));
        sandbox.is_refused(&mut command, &["cannot write", "File too large"]);
    }
    sandbox.refuses("bbprof report -o /dev/full", &["cannot write /dev/full", "No space left"]);
}

#[test]
fn a_limit_that_is_met_in_mid_write_leaves_earlier_files_and_no_litter() {
    let sandbox = with_outputs();
    let before = sandbox.files();
    for line in WRITERS {
        let done = sandbox.shell(&format!("ulimit -c 0; ulimit -f 1; exec {line}")).output();
        let done = done.unwrap();
        let is_explained = String::from_utf8_lossy(&done.stderr).contains("File too large");
        assert!(done.status.code() == Some(2) && is_explained, "{line}: {done:?}");
        assert!(sandbox.files() == before, "{line} changed the folder");
    }
}

#[test]
fn ctrl_c_ends_a_launch_and_leaves_the_earlier_profile() {
    let sandbox = with_outputs();
    let before = sandbox.files();
    let mut launch = sandbox.with_signals("", "launch - --global 16 --arg u32[16]");
    let mut child = launch.process_group(0).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the launch has its process when this returns.
    let mut input = child.stdin.take().unwrap();
    input.write_all(&[sandbox.read("m.spv"), vec![0; 1 << 20]].concat()).unwrap();
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    drop(input);
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert!(sandbox.files() == before);
}

#[test]
fn a_launch_ends_well_under_a_parent_that_ignores_its_children() {
    let sandbox = Sandbox::with_collatz();
    let launch = "launch m.spv --global 16 --arg u32[16]";
    output(&mut sandbox.with_signals("--ignore-signal=CHLD", launch)).unwrap();
    assert_eq!(sandbox.profile().kernels[0].launches, 1);
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_the_application_runs() {
    let sandbox = with_outputs();
    let run = |output| format!("bbprof run -o {output} -- touch ran");
    sandbox.refuses(&run("absent/p.json"), &["cannot write absent/p.json", "No such file"]);
    sandbox.refuses(&run("."), &["is a directory"]);
    sandbox.refuses(&run("new/"), &["is a directory"]);
    sandbox.refuses(&run("old/p.json"), &["Not a directory"]);
    sandbox.refuses("bbprof run -o old -- touch ran old", &["old is an input"]);
    let mut full = sandbox.shell(&format!("trap '' XFSZ; ulimit -f 0; {}", run("old")));
    sandbox.is_refused(&mut full, &["cannot write old"]);

    // Nothing is closed to root, who therefore runs a copy of the program as nobody.
    fs::copy(env!("CARGO_BIN_EXE_bbprof"), sandbox.path("copy")).unwrap();
    for (name, mode) in [("", 0o777), ("old", 0o444)] {
        fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    }
    let mut protected = sandbox.shell("./copy run -o old -- touch ran");
    if geteuid().is_root() {
        protected.uid(65534);
    }
    sandbox.is_refused(&mut protected, &["cannot write old", "Permission denied"]);
}

#[test]
fn a_profile_whose_place_has_gone_is_kept_elsewhere() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    let mut run = sandbox.command("bbprof run -o out/p.json -- rmdir out");
    let done = run.env("TMPDIR", sandbox.path("")).output().unwrap();
    let message = String::from_utf8(done.stderr).unwrap();
    let kept = message.split_once("the profile is in ").unwrap().1.trim_end_matches(" instead\n");
    assert_eq!(done.status.code(), Some(2));
    assert_eq!(Profile::from_json(&fs::read(kept).unwrap()).unwrap().command, ["rmdir", "out"]);
    assert_eq!(fs::metadata(kept).unwrap().mode() & 0o077, 0);
}

#[test]
fn two_outputs_cannot_share_a_name() {
    let sandbox = with_outputs();
    for saves in ["--save 0=./bbprof.json", "--save 0=a.npy --save 0=a.npy"] {
        sandbox.refuses(&format!("{LAUNCH} {saves}"), &["is named for two outputs"]);
    }
}

#[test]
fn links_permissions_and_appended_output_survive() {
    let sandbox = with_outputs();
    let csv = sandbox.run("bbprof report --format csv");
    assert_eq!(sandbox.run("bbprof report --format csv -o -"), csv);
    sandbox.refuses("spv-instrument m.spv -o -", &["the map has no place"]);

    let mut appending = sandbox.command("bbprof report --format csv -o /dev/stdout");
    output(appending.stdout(File::options().append(true).open(sandbox.path("old")).unwrap()))
        .unwrap();
    assert_eq!(sandbox.read("old"), format!("earlier{csv}").as_bytes());

    fs::set_permissions(sandbox.path("old"), Permissions::from_mode(0o660)).unwrap();
    for (link, target) in [("link", "old"), ("dangling", "new")] {
        symlink(target, sandbox.path(link)).unwrap();
        sandbox.run(&format!("bbprof report --format csv -o {link}"));
        assert!(sandbox.path(link).is_symlink() && sandbox.read(target) == csv.as_bytes());
    }
    assert_eq!(sandbox.path("old").metadata().unwrap().mode() & 0o777, 0o660);
}
