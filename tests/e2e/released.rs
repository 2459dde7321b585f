//! The programs keep the flags and the figures of each release, as `tests/released` has them.

use bbprof_tests::tools::repository;
use serde_json::Value;

use crate::sandbox::Sandbox;

fn released(name: &str) -> String {
    std::fs::read_to_string(repository("tests/released/0.1").join(name)).unwrap()
}

/// Whether the parser takes `line`. It says so by giving help, or by asking for the last value.
fn is_understood(sandbox: &Sandbox, line: &str) -> bool {
    match line.strip_suffix(" VALUE") {
        Some(start) => {
            let message = sandbox.command(start).output().unwrap().stderr;
            String::from_utf8_lossy(&message).contains("a value is required for")
        }
        None => sandbox.command(line).arg("--help").output().unwrap().status.success(),
    }
}

#[test]
fn every_released_flag_is_understood() {
    let (sandbox, flags) = (Sandbox::new(), released("flags.txt"));
    let lost = Vec::from_iter(flags.lines().filter(|line| !is_understood(&sandbox, line)));
    assert!(lost.is_empty(), "{lost:#?}");
    for never in [
        "bbprof walk",
        "bbprof run --walk",
        "bbprof run --walk VALUE",
        "bbprof run --time-only VALUE",
        "bbprof report --format walk",
        "bbprof report --format",
        "bbprof completions walk",
    ] {
        assert!(!is_understood(&sandbox, never), "{never}");
    }
}

/// Checks that `new` has all of `old`. Its objects may have more fields.
fn assert_keeps(old: &Value, new: &Value, at: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                let at = format!("{at}.{key}");
                assert_keeps(value, new.get(key).unwrap_or_else(|| panic!("{at} is gone")), &at);
            }
        }
        // Which findings there are is advice, and no figure.
        (Value::Array(_), Value::Array(_)) if at.ends_with(".findings") => {}
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_keeps(old, new, &format!("{at}[]")));
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}

#[test]
fn a_profile_of_format_1_gives_the_released_figures() {
    let sandbox = Sandbox::new();
    sandbox.write("1.json", std::fs::read(repository("fixtures/format-1/profile.json")).unwrap());
    sandbox.run("bbprof merge 1.json -o 2.json");
    for name in ["1.json", "2.json"] {
        let report = |format| sandbox.run(&format!("bbprof report {name} --format {format}"));
        let [old, new] =
            [released("report.json"), report("json")].map(|text| text.parse().unwrap());
        assert_keeps(&old, &new, "");
        assert_eq!(report("lcov"), released("report.lcov"));
        let (old, new) = (released("report.csv"), report("csv"));
        assert_eq!(old.lines().count(), new.lines().count());
        assert!(old.lines().zip(new.lines()).all(|(old, new)| new.starts_with(old)), "{new}");
    }
}
