//! When the application dies, the summary says what was running, and what to try.

use std::os::unix::process::ExitStatusExt;

use bbprof_counters::SkipCode;

use super::values::{Values, kernel};
use super::{Apps, LAUNCHES};

const SEGMENTATION_FAULT: i32 = 11;

#[test]
fn the_kernel_in_flight_is_named_with_a_flag_that_gets_past_it() {
    let mut values = Values::on("pocl");
    values.write("k.cl", kernel("", "((global volatile uint *)out)[n * 0L] = 7;"));
    // A compiler that makes the rebuild stray far from its buffer.
    values
        .wrap_tool("BBPROF_CLANG", "sed -i s/0L/0x100000000000L/ program-*.cl\nexec clang \"$@\"");
    let words = ["k.cl", ""];
    let done = values.values("bbprof run --", &words).output().unwrap();
    assert_eq!(done.status.signal(), Some(SEGMENTATION_FAULT));
    let summary = String::from_utf8_lossy(&done.stderr);
    let summary = Vec::from_iter(summary.split_whitespace()).join(" ");
    for words in ["k (launched with tuned counters)", "--exclude '^k$'", "--placement every-block"]
    {
        assert!(summary.contains(words), "{summary}");
    }

    assert_eq!(values.printed("bbprof run --exclude ^k$ --", &words), values.printed("", &words));
    assert_eq!(values.profile().skipped[0].code, SkipCode::Excluded);
}

#[test]
fn a_kernel_that_has_finished_is_not_blamed() {
    let apps = Apps::new();
    let done = apps.command("bbprof run -- ./app abrupt walk.cl").output().unwrap();
    assert_eq!(done.status.code(), Some(7));
    let notes = apps.profile().notes;
    assert!(!notes.iter().any(|note| note.contains("In flight")), "{notes:?}");
}

#[test]
fn only_what_a_pattern_matches_is_excluded() {
    let apps = Apps::new();
    apps.run("bbprof run --exclude ^stage$ -- ./app plain walk.cl");
    apps.walked(LAUNCHES);
    assert!(apps.profile().notes[0].contains("^stage$ matched no launched kernel"));
    apps.run("bbprof run --exclude other --exclude al -- ./app plain walk.cl");
    assert_eq!(apps.skipped(LAUNCHES), "excluded by --exclude");
    apps.refuses("bbprof run --exclude ( -- ./app plain walk.cl", &["--exclude"]);
}
