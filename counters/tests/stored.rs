//! Every release opens the files in `fixtures/format-1`, which must never be written again.

#![cfg(test)]

use std::collections::BTreeMap;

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
    written.map_err(|error| error.downcast::<FileError>().unwrap())?;
    Ok(serde_json::from_slice(&out).unwrap())
}

const DOCUMENTS: [&str; 4] = ["profile.json", "measurement.json", "spirv.map.json", "ptx.map.json"];

#[test]
fn nothing_is_lost() {
    for name in DOCUMENTS {
        let bytes = stored(name);
        let mut expected: Value = serde_json::from_slice(&bytes).unwrap();
        if name == "profile.json" {
            expected["format"] = 2.into();
        }
        assert!(reopen(name, &bytes).unwrap() == expected, "{name}");
    }
}

/// The file `name`, with `field` of the object at `pointer` set to `value`.
fn changed(name: &str, pointer: &str, field: &str, value: &str) -> Vec<u8> {
    let mut document: Value = serde_json::from_slice(&stored(name)).unwrap();
    document.pointer_mut(pointer).unwrap()[field] = value.into();
    document.to_string().into_bytes()
}

/// A pointer to one object of each shape in `value`. Those whose keys are ids are left out.
fn objects(value: &Value, pointer: String, found: &mut BTreeMap<String, String>) {
    for (at, item) in value.as_array().into_iter().flatten().enumerate() {
        objects(item, format!("{pointer}/{at}"), found);
    }
    let Some(fields) = value.as_object() else { return };
    if !["/sources", "/checksums"].iter().any(|map| pointer.ends_with(map)) {
        let keys = Vec::from_iter(fields.keys());
        let shape = format!("{}{keys:?}", pointer.replace(|c: char| c.is_ascii_digit(), ""));
        found.entry(shape).or_insert(pointer.clone());
    }
    fields.iter().for_each(|(key, field)| objects(field, format!("{pointer}/{key}"), found));
}

#[test]
fn an_unknown_field_is_never_lost_in_silence() {
    for name in DOCUMENTS {
        let mut found = BTreeMap::new();
        objects(&serde_json::from_slice(&stored(name)).unwrap(), String::new(), &mut found);
        // A site is a value, though one that has a block is written as an object.
        for pointer in found.values().filter(|pointer| !pointer.contains("/sites/")) {
            let outcome = reopen(name, &changed(name, pointer, "novel", "x"));
            let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
            assert!(message.contains("novel") && message.contains("newer"), "{name}{pointer}");
        }
    }
}

#[test]
fn a_profile_with_unknown_fields_opens_with_its_figures() {
    let plain = Profile::from_json(&stored("profile.json")).unwrap();
    let newer = Profile::from_json(&changed("profile.json", "/kernels/0", "memory", "x")).unwrap();
    assert_eq!(newer.kernels, plain.kernels);
    let mut sum = plain;
    assert!(sum.unknown_fields().is_empty());
    sum.merge(newer);
    assert_eq!(sum.unknown_fields(), ["kernels[].memory"]);
}

#[test]
fn an_unknown_value_is_from_a_newer_release() {
    for (name, pointer, field) in [
        ("profile.json", "/modules/0", "placement"),
        ("profile.json", "/modules/0/listing", "ir"),
        ("profile.json", "/modules/0/listing/operations/0", "class"),
        ("profile.json", "/modules/0/listing/functions/0/edges/0", "to"),
        ("profile.json", "/regions/0", "standard"),
        ("spirv.map.json", "/listing/kernels/0/parameters/0", "kind"),
        ("spirv.map.json", "/listing/kernels/0/parameters/0", "space"),
        ("ptx.map.json", "/delivery", "by"),
        ("measurement.json", "/runs/0", "side"),
    ] {
        let error = reopen(name, &changed(name, pointer, field, "novel")).unwrap_err();
        assert!(
            matches!(&error, FileError::UnknownValue { what, .. } if what == "novel"),
            "{error}"
        );
    }
    let wrong_type = changed("profile.json", "/kernels/0", "launches", "many");
    assert!(matches!(Profile::from_json(&wrong_type), Err(FileError::Damaged { .. })));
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
