//! Random flow graphs, irreducible ones too, with counts that need not add up.

use base64::prelude::*;
use bbprof_report::*;
use miniz_oxide::inflate::decompress_to_vec_zlib;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;
use serde_json::{Value, json};

use crate::sketch::*;

fn random_profile(seed: u64) -> Value {
    let mut random = Pcg32::seed_from_u64(seed);
    let size = random.random_range(1..12);
    let parts: Vec<(String, Vec<(usize, u64)>)> = (0..size)
        .map(|_| {
            let code = ["", "bra", "ld@0 fma@1", "copy@2 atom@49", "mma@3 dadd@3 bra@4"];
            let ways = (0..=size).filter(|_| random.random_ratio(1, 4));
            let ways = ways.map(|to| (if to == size { RETURN } else { to }, 0)).collect();
            (code.choose(&mut random).unwrap().to_string(), ways)
        })
        .collect();
    let blocks: Vec<Block> = parts.iter().map(|(code, ways)| (&code[..], &ways[..])).collect();
    let mut stored = sketch("k", &blocks);
    counts(&mut stored)["warps"] = json!(vec![0; size * (seed as usize % 2)]);
    for table in ["blocks", "edges", "warps"] {
        for count in counts(&mut stored)[table].as_array_mut().unwrap() {
            *count = json!([0, 1, 77, u64::MAX].choose(&mut random));
        }
    }
    let listed = listing(&mut stored);
    listed["locations"][49]["line"] = json!(u32::MAX);
    listed["operations"][6]["accesses"][0]["bytes"] = json!(u64::MAX);
    stored["modules"][0]["sources"] = json!({"0": "a\n\tb\nc\n"});
    stored
}

#[test]
fn any_profile_that_opens_can_be_reported_and_equals_itself() {
    let options = TextOptions::default();
    let gate = Gate { fail_above: "0".parse().ok(), ..Gate::default() };
    for seed in 0..200 {
        let (profile, other) = (open(&random_profile(seed)), open(&random_profile(seed + 1)));
        for render in [full_text, annotate, annotate_ir] {
            let shown = render(&profile, &options);
            assert!(!shown.contains("NaN") && !shown.contains("inf"), "{seed}:\n{shown}");
        }
        assert!([json, csv, callgrind].iter().all(|render| render(&profile).contains('k')));
        assert!(lcov(&profile).is_empty() || lcov(&profile).ends_with("end_of_record\n"));
        assert!(diff(&profile, &profile, &gate, &options).passed);
        let passes = |old, new| diff(old, new, &gate, &options).passed;
        assert!(passes(&profile, &other) || passes(&other, &profile));
    }
}

#[test]
fn in_the_flow_graph_only_edges_within_a_loop_go_up() {
    for seed in 0..200 {
        let page = html(&open(&random_profile(seed)));
        let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
        let model: Value = serde_json::from_str(data).unwrap();
        let number = |value: &Value| value.as_u64().unwrap() as usize;
        let load = |part: &Value| {
            let packed =
                BASE64_STANDARD.decode(model["batches"][number(&part[0])].as_str().unwrap());
            let batch = decompress_to_vec_zlib(&packed.unwrap()).unwrap();
            serde_json::from_slice::<Value>(&batch).unwrap()[number(&part[1])].take()
        };
        let body = load(&model["kernels"][0]["counts"]["detail"])["bodies"][0].take();
        let code = load(&body["code"]);
        let list = |value: &Value| value.as_array().unwrap().clone();
        let row = |block: &Value| number(&code["blocks"][number(block)]["row"]);
        let rows: Vec<_> = list(&code["order"]).iter().map(row).collect();
        assert_eq!(rows, Vec::from_iter(0..list(&code["blocks"]).len()));

        let spans: Vec<_> = (list(&body["loops"]).iter().zip(list(&code["loop_ends"])))
            .map(|(found, end)| row(&found["header"])..=number(&end))
            .collect();
        // Blocks that nothing reaches come last, in any order.
        let mut reached = 0;
        let mut edges = list(&code["edges"]);
        edges.retain(|edge| !edge["to"].is_null());
        edges.sort_by_key(|edge| row(&edge["from"]));
        for (from, to) in edges.iter().map(|edge| (row(&edge["from"]), row(&edge["to"]))) {
            if from <= reached {
                reached = reached.max(to);
                let closes = spans.iter().any(|span| *span.start() == to && span.contains(&from));
                assert_eq!(to <= from, closes, "seed {seed}: row {from} to row {to}");
            }
        }
    }
}
