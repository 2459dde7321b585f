//! The formats that other programs read.

use bbprof_report::{callgrind, csv, html, json, lcov, trace};
use serde_json::{Value, json};

use crate::sketch::*;

fn records<'a>(text: &'a str, kind: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.strip_prefix(kind)).collect()
}

#[test]
fn coverage_includes_what_never_ran() {
    let mut stored = guarded_loop("k", 3);
    add_function(&mut stored, "unused", 20);
    let text = lcov(&open(&stored));
    assert_eq!(records(&text, "FNDA:"), ["100,k", "0,unused"]);
    assert_eq!(
        records(&text, "DA:"),
        ["2,100", "3,100", "4,160", "5,120", "7,100", "8,0", "9,100", "20,0"]
    );
    assert_eq!(
        records(&text, "BRDA:"),
        [
            "3,0,0,40",
            "3,0,1,60",
            "4,0,0,120",
            "4,0,1,40",
            "7,0,0,0",
            "7,0,1,100",
            "20,0,0,-",
            "20,0,1,-"
        ]
    );
    assert!(text.contains("BRF:8\nBRH:5\n") && text.contains("LF:8\nLH:6\n"));
}

#[test]
fn coverage_does_not_call_uncounted_code_dead() {
    let mut stored = guarded_loop("k", 3);
    add_function(&mut stored, "opaque", 20)["uncounted"] = json!("it holds an unknown jump");
    add_function(&mut stored, "passed_over", 30);
    let kernel = json!({"name": "passed_over", "function": 2, "parameters": []});
    listing(&mut stored)["kernels"].as_array_mut().unwrap().push(kernel);
    stored["skipped"] = json!([{"name": "passed_over", "launches": 1, "reason": "not chosen"}]);
    assert_eq!(lcov(&open(&stored)), lcov(&open(&guarded_loop("k", 3))));
}

#[test]
fn a_callee_is_shared_out_among_its_calls() {
    let mut stored = sketch("k", &[("add@1 add@2 add@2", &[(RETURN, 10)])]);
    add_function(&mut stored, "f", 20);
    for at in 0..3 {
        listing(&mut stored)["functions"][0]["blocks"][0]["instructions"][at]["callee"] = json!(1);
    }
    let callee = json!({"function": 1, "calls": 30, "blocks": [30, 6], "edges": [6, 24, 6]});
    stored["kernels"][0]["functions"].as_array_mut().unwrap().push(callee);
    let text = callgrind(&open(&stored));
    assert!(text.contains("summary: 66 0 0 0\n"), "{text}");
    assert!(text.contains("calls=10 0\n1 12 0 0 0\n") && text.contains("calls=20 0\n2 24 0 0 0\n"));
}

#[test]
fn overlapping_launches_get_tracks_of_their_own() {
    let mut stored = guarded_loop("k", 3);
    let mut first = launch("_Z1kv", 9, 5000, 2000);
    first["counts"] = stored["kernels"][0].clone();
    stored["timeline"] =
        json!([launch("late", 9, 7000, 500), first, launch("during", 9, 6000, 4000)]);
    let events: Value = serde_json::from_str(&trace(&open(&stored))).unwrap();
    let slices: Vec<_> =
        events["traceEvents"].as_array().unwrap().iter().filter(|e| e["ph"] == "X").collect();
    let seen: Value =
        slices.iter().map(|e| json!([e["name"], e["tid"], e["ts"], e["dur"]])).collect();
    assert_eq!(seen, json!([["k", 1, 0.0, 2.0], ["during", 2, 1.0, 4.0], ["late", 1, 2.0, 0.5]]));
    assert_eq!(slices[0]["args"]["flops"], 2 * 120);
}

#[test]
fn a_skipped_kernel_has_empty_cells_and_no_formula() {
    let text = csv(&open(&awkward()));
    let rows: Vec<std::collections::HashMap<String, String>> =
        ::csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 2);
    assert_eq!([&rows[0]["flops_f32"], &rows[0]["global_read"]], ["240", "480"]);
    assert_eq!([&rows[1]["status"], &rows[1]["instructions"]], ["skipped", ""]);
    assert!(rows[0]["kernel"].starts_with("'=cmd(),\"'</script>"));
    assert!(rows.iter().flat_map(|row| row.values()).all(|cell| !cell.starts_with('=')));
}

#[test]
fn users_text_stays_text() {
    let profile = open(&awkward());
    let options = Default::default();
    let gate = bbprof_report::Gate { fail_above: "1".parse().ok(), ..Default::default() };
    let outputs = [
        bbprof_report::full_text(&profile, &options),
        bbprof_report::annotate(&profile, &options),
        bbprof_report::annotate_ir(&profile, &options),
        bbprof_report::diff(&profile, &profile, &gate, &options).text,
        json(&profile),
        csv(&profile),
        lcov(&profile),
        callgrind(&profile),
        trace(&profile),
        html(&profile),
    ];
    for output in &outputs {
        assert!(output.contains("=cmd()"), "{output}");
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{output}");
    }
    assert_eq!(records(&lcov(&profile), "end_of_record").len(), 1);
    assert!(records(&lcov(&profile), "FN:").iter().all(|line| line.matches(',').count() == 1));
    assert!(records(&callgrind(&profile), "end_of_record").is_empty());
    assert_eq!(html(&profile).matches("</script").count(), 2);
    assert_eq!(reported(&awkward())["name"], AWKWARD);
}
