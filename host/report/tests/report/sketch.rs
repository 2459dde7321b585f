//! Builds small profiles.

use bbprof_counters::Profile;
use serde_json::{Value, json};

/// A block: its instructions as `opcode` or `opcode@line`, and its edges with their counts.
/// An edge to [`RETURN`] leaves the function.
pub(crate) type Block<'a> = (&'a str, &'a [(usize, u64)]);

pub(crate) const RETURN: usize = usize::MAX;

const OPCODES: [&str; 10] =
    ["add", "bra", "fma", "dadd", "sqrt", "mma", "ld", "st", "copy", "atom"];

fn operations() -> Value {
    let flops =
        |unit, precision, count| json!({"unit": unit, "precision": precision, "count": count});
    let access =
        |space, way, bytes: Option<u64>| json!({"space": space, "direction": way, "bytes": bytes});
    let global = |way| access("global", way, Some(4));
    json!([
        {"opcode": "add", "class": "integer"},
        {"opcode": "bra", "class": "control"},
        {"opcode": "fma", "class": "float", "flops": flops("arithmetic", "f32", 2)},
        {"opcode": "dadd", "class": "float", "flops": flops("arithmetic", "f64", 1)},
        {"opcode": "sqrt", "class": "math", "flops": flops("math", "f32", 1)},
        {"opcode": "mma", "class": "tensor", "flops": flops("tensor", "f16", 128)},
        {"opcode": "ld", "class": "memory", "accesses": [global("read")]},
        {"opcode": "st", "class": "memory", "accesses": [global("write")]},
        {"opcode": "copy", "class": "memory",
         "accesses": [access("global", "read", None), access("local", "write", None)]},
        {"opcode": "atom", "class": "atomic", "accesses": [global("read"), global("write")]},
    ])
}

/// A stored profile of one kernel in `k.cl`, whose location `n` is line `n`.
pub(crate) fn sketch(name: &str, blocks: &[Block]) -> Value {
    let instruction = |text: &str| {
        let (opcode, line) =
            text.split_once('@').map_or((text, None), |(o, l)| (o, l.parse().ok()));
        let line: Option<u32> = line;
        json!({"op": OPCODES.iter().position(|&known| known == opcode), "text": opcode, "at": line})
    };
    let listed = blocks.iter().enumerate().map(|(at, (code, _))| {
        let instructions: Vec<_> = code.split_whitespace().map(instruction).collect();
        json!({"label": format!("b{at}"), "instructions": instructions})
    });
    let ways = || {
        blocks.iter().enumerate().flat_map(|(at, (_, out))| out.iter().map(move |way| (at, way)))
    };
    let edges = ways().map(|(from, &(to, _))| {
        json!({"from": from, "to": if to == RETURN { json!("return") } else { json!(to) }})
    });
    let calls: u64 = ways().filter(|(_, way)| way.0 == RETURN).map(|(_, way)| way.1).sum();
    let visits = blocks.iter().map(|(_, out)| out.iter().map(|way| way.1).sum::<u64>());
    let locations = (0..50).map(|line| json!({"file": 0, "line": line, "column": 0}));
    json!({
        "bbprof": "profile", "format": 1, "skipped": [],
        "kernels": [{
            "name": name, "module": 0, "launches": 1, "work_items": calls,
            "functions": [{
                "function": 0, "calls": calls, "blocks": Value::from_iter(visits),
                "edges": Value::from_iter(ways().map(|(_, way)| way.1)),
            }],
        }],
        "modules": [{"placement": "tuned", "listing": {
            "ir": "ptx", "operations": operations(), "files": ["k.cl"],
            "locations": Value::from_iter(locations),
            "kernels": [{"name": name, "function": 0, "parameters": []}],
            "functions": [
                {"name": name, "blocks": Value::from_iter(listed), "edges": Value::from_iter(edges)},
            ],
        }}],
    })
}

pub(crate) fn open(stored: &Value) -> Profile {
    Profile::from_json(stored.to_string().as_bytes()).unwrap()
}

pub(crate) fn listing(stored: &mut Value) -> &mut Value {
    &mut stored["modules"][0]["listing"]
}

pub(crate) fn counts(stored: &mut Value) -> &mut Value {
    &mut stored["kernels"][0]["functions"][0]
}

/// The first kernel of the JSON report.
pub(crate) fn reported(stored: &Value) -> Value {
    serde_json::from_str::<Value>(&bbprof_report::json(&open(stored))).unwrap()["kernels"][0].take()
}

/// 100 work-items, of which 40 enter a loop that tests at the top and has `trips` trips.
pub(crate) fn guarded_loop(name: &str, trips: u64) -> Value {
    let turns = 40 * trips;
    sketch(
        name,
        &[
            ("add@2 bra@3", &[(1, 40), (4, 60)]),
            ("add@4 bra@4", &[(2, 40)]),
            ("bra@4", &[(3, turns), (4, 40)]),
            ("ld@5 fma@5 add@4 bra@4", &[(2, turns)]),
            ("bra@7", &[(5, 0), (6, 100)]),
            ("st@8", &[(6, 0)]),
            ("bra@9", &[(RETURN, 100)]),
        ],
    )
}

/// Text that means something to HTML, to spreadsheets and to terminals.
pub(crate) const AWKWARD: &str = "=cmd(),\"'</script><b>\u{1b}[31m\u{9b}\u{202e}\nend_of_record";

/// A profile in which all text that a user controls is [`AWKWARD`].
pub(crate) fn awkward() -> Value {
    let mut stored = guarded_loop(AWKWARD, 3);
    listing(&mut stored)["files"][0] = json!(AWKWARD);
    let block = &mut listing(&mut stored)["functions"][0]["blocks"][0];
    block["label"] = json!(AWKWARD);
    block["instructions"][0]["text"] = json!(AWKWARD);
    stored["modules"][0]["sources"] = json!({"0": AWKWARD.repeat(10)});
    stored["skipped"] = json!([{"name": AWKWARD, "launches": 1, "reason": AWKWARD}]);
    stored["timeline"] = json!([launch(AWKWARD, 0, 0, 1)]);
    stored["partial"] = json!(AWKWARD);
    for list in ["command", "devices", "notes"] {
        stored[list] = json!([AWKWARD]);
    }
    stored
}

pub(crate) fn launch(kernel: &str, queue: u64, start_ns: u64, duration_ns: u64) -> Value {
    json!({
        "kernel": kernel, "process": 7, "queue": queue, "start_ns": start_ns,
        "duration_ns": duration_ns, "global": [100, 1, 1],
    })
}

/// Adds a function that never ran, with a branch on `line`, and returns it.
pub(crate) fn add_function<'a>(stored: &'a mut Value, name: &str, line: u32) -> &'a mut Value {
    let mut other =
        sketch(name, &[(&format!("bra@{line}"), &[(1, 0), (RETURN, 0)]), ("add", &[(RETURN, 0)])]);
    let functions = listing(stored)["functions"].as_array_mut().unwrap();
    functions.push(listing(&mut other)["functions"][0].take());
    functions.last_mut().unwrap()
}
