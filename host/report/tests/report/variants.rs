//! Kernels of one symbol go by what differs in their configurations.

use bbprof_counters::{BlockId, Profile};
use bbprof_report::{json, pair, select};
use serde_json::{Value, json};

use crate::sketch::*;

/// Their loops have three, two and one trips.
fn variants() -> Profile {
    let mut all = Profile::default();
    for (trips, block, warps) in [(3, 64, 4), (2, 128, 4), (1, 128, 8)] {
        let mut stored = guarded_loop("rms", trips);
        stored["kernels"][0]["configuration"] =
            json!([format!("B={block}"), "EPS=1", format!("num_warps={warps}")]);
        all.merge(open(&stored));
    }
    all
}

fn names(profile: &Profile) -> Vec<Value> {
    let report: Value = serde_json::from_str(&json(profile)).unwrap();
    Vec::from_iter(report["kernels"].as_array().unwrap().iter().map(|one| one["name"].clone()))
}

#[test]
fn names_have_only_what_tells_them_apart() {
    assert_eq!(
        names(&variants()),
        ["rms[B=64,num_warps=4]", "rms[B=128,num_warps=4]", "rms[B=128,num_warps=8]"]
    );
}

#[test]
fn a_name_selects_one_and_the_symbol_all() {
    let selected = |name| {
        let mut profile = variants();
        select(&mut profile, name).unwrap();
        Vec::from_iter(profile.kernels.iter().map(|one| one.functions[0].blocks[BlockId(3)] / 40))
    };
    assert_eq!(selected("rms[B=128,num_warps=8]"), [1]);
    assert_eq!(selected("rm").len(), 3);
}

#[test]
fn two_of_them_pair() {
    let (mut old, mut new) = (variants(), variants());
    let renaming = "rms[B=64,num_warps=4]=rms[B=128,num_warps=8]".parse().unwrap();
    pair(&mut old, &mut new, &[renaming]).unwrap();
    let trips = |profile: &Profile| {
        Vec::from_iter(profile.kernels.iter().map(|one| one.functions[0].blocks[BlockId(3)] / 40))
    };
    assert_eq!((trips(&old), trips(&new)), (vec![3], vec![1]));
}
