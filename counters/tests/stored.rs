//! Every release opens the files in `fixtures/format-1`, which must never be written again.

#![cfg(test)]

use bbprof_counters::*;
use serde_json::Value;

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../fixtures/format-1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Opens a file and stores it again.
fn reopen(name: &str, bytes: &[u8]) -> Result<Value, FileError> {
    let mut out = Vec::new();
    let written = match name {
        "profile.json" => Profile::from_json(bytes)?.write_json(&mut out),
        "measurement.json" => Measurement::from_json(bytes)?.write_json(&mut out),
        _ => Map::from_json(bytes)?.write_json(&mut out),
    };
    written.unwrap();
    Ok(serde_json::from_slice(&out).unwrap())
}

const DOCUMENTS: [&str; 4] = ["profile.json", "measurement.json", "spirv.map.json", "ptx.map.json"];

#[test]
fn nothing_is_lost() {
    for name in DOCUMENTS {
        let bytes = stored(name);
        assert!(
            reopen(name, &bytes).unwrap() == serde_json::from_slice::<Value>(&bytes).unwrap(),
            "{name}"
        );
    }
}

#[test]
fn a_newer_format_gets_a_message() {
    for name in DOCUMENTS {
        let newer = r#"{"format": 99, "bbprof": "KIND", "kernels": "elsewhere"}"#;
        let kind = name.rsplit('.').nth(1).unwrap();
        let newer = newer.replace("KIND", kind);
        let message = reopen(name, newer.as_bytes()).unwrap_err().to_string();
        assert!(message.contains("has format 99") && message.contains("upgrade"), "{message}");
    }
}

fn decode(ir: &str) -> KernelProfile {
    let map = Map::from_json(&stored(&format!("{ir}.map.json"))).unwrap();
    map.decode(&stored(&format!("{ir}.counters"))).unwrap().kernels.remove(0)
}

/// The trips of `examples/collatz.cl` in 64 work-items.
fn collatz_steps() -> u64 {
    let next = |&n: &u64| (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    (1..=64).map(|first| std::iter::successors(Some(first), next).count() as u64 - 1).sum()
}

fn hottest(kernel: &KernelProfile) -> Option<u64> {
    kernel.functions.iter().flat_map(|function| function.blocks.iter()).max().copied()
}

#[test]
fn counters_keep_their_meaning() {
    let spirv = decode("spirv");
    assert_eq!((spirv.launches, spirv.work_items, hottest(&spirv)), (1, 64, Some(collatz_steps())));
    // One warp makes the 11 trips of `fixtures/ptx/runs/guards.ptx`.
    let ptx = &decode("ptx").functions[0];
    assert_eq!(*ptx.blocks, [32, 32 * 11, 32]);
    assert_eq!(*ptx.guards, [8 * 11, 24 * 11, 32 * 11]);
}

#[test]
fn a_profile_keeps_its_meaning() {
    let profile = Profile::from_json(&stored("profile.json")).unwrap();
    let collatz = profile.kernels.iter().find(|kernel| kernel.name == "collatz").unwrap();
    assert_eq!((collatz.launches, hottest(collatz)), (2, Some(2 * collatz_steps())));
    assert!(profile.skipped.iter().any(|kernel| kernel.name == "idle"));
    assert_eq!(profile.regions[0].launches, 20);
}
