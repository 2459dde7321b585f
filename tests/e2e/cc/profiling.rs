//! Its programs under `bbprof run` and `bbprof advise`.

use bbprof_counters::{Measurement, Side};

use super::{DOUBLED, DOUBLING};
use crate::sandbox::Sandbox;

#[test]
fn counts_stand_beside_the_lines_of_the_c() {
    let sandbox = Sandbox::new();
    sandbox.write("p.c", DOUBLING);
    assert_eq!(sandbox.script("bbprof cc -O2 p.c; bbprof run -- ./a.out"), DOUBLED);
    let report = sandbox.report();
    let (region, lines) =
        (&report["regions"][0], report["kernels"][0]["lines"].as_array().unwrap());
    assert!(region["name"] == "main (p.c:5)" && region["launches"] == 1, "{region}");
    assert!(lines.iter().all(|own| own["file"].as_str().unwrap().ends_with("/p.c")));
    let line = lines.iter().find(|own| own["line"] == 8).unwrap();
    assert_eq!(line["count"], 25, "{line}");
    assert!(!sandbox.run("bbprof report").contains("inlined at"));
    assert!(sandbox.run("bbprof annotate bbprof.json").contains("sum += a[i] *= 2;"));
}

#[test]
fn a_region_has_the_work_of_all_its_kernels() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p.c",
        "float a[64], b[64];\nint main(int n, char **_) {\n#pragma acc parallel\n{\n#pragma acc loop\n\
         for (int i = 0; i < 64; i++) a[i] += n;\n#pragma acc loop\nfor (int i = 0; i < 32; i++) b[i] *= a[63 - i];\n}\n}\n",
    );
    sandbox.script("bbprof cc p.c; bbprof run -- ./a.out");
    let region = &sandbox.report()["regions"][0];
    assert!(region["name"] == "main (p.c:3)" && region["launches"] == 2, "{region}");
    assert_eq!(region["kernels"], serde_json::json!(["main_5", "main_7"]));
    assert_eq!(region["useful"]["flops"]["f32"], 64 + 32);
}

#[test]
fn advise_measures_it_on_a_cpu_device() {
    let sandbox = Sandbox::new();
    let advice = sandbox.script(
        "bbprof cc -O2 -fopenmp $F/offload/thermal.c; bbprof advise --repeat 1 --sizes 16,32,64 -- ./a.out {n}",
    );
    assert!(advice.contains("step (thermal.c:8)"), "{advice}");
    for run in Measurement::from_json(&sandbox.read("bbprof.advise.json")).unwrap().runs {
        let (sample, n) = (&run.samples[0], run.size);
        let launches = 20 * u64::from(matches!(run.side, Side::Counted | Side::Device));
        assert_eq!((sample.launches, sample.host_runs), (launches, 20 - launches));
        match sample.work {
            Some(work) => assert_eq!(work.flops, 20 * 8 * (n - 2) * (n - 2)),
            None => assert!(run.side != Side::Counted && sample.time.total_ns > 0),
        }
    }
}

#[test]
fn the_advised_metadirective_compiles_as_printed_and_chooses_at_run_time() {
    let sandbox = Sandbox::new();
    let digests = sandbox.script(
        "bbprof advise --from $F/offload/measured/nearest.json --format json | $F/../scripts/advised.py $F/offload/nearest.c >p.c
         bbprof cc -O2 -fopenmp -I$F/offload p.c; cc -O2 -w $F/offload/nearest.c -o serial; ./serial 4106 4107",
    );
    // The condition is n >= 4107, and each size has eight rounds.
    assert_eq!(sandbox.script("bbprof run --time-only -- ./a.out 4106 4107"), digests);
    let region = &sandbox.report()["regions"][0];
    assert!(region["launches"] == 8 && region["host_runs"] == 0, "{region}");
}

#[test]
fn the_offloading_programs_give_their_serial_results() {
    let sandbox = Sandbox::new();
    for (name, flag) in [
        ("thermal", "acc"),
        ("nearest", "acc"),
        ("lu", "mp"),
        ("search", "mp"),
        ("diffusion", "mp"),
    ] {
        // Libraries round `expf` in their own ways.
        sandbox.script(&format!("sed 's/expf(-/1 \\/ (1 + /' $F/offload/{name}.c >p.c"));
        let files = "-O2 -w -ffp-contract=off -I$F/offload p.c";
        let expected = sandbox.script(&format!("cc {files} -o serial; ./serial 40"));
        assert_eq!(
            sandbox.script(&format!("bbprof cc -fopen{flag} {files} --run -- 40")),
            expected,
            "{name}"
        );
    }
}
