//! Counts by range and by stack are those of arithmetic, and add up to the totals.

use std::collections::BTreeMap;

use bbprof_tests::test_driver;
use bbprof_tests::tools::{self, installed, nvcc, repository};
use serde_json::{Value, json};

use super::{Apps, ITEMS};

/// The launches of the attributions, and how often `opcode` ran in them, by their `key`.
fn tally(
    apps: &Apps,
    opcode: &str,
    key: fn(&bbprof_counters::Attribution) -> String,
) -> BTreeMap<String, [u64; 2]> {
    let (profile, mut all) = (apps.profile(), BTreeMap::<_, [u64; 2]>::new());
    for one in &profile.attributions {
        let sums = all.entry(key(one)).or_default();
        sums[0] += one.launches;
        if let Some(counts) = &one.counts {
            let mut alone = profile.clone();
            alone.kernels = vec![counts.clone()];
            let report: Value = serde_json::from_str(&bbprof_report::json(&alone)).unwrap();
            sums[1] += report["kernels"][0]["opcodes"][opcode].as_u64().unwrap();
        }
    }
    all
}

fn range(one: &bbprof_counters::Attribution) -> String {
    one.range.join("/")
}

fn own_lines(one: &bbprof_counters::Attribution) -> String {
    let own = one.stack.iter().filter(|frame| !frame.is_library);
    Vec::from_iter(own.map(|frame| format!("{}:{}", frame.function, frame.line))).join(" ")
}

fn expected<const N: usize>(rows: [(&str, [u64; 2]); N]) -> BTreeMap<String, [u64; 2]> {
    rows.map(|(key, sums)| (key.into(), sums)).into()
}

fn assert_rows_add_up(report: &Value) {
    for list in ["ranges", "stacks"] {
        for field in ["launches", "instructions"] {
            let sum = |rows: &Value| {
                rows.as_array().unwrap().iter().filter_map(|row| row[field].as_u64()).sum::<u64>()
            };
            assert_eq!(
                sum(&report[list]),
                sum(&report["kernels"]) + sum(&report["skipped"]),
                "{list} {field}"
            );
        }
    }
}

fn python(apps: &Apps, script: &str) -> String {
    let mut command = apps.equip(apps.shell(script));
    command.env("PYTHONPATH", repository("host/python")).env("PYTHONDONTWRITEBYTECODE", "1");
    tools::output(&mut command).unwrap()
}

#[test]
fn python_threads_on_pocl() {
    let apps = Apps::new();
    apps.link("python", "bin/python", "python");
    python(&apps, "./python steps.py && bbprof run --stacks -- ./python steps.py");
    let walks = |launches, trips| [launches, launches * (ITEMS * trips + ITEMS / 4 * 6)];
    let [first, forward, backward] = [walks(1, 3), walks(6, 10), walks(12, 20)];
    let opcode = "OpAtomicIIncrement";
    assert_eq!(
        tally(&apps, opcode, range),
        expected([("", first), ("step/forward", forward), ("step", backward)])
    );
    assert_eq!(
        tally(&apps, opcode, own_lines),
        expected([
            ("<module>:35 launch:16", first),
            ("train:30 step:22 launch:16", forward),
            ("train:30 step:24 launch:16", backward),
        ])
    );
    assert_rows_add_up(&apps.report());

    let text = apps.run("bbprof report");
    assert!(text.contains("step / forward") && text.contains("launch (steps.py:16)"), "{text}");
    let folded = apps.run("bbprof report --format folded");
    let weights =
        folded.lines().map(|line| line.rsplit_once(";walk ").unwrap().1.parse::<u64>().unwrap());
    assert_eq!(Some(weights.sum()), apps.profile().kernels[0].time_ns, "{folded}");
    let trace: Value = serde_json::from_str(&apps.run("bbprof report --format trace")).unwrap();
    let slices =
        trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == "range");
    assert_eq!(slices.count(), 2 * 3 * 2);

    apps.run("bbprof merge bbprof.json bbprof.json -o twice.json");
    apps.write(
        "tables.py",
        "import bbprof, json
p = bbprof.load('twice.json')
assert p._repr_html_().startswith('<iframe') and p.lines[0]['file'].endswith('walk.cl')
try: bbprof.load('walk.cl')
except bbprof.ProfileError: print(json.dumps([
    {row['range']: row['launches'] for row in p.ranges},
    sorted((row['line'], row['launches']) for row in p.stacks),
    [row['launches'] for row in p.kernels]]))",
    );
    let tables: Value = serde_json::from_str(&python(&apps, "./python tables.py")).unwrap();
    assert_eq!(
        tables,
        json!([{"": 2, "step": 24, "step/forward": 12}, [[16, 2], [16, 12], [16, 24]], [38]])
    );
}

#[test]
fn c_threads_with_nvtx_on_the_test_driver() {
    let apps = Apps::new();
    nvcc("cuda/unchanged/kernels.cu", "-ptx -arch=sm_80", &apps.path("k.ptx")).unwrap();
    let mut cc = apps.command("cc -g -pthread -o ranges");
    for folder in ["cuda", "nvtx"]
        .map(|set| installed(set, "nvidia/cu13/include").unwrap())
        .into_iter()
        .chain([repository("host/python/bbprof/include")])
    {
        cc.arg("-I").arg(folder);
    }
    tools::output(
        cc.args([repository("fixtures/cuda/apps/ranges.c"), test_driver::library().unwrap()]),
    )
    .unwrap();
    let run = |first: &str| {
        tools::output(
            test_driver::use_in(&mut apps.command(&format!("{first} ./ranges k.ptx"))).unwrap(),
        )
        .unwrap()
    };
    let spins = |launches, n| [launches, launches * 32 * n];
    run("env");
    run("bbprof run --");
    let [wide, inner, replay] = [spins(6, 10), spins(6, 100), spins(2, 1000)];
    assert_eq!(
        tally(&apps, "brev.b32", range),
        expected([("step/wide é", wide), ("step/inner", inner), ("replay", replay)])
    );
    let outside = apps.report()["ranges"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["path"] == json!([]))
        .cloned();
    assert_eq!(outside.unwrap()["launches"], 1);

    run("bbprof run --stacks --");
    assert_eq!(
        tally(&apps, "brev.b32", own_lines),
        expected([
            ("train:28 launch:16", wide),
            ("train:31 launch:16", inner),
            ("main:54", replay),
            ("main:57 launch:16", spins(1, 1)),
        ])
    );
    assert_rows_add_up(&apps.report());

    run("bbprof run --stacks --time-only --");
    assert_eq!(
        tally(&apps, "", range),
        expected([
            ("", [1, 0]),
            ("step/wide é", [6, 0]),
            ("step/inner", [6, 0]),
            ("replay", [2, 0])
        ])
    );
    assert_rows_add_up(&apps.report());
}
