//! The manual's commands work, and its reference is the programs' own help.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use bbprof_tests::tools::{installed, output, repository};

use crate::sandbox::Sandbox;

/// Stands for the reader's application.
const APP: &str = "
import numpy, pyopencl as cl
context = cl.create_some_context(interactive=False)
program = cl.Program(context, open('examples/collatz.cl').read()).build()
queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4000)
program.collatz(queue, (1000,), None, out).wait()
";

/// Runs the commands of `page` in a copy of the checkout, and gives what they print.
fn follow(page: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    for folder in ["examples", "scripts"] {
        symlink(repository(folder), sandbox.path(folder)).unwrap();
    }
    let python = installed("python", "bin/python").unwrap();
    sandbox.write("app", format!("#!{}{APP}", python.display()));
    fs::set_permissions(sandbox.path("app"), fs::Permissions::from_mode(0o755)).unwrap();

    let text = fs::read_to_string(repository(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut printed = String::new();
    // A release build takes minutes, so `scripts/test-install` has the installation.
    for line in blocks.flat_map(str::lines).filter(|line| !line.starts_with("pip install")) {
        let mut command = sandbox.shell(line);
        command.env("BBPROF_CLANG", installed("clang", "bin/clang").unwrap());
        command.env("XDG_CACHE_HOME", sandbox.path("cache"));
        printed += &output(&mut command).unwrap();
    }
    (sandbox, printed)
}

#[test]
fn the_commands_of_the_readme_work() {
    let (sandbox, printed) = follow("README.md");
    for expected in ["loads: SPIR-V", "value = 3 * value + 1;", "1 kernel, 1 launch", "Passed"] {
        assert!(printed.contains(expected), "no {expected:?} in:\n{printed}");
    }
    assert!(String::from_utf8(sandbox.read("report.html")).unwrap().contains("collatz"));
}

#[test]
fn the_commands_of_the_guide_to_directives_work() {
    let (_, printed) = follow("docs/directives.md");
    assert!(printed.contains("3.14159") && printed.contains("#pragma"), "{printed}");
}

#[test]
fn the_command_reference_is_current() {
    let sandbox = Sandbox::new();
    let help = |name: &str| sandbox.run(&format!("{name} --help"));
    let overview = help("bbprof");
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands =
        commands.filter(|name| !["", "help"].contains(name)).map(|name| format!("bbprof {name}"));
    let names =
        Vec::from_iter(commands.chain(["spv-instrument", "ptx-instrument"].map(String::from)));

    let mut page = String::from("# Commands\n\nThis is what each command prints for `--help`.\n\n");
    for name in &names {
        page += &format!("- [`{name}`](#{})\n", name.replace(' ', "-"));
    }
    for name in &names {
        let text = help(name);
        let (about, rest) = text.split_once("\n\nUsage: ").unwrap();
        let rest = Vec::from_iter(rest.lines().map(str::trim_end)).join("\n");
        page += &format!(
            "\n## {name}\n\n{}.\n\n```\nUsage: {rest}\n```\n",
            about.trim_end_matches('.')
        );
    }
    let path = repository("docs/commands.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always") {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "it is stale: run this test with INSTA_UPDATE=always"
    );
}
