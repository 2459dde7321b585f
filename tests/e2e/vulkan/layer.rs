//! `bbprof run` on the applications of `fixtures/vulkan`.

use bbprof_tests::browser::drive;
use bbprof_tests::vulkan::{DRAWS, RandomShaders, by_name, check_draw};
use serde_json::{Value, json};

use super::Apps;

const STEPS: &str = "./compute steps.comp.spv +1024 x=4";

/// Checks for `launches` of 128 invocations of `steps.comp`, in which every fourth adds `trips` times.
fn assert_steps(kernel: &Value, launches: u64, trips: u64) {
    let found = [&kernel["launches"], &kernel["work_items"], &kernel["bytes"]["global"]["written"]];
    assert_eq!(found, [launches, launches * 128, launches * 32 * trips * 4], "{}", kernel["name"]);
}

#[test]
fn random_shaders_give_their_simulated_counts() {
    let seeds = std::env::var("BBPROF_SEEDS").map_or(28, |own| own.parse().unwrap());
    let (apps, shaders) = (Apps::new(), RandomShaders::new(0..seeds));
    shaders.build(&apps.path("")).unwrap();
    let opcodes =
        shaders.check(|| Ok(apps.command("bbprof")), &["sh", "below", "./compute"]).unwrap();
    for opcode in ["OpSwitch", "OpFunctionCall", "OpControlBarrier", "OpAtomicOr", "OpAtomicUMax"] {
        assert!(opcodes.values().any(|own| own[opcode].as_u64() > Some(0)), "none ran {opcode}");
    }
}

#[test]
fn draws_have_the_invocations_of_arithmetic() {
    let apps = Apps::new();
    for draw in DRAWS {
        let line = format!("./draw {}", draw.0);
        check_draw(draw, &apps.is_unchanged(&["--placement every-block"], &line)).unwrap();
        let report = apps.report_of(&line);
        check_draw(draw, &report).unwrap();
        // Only a whole pipeline shows that early tests are safe.
        let is_late = ["coverage", "holes", "terminate", "demote", "way="]
            .iter()
            .any(|word| line.contains(word));
        assert_eq!(
            report["kernels"].to_string().contains("turn off early depth"),
            is_late,
            "{line}"
        );
    }
}

#[test]
fn every_way_to_dispatch_is_counted() {
    let apps = Apps::new();
    for (words, launches) in [
        ("way=inline", 1),
        ("way=object", 1),
        ("secondary rounds=3", 3),
        ("simultaneous", 1),
        ("indirect", 1),
        ("base", 1),
        ("devices=2", 2),
        ("cache", 1),
        ("abrupt", 1),
    ] {
        let report = apps.report_of(&format!("{STEPS} {words}"));
        assert_steps(by_name(&report)["steps.comp"], launches, 2);
        assert_eq!((&report["skipped"], &report["partial"]), (&json!([]), &Value::Null), "{words}");
    }
    // The first dispatch compiles.
    let report = apps.report_of(&format!("{STEPS} rounds=3"));
    assert!(report["times"][0]["sizes"][0]["median_ns"].as_u64() > Some(0));
    assert!(report["times"].to_string().contains("compiles a shader during its first dispatch"));
    assert!(
        apps.report_of(&format!("{STEPS} simultaneous"))["times"]
            .to_string()
            .contains("no timestamps")
    );
    assert_eq!(report["kernels"][0]["functions"][0]["loops"][0]["mean_trips"], 2.0);
}

#[test]
fn a_shader_binary_is_listed_as_skipped() {
    let report = Apps::new().report_of(&format!("{STEPS} way=binary"));
    assert_eq!(
        (&report["skipped"][0]["code"], &report["skipped"][0]["launches"]),
        (&json!("unknown-binary"), &json!(1))
    );
}

#[test]
fn shaders_are_named_by_label_file_or_hash() {
    let apps = Apps::new();
    assert_steps(by_name(&apps.report_of(&format!("{STEPS} name=blur")))["blur"], 1, 2);
    let report = apps.report_of("./compute debug.comp.spv +1024 x=4");
    let lines = by_name(&report)["steps.comp"]["lines"].as_array().unwrap();
    assert_eq!(lines.iter().find(|own| own["line"] == 10).unwrap()["count"], 32 * 2);
    // This one asks for Vulkan 1.0, and has no names.
    let [first, second] = ["", "constant=2"]
        .map(|more| apps.report_of(&format!("./compute old.comp.spv +1024 x=4 old {more}")));
    let name = first["kernels"][0]["symbol"].as_str().unwrap();
    assert!(name.starts_with("compute-") && second["kernels"][0]["symbol"] == name, "{name}");
    assert_steps(&first["kernels"][0], 1, 2);
}

