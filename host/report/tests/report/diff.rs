//! Comparisons, and what fails the gate.

use bbprof_counters::Profile;
use bbprof_report::{Comparison, Gate, Percent, TextOptions, diff, pair, select};
use serde_json::{Value, json};

use crate::sketch::*;

fn straight(name: &str, code: &str, work_items: u64) -> Value {
    sketch(name, &[(code, &[(RETURN, work_items)])])
}

fn all(kernels: &[&Value]) -> Profile {
    let mut profile = Profile::default();
    kernels.iter().for_each(|stored| profile.merge(open(stored)));
    profile
}

fn gate(old: &[&Value], new: &[&Value], limit: &str, metric: &str) -> Comparison {
    let gate = Gate { metrics: vec![metric.parse().unwrap()], fail_above: limit.parse().ok() };
    diff(&all(old), &all(new), &gate, &TextOptions { width: 200, colour: false })
}

#[track_caller]
fn assert_fails(old: &[&Value], new: &[&Value], metric: &str, why: &str) {
    let outcome = gate(old, new, "2%", metric);
    assert!(!outcome.passed && outcome.text.contains(why), "{}", outcome.text);
}

#[test]
fn growth_of_exactly_the_limit_passes() {
    let of = |items| straight("k", "add", items);
    assert!(gate(&[&of(1000)], &[&of(1007)], "0.7%", "instructions").passed);
    assert!(!gate(&[&of(1000)], &[&of(1008)], "0.7%", "instructions").passed);
    assert!(gate(&[&of(1000)], &[&of(10)], "0", "instructions").passed);
    assert!(gate(&[&of(1000)], &[&of(9000)], "none", "instructions").passed);
    assert!(["-1%", "NaN", "inf", "", "2%%"].iter().all(|text| text.parse::<Percent>().is_err()));
}

#[test]
fn a_small_kernel_cannot_hide_behind_a_large_one() {
    let (large, small) = (straight("large", "add", 1_000_000), straight("small", "add", 10));
    let grown = straight("small", "add add", 10);
    assert_fails(
        &[&large, &small],
        &[&large, &grown],
        "instructions",
        "small: instructions grew from 10 to 20",
    );
    assert_fails(&[&small], &[&small, &large], "instructions", "all kernels: instructions grew");
    assert!(gate(&[&large], &[&large, &small], "2%", "instructions").passed);
}

#[test]
fn the_chosen_metric_decides() {
    let (old, new) = (straight("k", "ld add", 10), straight("k", "ld ld", 10));
    assert!(gate(&[&old], &[&new], "2%", "instructions").passed);
    assert_fails(&[&old], &[&new], "global-bytes", "grew from 40 to 80");
    assert_fails(&[&old], &[&new], "memory-instructions", "grew from 10 to 20");
    assert_fails(&[&old], &[&new], "warp-instructions", "--detail warps");
    assert_fails(&[&old], &[&straight("k", "copy add", 10)], "global-bytes", "unsized");
}

#[test]
fn counts_that_went_missing_fail() {
    let (kept, old) = (straight("kept", "add", 10), straight("k", "add", 10));
    assert_fails(&[&kept, &old], &[&kept], "instructions", "k is no longer counted");
    assert_fails(&[], &[], "instructions", "no counted kernel");

    let mut skipped = kept.clone();
    skipped["skipped"] = json!([{"name": "k", "launches": 1, "reason": "no PTX"}]);
    assert_fails(&[&kept, &old], &[&skipped], "instructions", "no longer counted: no PTX");
    assert_fails(&[&kept, &old], &[&skipped, &old], "instructions", "launches that are no longer");

    let mut holed = old.clone();
    add_function(&mut holed, "opaque", 20)["uncounted"] = json!("it holds an unknown jump");
    holed["kernels"][0]["uncounted"] = json!([1]);
    assert_fails(&[&old], &[&holed], "instructions", "calls opaque, which is not counted");

    let mut partial = old.clone();
    partial["partial"] = json!("killed");
    assert_fails(&[&old], &[&partial], "instructions", "the new profile is partial");
}

#[test]
fn builds_of_different_kinds_fail() {
    let at = |level: &str| {
        let mut stored = straight("k", "add", 10);
        stored["modules"][0]["build"] =
            json!({"compiler": "clang", "options": "", "optimisation": level});
        stored
    };
    assert!(gate(&[&at("2")], &[&at("2")], "0", "instructions").passed);
    assert_fails(&[&at("1")], &[&at("2")], "instructions", "-O1, and now -O2");
    for (field, value, why) in
        [("unoptimised", json!(true), "levels"), ("ir", json!("spirv"), "IRs")]
    {
        let mut old = straight("k", "add", 10);
        listing(&mut old)[field] = value;
        assert_fails(&[&old], &[&at("2")], "instructions", why);
    }
}

