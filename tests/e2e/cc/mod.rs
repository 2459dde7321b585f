//! `bbprof cc`, and the programs that it builds.

mod command;
mod profiling;
mod refusals;
mod results;

use std::process::Command;

use bbprof_tests::tools::{installed, output, repository};

use crate::sandbox::Sandbox;

const DOUBLING: &str = "#include <stdio.h>
int main(void) {
    int a[100], sum = 0;
    for (int i = 0; i < 100; i++) a[i] = i;
#pragma acc parallel loop reduction(+: sum)
    for (int i = 0; i < 100; i++)
        if (i % 4 == 0)
            sum += a[i] *= 2;
    printf(\"%d\\n\", sum);
}
";
/// What it prints: 8 times the sum of 0 to 24.
const DOUBLED: &str = "2400\n";

impl Sandbox {
    /// `script` for bash, with clang, and with `$F` for the folder of the fixtures.
    pub(crate) fn with_clang(&self, script: &str) -> Command {
        let mut command = self.shell(&format!("set -e; {script}"));
        command.env("BBPROF_CLANG", installed("clang", "bin/clang").unwrap());
        command.env("F", repository("fixtures"));
        command
    }

    fn script(&self, script: &str) -> String {
        output(&mut self.with_clang(script)).unwrap()
    }
}
