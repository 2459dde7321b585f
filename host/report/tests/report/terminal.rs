//! The report and the annotated source, as a terminal shows them.

use bbprof_counters::Profile;
use bbprof_report::*;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::sketch::*;

fn squeezed(text: &str) -> String {
    let words =
        text.split_whitespace().filter(|word| !word.starts_with(|c| ('█'..='▏').contains(&c)));
    words.collect::<Vec<_>>().join(" ")
}

fn crowd() -> Profile {
    let mut profile = Profile::default();
    for trips in 1..=30 {
        profile
            .merge(open(&guarded_loop(&format!("{}{trips}", "核".repeat(trips as usize)), trips)));
    }
    profile
}

#[test]
fn one_screen_has_the_hottest_first() {
    let report = text(&crowd(), &TextOptions { width: 200, colour: false });
    assert!(report.lines().count() <= 40, "{report}");
    assert!(report.find("核30").unwrap() < report.find("核29").unwrap());
    assert!(report.contains("6 of 30 kernels"));
    assert!(full_text(&crowd(), &Default::default()).contains("\n核1 "));
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    for profile in [crowd(), open(&awkward())] {
        for width in [20, 33, 60, 80, 132] {
            for render in [text, full_text, annotate, annotate_ir] {
                let report = render(&profile, &TextOptions { width, colour: false });
                assert!(report.lines().all(|line| line.width() <= width), "{width}:\n{report}");
            }
        }
    }
}

#[test]
fn findings_name_their_line() {
    let blocks: [Block; 3] = [
        ("bra@41", &[(1, 1), (2, 31)]),
        ("fma@42 fma@42 fma@42 bra@42", &[(2, 1)]),
        ("bra", &[(RETURN, 32)]),
    ];
    let mut stored = sketch("k", &blocks);
    counts(&mut stored)["warps"] = json!([1, 1, 1]);
    let report = text(&open(&stored), &Default::default());
    // 31 lanes of 32 wait for 4 instructions of 6.
    assert!(report.contains("k.cl:41: the branch idles 65% of all lanes"), "{report}");

    // One short group is over before its lanes matter.
    stored["kernels"][0]["sizes"] =
        json!([{"global": [32, 1, 1], "local": [32, 1, 1], "launches": 1}]);
    assert!(!text(&open(&stored), &Default::default()).contains("Findings"));
}

#[test]
fn a_long_file_name_leaves_room_for_its_line() {
    let mut stored = sketch("k", &[("add@40", &[(RETURN, 10)])]);
    listing(&mut stored)["files"][0] = json!("a".repeat(200));
    let report = text(&open(&stored), &Default::default());
    assert!(report.contains("a…:40"), "{report}");
}

#[test]
fn what_is_missing_from_the_counts_is_said() {
    let mut stored = guarded_loop("k", 3);
    add_function(&mut stored, "opaque", 20)["uncounted"] = json!("it holds an unknown jump");
    let mut shared = stored["kernels"][0].clone();
    shared["name"] = json!("(shared functions)");
    shared["shared"] = json!({"kernels": ["k"], "other_modules": true});
    stored["kernels"][0]["uncounted"] = json!([1]);
    stored["kernels"].as_array_mut().unwrap().push(shared);
    stored["partial"] = json!("the process was killed");
    let profile = open(&stored);
    let report = squeezed(&text(&profile, &Default::default()));
    assert!(report.contains("the counts of k leave out opaque: it holds an unknown jump"));
    assert!(report.contains("possible callers: k, other modules"));
    assert!(report.contains("partial profile: the process was killed"));
    assert!(report.starts_with("1 kernel, 1 launch,"));
    assert!(["unknown jump", "other_modules", "killed"].iter().all(|s| json(&profile).contains(s)));
}

#[test]
fn counts_stand_beside_the_source_or_else_the_ir() {
    let mut stored = guarded_loop("k", 3);
    let ir = squeezed(&annotate(&open(&stored), &Default::default()));
    assert!(ir.contains("120 480 43% b3: k.cl:5 ld fma"), "{ir}");
    assert!(ir.contains("40 ↳ 40% to b1"));

    let lines: String = (1..=40).map(|number| format!("text{number}\n")).collect();
    stored["modules"][0]["sources"] = json!({"0": lines});
    let source = squeezed(&annotate(&open(&stored), &Default::default()));
    assert!(source.contains("text4 ↳ loop, mean trips 3 120 240 21% 5 text5"), "{source}");
    assert!(source.contains("never 8 text8") && !source.contains("text13"));
}

#[test]
fn sources_are_found_where_they_moved_and_checked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("k.cl").to_str().unwrap().to_owned();
    let mut stored = guarded_loop("k", 3);
    listing(&mut stored)["files"][0] = json!("/build/src/k.cl");
    let map = |old: &str| [format!("{old}={}", folder.path().display()).parse().unwrap()];
    std::fs::write(&path, "x\n".repeat(50)).unwrap();

    let mut profile = open(&stored);
    let missing = [SourceWarning::Missing("/build/src/k.cl".into())];
    assert_eq!(find_sources(&mut profile, &map("/build/sr")), missing);
    let unchecked = [SourceWarning::Unchecked(path.clone())];
    assert_eq!(find_sources(&mut profile, &map("/build/src/")), unchecked);
    std::fs::write(&path, "x\r\n".repeat(50)).unwrap();
    assert_eq!(find_sources(&mut profile, &[]), []);
    std::fs::write(&path, "y\n").unwrap();
    assert_eq!(find_sources(&mut profile, &[]), [SourceWarning::Changed(path.clone())]);
    assert!(
        find_sources(&mut open(&stored), &map("/build/src"))
            .contains(&SourceWarning::TooShort(path))
    );
}

#[test]
fn a_kernel_is_selected_by_any_of_its_names() {
    let symbol = "_ZN2ns6reduceIfLi256EEEvPT_";
    let mut both = open(&guarded_loop(symbol, 1));
    both.merge(open(&guarded_loop("prereduce", 1)));
    for name in [symbol, "ns::reduce<float, 256>", "ns::reduce", "reduce"] {
        let mut profile = both.clone();
        select(&mut profile, name).unwrap();
        assert_eq!(profile.kernels, both.kernels[..1]);
    }
    let error = select(&mut both, "duce").unwrap_err().to_string();
    assert!(error.ends_with("found: ns::reduce<float, 256>, prereduce"), "{error}");
}