#[test]
fn kernels_and_lines_are_followed_across_a_recompile() {
    let mut old = straight("_Z1kPf", "ld@1 fma@2 st@3", 10);
    old["modules"][0]["sources"] = json!({"0": "load\nwork\nstore\n"});
    let mut new = straight("_Z1kPfi", "ld@3 fma@4 fma@4 st@5", 10);
    new["modules"][0]["sources"] = json!({"0": "// one\n// two\nload\nmore work\n  store\n"});
    listing(&mut new)["files"][0] = json!("/elsewhere/k.cl");
    let text = gate(&[&old], &[&new], "", "instructions").text;
    let lines: Vec<_> = text.lines().filter(|line| line.contains("k.cl")).collect();
    let words: Vec<_> = lines.iter().flat_map(|line| line.split_whitespace()).collect();
    assert_eq!(words.join(" "), "k.cl:4 (was 2) 10 20 +10 +100% more work", "{text}");
}

fn rows(old: &Profile, new: &Profile) -> Vec<String> {
    let text = diff(old, new, &Gate::default(), &TextOptions { width: 200, colour: false }).text;
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn a_kernel_pairs_with_its_successor_in_two_profiles_or_in_one() {
    let [naive, tiled, padded, other] =
        [("naive", 40), ("tiled", 30), ("padded", 10), ("other", 5)]
            .map(|(name, items)| straight(name, "add", items));
    let paired = |mut old: Profile, mut new: Profile, pairs: &[&str]| {
        let pairs = Vec::from_iter(pairs.iter().map(|text| text.parse().unwrap()));
        pair(&mut old, &mut new, &pairs).map(|()| rows(&old, &new))
    };
    let two = paired(all(&[&naive, &other]), all(&[&tiled, &other]), &["naive=til"]).unwrap();
    assert_eq!(two[1], "naive → tiled 40 30 -10 -25.0%");
    assert!(two[2].starts_with("other 5 5") && !two.concat().contains("no longer"), "{two:?}");

    let whole = || all(&[&naive, &tiled, &padded, &other]);
    let one = paired(whole(), whole(), &["naive=tiled", "naive=padded"]).unwrap();
    assert_eq!(one[1..3], ["naive → padded 40 10 -30 -75.0%", "naive → tiled 40 30 -10 -25.0%"]);
    assert!(!one.concat().contains("other"), "{one:?}");
    let mistake = paired(whole(), whole(), &["naive=tilde"]).unwrap_err().to_string();
    assert!(mistake.contains("found: tiled, "), "{mistake}");
}

#[test]
fn times_are_shown_where_they_compare_and_never_fail() {
    let taking = |ns: u64, listed: u64| {
        let mut stored = straight("k", "add", 10);
        stored["kernels"][0]["time_ns"] = json!(ns);
        stored["skipped"] =
            json!([{"name": "gemm", "launches": 1, "reason": "no PTX", "time_ns": listed}]);
        stored
    };
    let (old, new) = (taking(1000, 8000), taking(3000, 2000));
    let shown = rows(&open(&old), &open(&new));
    let times = shown.iter().skip_while(|row| !row.starts_with("time")).skip(1).take(2);
    assert_eq!(
        Vec::from_iter(times),
        ["gemm 8.00 µs 2.00 µs -6.00 µs -75.0%", "k* 1.00 µs 3.00 µs +2.00 µs +200%"]
    );
    assert!(gate(&[&old], &[&new], "0", "instructions").passed);

    let mut uncounted = taking(1, 2000);
    (uncounted["kernels"], uncounted["skipped"][0]["name"]) = (json!([]), json!("k"));
    assert!(!rows(&open(&old), &open(&uncounted)).concat().contains("µs"));
}

#[test]
fn a_start_names_a_kernel_if_no_other_has_it() {
    let kernels =
        ["scan", "scan_blocks", "_ZN2ns7scatterIfEEvPT_"].map(|name| straight(name, "add", 1));
    let chosen = |name| {
        let mut profile = all(&kernels.each_ref());
        select(&mut profile, name)
            .map(|()| Vec::from_iter(profile.kernels.into_iter().map(|one| one.name)))
    };
    for (name, symbol) in
        [("scan", "scan"), ("scan_", "scan_blocks"), ("scat", "_ZN2ns7scatterIfEEvPT_")]
    {
        assert_eq!(chosen(name).unwrap(), [symbol]);
    }
    assert!(chosen("sca").unwrap_err().to_string().starts_with("several kernels start with"));
}
