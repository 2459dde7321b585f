//! The README's commands work.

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

#[test]
fn the_commands_of_the_readme_work() {
    let sandbox = Sandbox::new();
    for folder in ["examples", "scripts"] {
        symlink(repository(folder), sandbox.path(folder)).unwrap();
    }
    let python = installed("python", "bin/python").unwrap();
    sandbox.write("app", format!("#!{}{APP}", python.display()));
    fs::set_permissions(sandbox.path("app"), fs::Permissions::from_mode(0o755)).unwrap();

    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut printed = String::new();
    // A release build takes minutes, so `scripts/test-install` has the installation.
    for line in blocks.flat_map(str::lines).filter(|line| !line.starts_with("pip install")) {
        let mut command = sandbox.shell(line);
        command.env("BBPROF_CLANG", installed("clang", "bin/clang").unwrap());
        command.env("XDG_CACHE_HOME", sandbox.path("cache"));
        printed += &output(&mut command).unwrap();
    }
    for expected in ["loads: SPIR-V", "value = 3 * value + 1;", "1 kernel, 1 launch", "Passed"] {
        assert!(printed.contains(expected), "no {expected:?} in:\n{printed}");
    }
    assert!(String::from_utf8(sandbox.read("report.html")).unwrap().contains("collatz"));
}
