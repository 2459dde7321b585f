//! The HTML report in headless Chromium. `browser.py` does the clicking.

use std::process::Command;

use bbprof_counters::Profile;
use bbprof_tests::tools;
use serde_json::{Value, json};

use crate::sketch::*;

/// Runs `scenario` on the report of `profile`, and passes on what it prints.
fn drive(scenario: &str, profile: &Profile) {
    let Some(chromium) = tools::system("chromium").unwrap() else { return };
    let page = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    std::fs::write(&page, bbprof_report::html(profile)).unwrap();
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", tools::installed("playwright", "").unwrap());
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/report/browser.py"));
    print!("{}", tools::output(command.arg(scenario).arg(chromium).arg(page.path())).unwrap());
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

#[test]
fn the_page_sorts_and_links_its_panes() {
    let mut profile = with_source(guarded_loop("beta", 50));
    profile.merge(with_source(guarded_loop("alpha", 3)));
    profile.merge(open(&sketch("gamma", &[("ld st", &[(RETURN, 5)])])));
    drive("small", &profile);
}

#[test]
fn users_text_stays_text_in_the_page() {
    drive("awkward", &open(&awkward()));
}

#[test]
fn a_large_profile_puts_only_what_is_in_view_into_the_page() {
    let mut profile = chain("giant", 5000);
    (1..500).for_each(|number| profile.merge(chain(&format!("kernel{number}"), 40)));
    drive("large", &profile);
}
