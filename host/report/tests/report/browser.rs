//! The HTML report in headless Chromium. The scenarios are in `tests/browser/sketched.py`.

use bbprof_counters::Profile;
use bbprof_report::{Gate, diff_html, html};
use bbprof_tests::browser;
use bbprof_text::units;
use serde_json::{Value, json};

use crate::sketch::*;

fn drive(scenario: &str, profile: &Profile) {
    print!("{}", browser::drive(html(profile), &[&format!("sketched.{scenario}")]).unwrap());
}

fn with_source(mut stored: Value) -> Profile {
    let text: String = (1..50).map(|number| format!("text of line {number}\n")).collect();
    stored["modules"][0]["sources"] = json!({"0": text});
    open(&stored)
}

/// A chain of `blocks` blocks of ten instructions, where every other block can be passed over.
fn chain(name: &str, blocks: usize) -> Profile {
    let code = |at: usize| {
        "ld fma add add fma st add add add bra ".replace(' ', &format!("@{} ", at % 49 + 1))
    };
    let ways = |at: usize| match (blocks - at, at % 2) {
        (1, _) => vec![(RETURN, 100)],
        (2, _) => vec![(at + 1, 100)],
        (_, 0) => vec![(at + 1, 30), (at + 2, 70)],
        _ => vec![(at + 1, 30)],
    };
    let parts: Vec<_> = (0..blocks).map(|at| (code(at), ways(at))).collect();
    let blocks: Vec<Block> = parts.iter().map(|(code, ways)| (&code[..], &ways[..])).collect();
    with_source(sketch(name, &blocks))
}

fn three_kernels() -> Profile {
    let mut profile = with_source(guarded_loop("beta", 50));
    profile.merge(with_source(guarded_loop("alpha", 3)));
    profile.merge(open(&sketch("gamma", &[("ld st", &[(RETURN, 5)])])));
    profile
}

#[test]
fn an_address_reopens_its_kernel_view_and_line() {
    drive("addresses", &three_kernels());
}

#[test]
fn the_source_the_ir_and_the_graph_move_together() {
    drive("panes", &three_kernels());
}

#[test]
fn code_that_never_ran_is_listed() {
    drive("never_ran", &three_kernels());
}

#[test]
fn tables_sort_by_number_from_their_top_and_say_what_they_leave_out() {
    let codes = Vec::from_iter((1..=150).map(|line| format!("bra@{line}")));
    let ways = Vec::from_iter((1..=150).map(|n| {
        let (first, next) = (2 * n as usize - 1, 2 * n as usize);
        ([(first, n), (next, 200 - n)], [(next, n)])
    }));
    let pairs = codes
        .iter()
        .zip(&ways)
        .flat_map(|(code, (fork, join))| [(&code[..], &fork[..]), ("add", &join[..])]);
    let mut stored = sketch("forks", &Vec::from_iter(pairs.chain([("bra", &[(RETURN, 200)][..])])));
    listing(&mut stored)["locations"] =
        Value::from_iter((0..=150).map(|line| json!({"file": 0, "line": line, "column": 0})));
    drive("sorting", &open(&stored));
}

#[test]
fn line_numbers_are_whole_in_any_window() {
    let mut stored = guarded_loop("alpha", 3);
    listing(&mut stored)["files"][0] = json!(format!("{}.cl", "long_".repeat(40)));
    drive("line_numbers", &with_source(stored));
}

#[test]
fn inlining_and_missing_lines_and_source_are_explained() {
    let mut stored = sketch("k", &[("add@10 fma@21 fma@21 fma@21 bra", &[(RETURN, 10)])]);
    listing(&mut stored)["locations"][21] =
        json!({"file": 0, "line": 21, "column": 0, "function": "f", "inlined_at": 10});
    drive("inlining", &open(&stored));
}

#[test]
fn figures_round_as_in_the_text_report() {
    let digits = [1, 1005, 1125, 1375, 2500, 9994, 9995, 12_250, 99_949, 99_950, 999_499, 999_500];
    let numbers = (0..10).flat_map(|power| digits.map(|own: u64| own * 10u64.pow(power)));
    let whole = numbers
        .flat_map(|n| [json!(["count", n, units::count(n)]), json!(["time", n, units::time(n)])]);
    let shares =
        (0..=200).map(|n| f64::from(n) / 200.0).map(|n| json!(["percent", n, units::percent(n)]));
    let cases = Value::from_iter(whole.chain(shares)).to_string();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/src/html/script/common/format.js");
    browser::drive(html(&three_kernels()), &["sketched.rounding", script, &cases]).unwrap();
}

#[test]
fn skipped_kernels_sort_and_filter_and_namesakes_are_told_apart() {
    let mut stored = guarded_loop("_Z4samePf", 3);
    stored["skipped"] = json!([{"name": "closed", "launches": 7, "reason": "it has no PTX"}]);
    let mut profile = open(&stored);
    profile.merge(open(&sketch("_Z4samePi", &[("ld@20 st@20", &[(RETURN, 5)])])));
    drive("skipped", &profile);
}

#[test]
fn the_keyboard_reaches_rows_tabs_and_lines() {
    drive("keyboard", &three_kernels());
}

#[test]
fn text_in_rows_can_be_selected() {
    drive("selecting", &three_kernels());
}

#[test]
fn a_filter_says_when_nothing_matches_and_opens_its_only_match() {
    drive("filtering", &three_kernels());
}

#[test]
fn the_theme_outlasts_a_reload() {
    drive("theme", &three_kernels());
}

#[test]
fn the_page_works_in_the_frame_of_a_notebook() {
    drive("in_a_notebook", &three_kernels());
}

#[test]
fn users_text_stays_text_in_both_pages() {
    let profile = open(&awkward());
    drive("awkward", &profile);
    browser::drive(
        diff_html(&profile, &profile, &Gate::default()).text,
        &["sketched.awkward_diff"],
    )
    .unwrap();
}

#[test]
fn a_large_profile_puts_only_what_is_in_view_into_the_page() {
    let mut profile = chain("giant", 5000);
    (1..2000).for_each(|number| profile.merge(chain(&format!("kernel{number}"), 10)));
    drive("large", &profile);
}
