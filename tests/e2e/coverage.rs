//! Coverage against gcov, and our files in the hands of the programs that they are for.

use std::collections::BTreeMap;
use std::process::Command;

use bbprof_tests::tools::{self, repository};

use crate::sandbox::Sandbox;

fn profiled(level: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("kernels/coverage.cl", &[level, "-gline-tables-only"]);
    sandbox.run("bbprof launch m.spv --kernel covered --global 100 --arg i32[100]");
    sandbox
}

#[test]
fn lines_run_as_often_as_gcov_says() {
    let sandbox = profiled("-O0");
    let info = sandbox.run("bbprof report bbprof.json --format lcov");
    let ours: BTreeMap<usize, u64> = (info.lines())
        .filter_map(|line| line.strip_prefix("DA:")?.split_once(','))
        .map(|(line, runs)| (line.parse().unwrap(), runs.parse().unwrap()))
        .collect();

    sandbox.write("host.c", std::fs::read(repository("fixtures/kernels/coverage.cl")).unwrap());
    sandbox.run("gcc --coverage -O0 host.c -o host");
    sandbox.run(sandbox.path("host").to_str().unwrap());
    let mut compared = 0;
    for row in sandbox.run("gcov --stdout host.c").lines().take_while(|row| !row.contains("#ifdef"))
    {
        let [runs, line, text] = row.splitn(3, ':').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("gcov wrote {row:?}");
        };
        // The compilers differ on whether a signature, a label or a brace is code.
        if text.contains(';') || text.starts_with("if") || text.starts_with("switch") {
            let runs = runs.replace("#####", "0").trim_end_matches('*').parse().unwrap();
            assert_eq!(ours.get(&line.parse().unwrap()), Some(&runs), "{row}");
            compared += 1;
        }
    }
    assert_eq!(compared, 20);
    let annotated = sandbox.run("bbprof annotate");
    let never: Vec<_> = annotated.lines().filter(|row| row.starts_with("never")).collect();
    assert!(never[0].ends_with("return value * 3;") && never[1].ends_with("sum = unused(sum);"));
    for calls in ["100,clamp_to", "0,unused", "100,covered", "0,not_launched"] {
        assert!(info.contains(&format!("FNDA:{calls}\n")), "{calls} is not in\n{info}");
    }
}

#[test]
fn a_function_that_ran_inlined_is_covered_as_itself() {
    let sandbox = profiled("-O2");
    let info = sandbox.run("bbprof report bbprof.json --format lcov");
    assert!(info.contains("FNDA:100,classify\n") && info.contains("FN:38,covered\n"), "{info}");
    // Instructions that the optimiser left without a place must not fall to the line before.
    let kernel = &sandbox.report()["kernels"][0];
    for line in kernel["lines"].as_array().unwrap().iter().filter(|l| l["line"].as_u64() < Some(37))
    {
        let stacks = line["inlined_at"].as_array().unwrap().iter();
        let inlined: u64 = stacks.map(|stack| stack["instructions"].as_u64().unwrap()).sum();
        assert_eq!(line["instructions"], inlined, "{line}");
    }
}

#[test]
fn genhtml_and_callgrind_annotate_read_our_files() {
    let Some(readers) = tools::optional("readers").unwrap() else { return };
    let sandbox = profiled("-O0");
    let read = |program: &str, arguments: &str| {
        let mut command = Command::new(readers.join("usr/bin").join(program));
        let done =
            command.args(arguments.split(' ')).current_dir(sandbox.path("")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&done.stderr), "");
        assert!(done.status.success());
        String::from_utf8(done.stdout).unwrap().replace(',', "")
    };

    sandbox.run("bbprof report bbprof.json --format lcov -o k.info");
    let summary = read("genhtml", "k.info --branch-coverage -o html");
    assert!(summary.contains("(3 of 5 functions)"), "{summary}");
    // Seven tests have two ways and the switch has three. Only `i < 0` never held.
    assert!(summary.contains("(16 of 17 branches)"), "{summary}");

    sandbox.run("bbprof report bbprof.json --format callgrind -o k.out");
    let all = sandbox.report()["kernels"][0]["instructions"].to_string();
    let listing = read("callgrind_annotate", "--inclusive=yes --auto=yes k.out");
    let row = |text: &str| listing.lines().find(|row| row.contains(text)).unwrap().trim_start();
    assert!(row("PROGRAM TOTALS").starts_with(&format!("{all} ")), "{listing}");
    assert!(row("(entry point)").starts_with(&format!("{all} ")), "{listing}");
    assert!(row("sum += k;").starts_with(|c: char| c.is_ascii_digit()), "{listing}");
    assert!(row("clamp_to (100x)").contains("=>"), "{listing}");
}
