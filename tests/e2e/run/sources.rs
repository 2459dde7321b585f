//! The lines of programs that a driver got as text.

use bbprof_tests::tools::{self, optional, repository};

use super::{Apps, INCREMENTS, LAUNCHES};

fn walk(apps: &Apps) -> String {
    String::from_utf8(apps.read("walk.cl")).unwrap()
}

/// Runs `text` from a file that is gone by the end.
fn run_from_memory(apps: &Apps, text: &str, profile: &str) {
    apps.write("text", text);
    apps.write("once.sh", "./app plain text && rm text");
    apps.run(&format!("bbprof run -o {profile} -- sh once.sh"));
}

/// The line of the increment, which must have all of them beside its text.
fn line_of_increment(apps: &Apps) -> (String, u64) {
    let annotated = apps.run("bbprof annotate");
    let row = annotated.lines().find(|row| row.contains("atomic_inc(out + i)")).expect(&annotated);
    let runs = (LAUNCHES * INCREMENTS).to_string();
    assert!(row.replace(',', "").contains(&runs), "{annotated}");
    let report = apps.report();
    let mut lines = report["kernels"][0]["lines"].as_array().unwrap().iter();
    let line = lines.rfind(|line| line["count"] == LAUNCHES * INCREMENTS).unwrap();
    (
        line["file"].as_str().unwrap().rsplit('/').next().unwrap().into(),
        line["line"].as_u64().unwrap(),
    )
}

#[test]
fn a_program_is_named_after_the_file_that_holds_its_text() {
    let apps = Apps::new();
    run_from_memory(
        &apps,
        &format!("#define A 1\n\n{}", walk(&apps).replace('\n', "\r\n")),
        "bbprof.json",
    );
    assert_eq!(line_of_increment(&apps), ("walk.cl".into(), 5));
}

#[test]
fn line_directives_keep_counts_beside_their_text() {
    let apps = Apps::new();
    let text = walk(&apps);
    std::fs::remove_file(apps.path("walk.cl")).unwrap();
    run_from_memory(&apps, &format!("// one\n// two\n#line 1\n{text}"), "bbprof.json");
    line_of_increment(&apps);
    run_from_memory(&apps, &format!("// one\n#line 11 \"f.cl\"\n{text}"), "bbprof.json");
    assert_eq!(line_of_increment(&apps), ("f.cl".into(), 15));
}

#[test]
fn lines_of_unnamed_programs_pair_by_their_text() {
    let apps = Apps::new();
    let text = walk(&apps);
    std::fs::remove_file(apps.path("walk.cl")).unwrap();
    run_from_memory(&apps, &text, "old.json");
    run_from_memory(&apps, &format!("// moved\n{text}"), "new.json");
    let diff = apps.run("bbprof diff old.json new.json --fail-above 0%");
    assert!(!diff.contains("atomic_inc"), "{diff}");
    let edited =
        text.replacen("size_t i = get_global_id(0);", "size_t i = get_global_id(0) ^ 1;", 1);
    run_from_memory(&apps, &edited, "new.json");
    let diff = apps.run("bbprof diff old.json new.json");
    assert!(diff.contains("^ 1;") && !diff.contains("atomic_inc"), "{diff}");
}

#[test]
fn the_coverage_recipe_of_the_manual_works() {
    let Some(readers) = optional("readers").unwrap() else { return };
    let manual = std::fs::read_to_string(repository("docs/coverage-and-ci.md")).unwrap();
    let recipe = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let apps = Apps::new();
    // One program is in a file, and one only in memory.
    let tests = "#!/bin/sh
        ./app plain walk.cl -cl-opt-disable
        sed s/scratch/tile/g walk.cl >text && ./app plain text && rm text";
    apps.write("kernel-tests", tests);
    apps.run("chmod +x kernel-tests");
    let script = format!("set -e; PATH={}/usr/bin:$PATH\n{recipe}", readers.display());
    tools::output(&mut apps.equip(apps.shell(&script))).unwrap();
    let pages = apps.run("grep -rl --include=*.gcov.html atomic_inc coverage");
    assert!(pages.contains("walk.cl") && pages.contains("program-"), "{pages}");
}

#[test]
fn flags_that_cannot_apply_say_so() {
    let apps = Apps::new();
    let done = apps.command("bbprof run --provide-il -- ./app plain walk.cl").output().unwrap();
    let summary = String::from_utf8_lossy(&done.stderr);
    assert!(summary.contains("--provide-il had no effect"), "{summary}");
}
