//! What a new user meets first: help, completions, progress, and the diagnosis of a machine.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use bbprof_tests::tools::{installed, output, repository};

use crate::sandbox::Sandbox;

const LAUNCH: &str = "--global 16 --arg u32[16]";

#[test]
fn every_help_has_examples_whose_options_exist() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run("bbprof --help");
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = listed.filter_map(|line| line.split_whitespace().next());
    let mut programs =
        Vec::from_iter(names.filter(|&n| n != "help").map(|n| format!("bbprof {n}")));
    assert!(programs.len() >= 11, "{overview}");
    programs.extend(["spv-instrument", "ptx-instrument", "bbprof"].map(String::from));
    for program in programs {
        let version = sandbox.run(&format!("{program} --version"));
        assert!(version.trim_end().ends_with(env!("CARGO_PKG_VERSION")), "{version}");
        let help = sandbox.run(&format!("{program} --help"));
        let (usage, examples) = help.split_once("\nExample").expect(&program);
        assert!(examples.contains(&format!("{program} ")), "{help}");
        for example in examples.lines().filter(|_| program != "bbprof") {
            let words = example.split_whitespace().take_while(|&word| word != "--" && word != "#");
            for option in words.filter(|word| word.starts_with("--")) {
                assert!(usage.contains(option), "{program} has no {option}");
            }
        }
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "complete",
        r#"source <(bbprof completions bash)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | sed 's/.* -F \([^ ]*\) .*/\1/') "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[*]}""#,
    );
    for (typed, completed) in [
        ("bbprof ann", "annotate"),
        ("bbprof report --format l", "lcov"),
        ("bbprof run --placement e", "every-block"),
        ("spv-instrument --fea", "--features"),
        ("ptx-instrument --detail w", "warps"),
    ] {
        let found = output(&mut sandbox.shell(&format!("bash complete {typed}"))).unwrap();
        assert_eq!(found.trim(), completed);
    }
    assert!(sandbox.run("bbprof completions zsh").contains("compdef _bbprof bbprof"));
    assert!(sandbox.run("bbprof completions fish").contains("complete -c spv-instrument"));
}

#[test]
fn a_long_wait_shows_on_a_terminal_and_leaves_no_trace() {
    let sandbox = Sandbox::with_collatz();
    sandbox.write(
        "terminal.py",
        r#"
import os, pty, subprocess, sys, termios
ours, theirs = pty.openpty()
termios.tcsetwinsize(theirs, (24, 80))
child = subprocess.Popen([sys.argv[1], "inspect", "-"], stdin=subprocess.PIPE, stdout=theirs,
                         stderr=theirs, env={"TERM": "xterm"})
os.close(theirs)
seen = b""
while b"reading - (" not in seen: seen += os.read(ours, 4096)
child.communicate(open("m.spv", "rb").read())
while b"kernels 1" not in seen: seen += os.read(ours, 4096)
sys.stdout.buffer.write(seen)
"#,
    );
    let python = installed("python", "bin/python").unwrap();
    let line =
        format!("timeout 120 {} terminal.py {}", python.display(), env!("CARGO_BIN_EXE_bbprof"));
    let shown = sandbox.run(&line);
    assert!(shown.contains("\r\x1b[2KSPIR-V module") && !shown.contains("(0 s)"), "{shown:?}");

    let piped = sandbox.shell("(sleep 1.3; cat m.spv) | bbprof inspect -").output().unwrap();
    assert!(piped.status.success() && piped.stderr.is_empty());
}

#[test]
fn devices_tells_of_the_tools_that_are_missing() {
    let sandbox = Sandbox::new();
    let bare = output(sandbox.command("bbprof devices").env("PATH", "/absent")).unwrap();
    for advice in ["found no clang", "export BBPROF_CLANG=", "Install binutils"] {
        assert!(bare.contains(advice), "{bare}");
    }
    let clang = installed("clang", "bin/clang").unwrap();
    let full = output(sandbox.command("bbprof devices").env("BBPROF_CLANG", clang)).unwrap();
    assert!(full.contains("found llvm-spirv at") && !full.contains("binutils"), "{full}");
}

#[test]
fn any_name_byte_order_or_kind_of_standard_input_gives_the_same_profile() {
    let sandbox = Sandbox::with_collatz();
    let counts = || sandbox.profile().kernels[0].functions.clone();
    sandbox.run(&format!("bbprof launch m.spv {LAUNCH}"));
    let (clean, expected) = (sandbox.read("m.spv"), counts());
    let swapped = clean.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    for (name, bytes) in [("my kernel (1).SPV", swapped), ("é.ptx", [&clean[..], &[0; 7]].concat())]
    {
        sandbox.write(name, bytes);
        let mut launch = sandbox.command("bbprof launch --global 16x1 --arg u32[4X4] --");
        output(launch.arg(name)).unwrap();
        assert_eq!(counts(), expected, "{name}");
        output(sandbox.command("spv-instrument").arg(name)).unwrap();
    }
    assert_eq!(
        sandbox.read("my kernel (1).instrumented.spv"),
        sandbox.read("é.ptx.instrumented.spv")
    );

    // Node and sshd hand their children sockets, not pipes.
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    ours.write_all(&clean).unwrap();
    drop(ours);
    let mut launch = sandbox.command(&format!("bbprof launch - {LAUNCH} -o -"));
    let mut child = launch
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut profile = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut profile).unwrap();
    assert!(child.wait().unwrap().success());
    sandbox.write("bbprof.json", profile);
    assert_eq!(counts(), expected);
}

#[test]
fn a_platform_of_opencl_2_0_gets_spirv_through_its_extension() {
    let sandbox = Sandbox::with_collatz();
    let loader = installed("pocl", "lib/libOpenCL.so.1").unwrap();
    let mut compiler = sandbox.command("cc -shared -fPIC -o old.so -Wl,--no-as-needed");
    compiler.arg(repository("fixtures/apps/opencl/old_platform.c")).arg(&loader);
    output(compiler.arg(format!("-Wl,-rpath,{}", loader.parent().unwrap().display()))).unwrap();
    let launch = |more: &str| {
        let mut command = sandbox.command(&format!("bbprof launch m.spv {LAUNCH} {more}"));
        command.env("OPENCL_DYLIB_PATH", sandbox.path("old.so"));
        command
    };
    output(&mut launch("")).unwrap();
    assert_eq!(sandbox.profile().kernels[0].work_items, 16);
    sandbox.is_refused(&mut launch("--spec-constant 1=u32:1"), &["OpenCL 2.2"]);
}
