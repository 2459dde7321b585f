//! The files that the programs write: their size, their schemas, and those of other releases.

use std::process::Command;

use bbprof_tests::tools::{self, installed, repository};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// The recipe of docs/formats.md, as it is printed there.
fn unpacking_recipe() -> String {
    let manual = std::fs::read_to_string(repository("docs/formats.md")).unwrap();
    manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap().into()
}

fn document(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

/// What an independent validator has against the file `name`.
fn objections(sandbox: &Sandbox, schema: &str, name: &str) -> String {
    const VALIDATE: &str = "import json, sys, jsonschema_rs
schema, document = (json.load(open(path)) for path in sys.argv[1:])
for error in jsonschema_rs.validator_for(schema).iter_errors(document): print(error.message)";
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", installed("jsonschema", "").unwrap()).args(["-c", VALIDATE]);
    python.arg(repository(&format!("docs/schemas/{schema}.schema.json"))).arg(sandbox.path(name));
    tools::output(&mut python).unwrap()
}

fn with_format_1() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in repository("fixtures/format-1").read_dir().unwrap().map(Result::unwrap) {
        sandbox.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    sandbox
}

#[test]
fn one_kernel_of_two_hundred_takes_a_tenth_and_coverage_has_them_all() {
    let kernel = |k| {
        format!(
            "kernel void k{k}(global uint *o) {{ int i = get_global_id(0); uint v = o[i];\n\
             for (int j = 0; j < (i & 3); j++) if (v & 1) v = v * {} + 1; else o[i + 1] = v >> 1;\n\
             o[i] = v; }}\n",
            2 * k + 3
        )
    };
    let source: String = (0..200).map(kernel).collect();
    let sandbox = Sandbox::with_kernel(&source, &["-gline-tables-only"]);
    for k in [0, 9] {
        sandbox
            .run(&format!("bbprof launch m.spv --kernel k{k} --global 8 --arg u32[9] -o {k}.json"));
    }
    sandbox.run("bbprof merge 0.json --unpacked -o plain.json");
    let [packed, plain] = ["0.json", "plain.json"].map(|name| sandbox.read(name).len());
    assert!(packed * 10 <= plain, "{packed} bytes against {plain}");
    assert_eq!(objections(&sandbox, "profile", "0.json"), "");

    let coverage = sandbox.run("bbprof report 0.json --format lcov");
    assert_eq!(coverage, sandbox.run("bbprof report plain.json --format lcov"));
    assert!(coverage.contains("FNF:200\nFNH:1\n") && coverage.contains("LF:600\nLH:3\n"));
    assert!(sandbox.run("bbprof diff plain.json 0.json --fail-above 0%").contains("Passed"));
    sandbox.run("bbprof merge 0.json 9.json -o bbprof.json");
    assert_eq!(sandbox.profile().modules.len(), 1);
    assert!(sandbox.run("bbprof report --format lcov").contains("FNF:200\nFNH:2\n"));

    let script = unpacking_recipe()
        + "print(json.dumps(whole_listing(json.load(open('0.json'))['modules'][0])))";
    let listing = tools::output(sandbox.command("python3 -c").arg(script)).unwrap();
    let expected = &document(&sandbox, "plain.json")["modules"][0]["listing"];
    assert!(serde_json::from_str::<Value>(&listing).unwrap() == *expected);
}

#[test]
fn real_files_fit_their_schemas() {
    let sandbox = with_format_1();
    sandbox.write("m.spv", std::fs::read(repository("examples/collatz.spv")).unwrap());
    sandbox.write("m.ptx", std::fs::read(repository("fixtures/ptx/runs/indirect.ptx")).unwrap());
    sandbox.run("spv-instrument m.spv -o s");
    sandbox.run("ptx-instrument m.ptx -o p --delivery argument --detail warps");
    sandbox.run("bbprof launch m.spv --global 64 --arg u32[64]");
    sandbox.run("bbprof merge profile.json bbprof.json -o sum.json");
    sandbox.run("bbprof report sum.json --format json -o report.json");
    for (schema, name, field) in [
        ("map", "spirv.map.json", "/layout/functions/0/sites/0"),
        ("map", "ptx.map.json", "/listing/functions/0/edges/0/to"),
        ("map", "s.map.json", "/listing/kernels/0/parameters/0/kind"),
        ("map", "p.map.json", "/delivery/by"),
        ("measurement", "measurement.json", "/runs/0/side"),
        ("profile", "profile.json", "/modules/0/listing/operations/0/class"),
        ("profile", "sum.json", "/format"),
        ("report", "report.json", "/kernels/0/functions/0/instructions"),
    ] {
        assert_eq!(objections(&sandbox, schema, name), "", "{name}");
        let mut wrong = document(&sandbox, name);
        *wrong.pointer_mut(field).unwrap() = json!("wrong");
        sandbox.write("wrong.json", wrong.to_string());
        assert_ne!(objections(&sandbox, schema, "wrong.json"), "", "{field}");
    }
}

#[test]
fn a_newer_profile_is_reported_with_a_note_and_not_merged() {
    let sandbox = with_format_1();
    let mut newer = document(&sandbox, "profile.json");
    newer["ranges"] = json!([{"path": ["step"], "launches": 3}]);
    newer["skipped"][0]["code"] = json!("ray-tracing");
    sandbox.write("bbprof.json", newer.to_string());
    let report = sandbox.report();
    assert!(report["notes"][0].as_str().unwrap().ends_with("leaves out ranges"));
    assert!(report["skipped"].as_array().unwrap().iter().any(|one| one["code"] == "ray-tracing"));
    assert!(sandbox.run("bbprof report").contains("from a newer release"));
    sandbox.refuses("bbprof merge profile.json bbprof.json -o sum.json", &["ranges", "upgrade"]);
}