#[test]
fn each_specialisation_is_a_kernel() {
    let apps = Apps::new();
    let report = apps.report_of(&format!(
        "{STEPS} constant=5 then steps.comp.spv +1024 x=4 constant=3 unused=4"
    ));
    assert_eq!(report["kernels"].as_array().unwrap().len(), 2);
    for (kernel, trips) in report["kernels"].as_array().unwrap().iter().zip([5, 3]) {
        assert_steps(kernel, 1, trips);
        assert!(
            kernel["name"].as_str().unwrap().contains(&format!("TRIPS={trips}")),
            "{}",
            kernel["name"]
        );
    }
}

#[test]
fn debug_labels_are_ranges() {
    let apps = Apps::new();
    let report = apps.report_of(&format!("{STEPS} labels secondary rounds=2"));
    let each = report["kernels"][0]["instructions"].as_u64().unwrap() / 8;
    let rows = report["ranges"].as_array().unwrap().iter();
    let mut rows =
        Vec::from_iter(rows.map(|own| json!([own["path"], own["launches"], own["instructions"]])));
    rows.sort_by_key(|own| own[0].as_array().unwrap().len());
    assert_eq!(
        rows,
        [
            json!([[], 2, 2 * each]),
            json!([["step"], 2, 2 * each]),
            json!([["step", "inner"], 4, 4 * each])
        ]
    );
    assert_steps(
        &apps.is_unchanged(&["--capture inner"], &format!("{STEPS} labels"))["kernels"][0],
        2,
        2,
    );
}

#[test]
fn the_options_of_run_hold() {
    let apps = Apps::new();
    for (option, code) in [("--time-only", "time-only"), ("--exclude steps", "excluded")] {
        let report = apps.is_unchanged(&[option], &format!("{STEPS} rounds=2"));
        assert!(
            report["kernels"] == json!([]) && report["skipped"][0]["code"] == code,
            "{}",
            report["skipped"]
        );
        assert!(report["times"][0]["sizes"][0]["median_ns"].as_u64() > Some(0));
    }
    let report =
        apps.is_unchanged(&["--skip-launches 1 --max-launches 2"], &format!("{STEPS} rounds=5"));
    assert_steps(&report["kernels"][0], 2, 2);
    assert!(
        apps.is_unchanged(&["--verify"], STEPS)
            .to_string()
            .contains("Not verified: steps.comp. --verify works on OpenCL")
    );
}

#[test]
fn a_transpose_has_the_sectors_and_wavefronts_of_arithmetic() {
    let report = Apps::new().is_unchanged(
        &["--detail memory"; 2],
        "./compute transpose.comp.spv +16384 +16384 x=2 y=16",
    );
    // Each of 128 warps loads a row and stores a column, both to global memory and to one bank.
    let expected = json!({
        "global": {"requests": 256, "sectors": 128 * (4 + 32), "ideal_sectors": 256 * 4, "footprint_bytes": 32768},
        "local": {"requests": 256, "wavefronts": 256 * 32, "ideal_wavefronts": 256},
    });
    for (space, figures) in expected.as_object().unwrap() {
        for (name, figure) in figures.as_object().unwrap() {
            assert_eq!(&report["kernels"][0]["memory"][space][name], figure, "{space} {name}");
        }
    }
    let findings = report["kernels"][0]["findings"].to_string();
    assert!(findings.contains("uncoalesced") && findings.contains("bank-conflict"), "{findings}");
}

#[test]
fn every_report_and_diff_take_shaders() {
    let apps = Apps::new();
    apps.run(&format!("bbprof run -o old.json -- {STEPS} constant=0"));
    apps.run(&format!("bbprof run --time-pass -o new.json -- {STEPS} constant=3 labels rounds=2"));
    for format in ["text", "json", "csv", "html", "lcov", "callgrind", "trace", "folded"] {
        assert!(
            apps.run(&format!("bbprof report new.json --format {format} -o -"))
                .contains("steps.comp"),
            "{format}"
        );
    }
    drive(apps.run("bbprof report new.json --format html -o -"), &["measured.shader"]).unwrap();
    let lcov = apps.run("bbprof report old.json --format lcov -o -");
    assert!(lcov.contains("DA:7,128\n") && lcov.contains("DA:10,0\n"), "{lcov}");
    // The source comes from the module.
    assert!(apps.run("bbprof annotate new.json").contains("values[own] += trip + 1;"));
    assert!(apps.run("bbprof diff old.json new.json").contains("steps.comp"));
    assert!(apps.run("bbprof devices").contains("llvmpipe"));
}
