//! What happens when clang or llvm-spirv does not do as the driver does.

use bbprof_counters::SkipCode;
use bbprof_pipeline::{Cache, Key};

use super::{Values, kernel};
use crate::run::LAUNCHES;

#[test]
fn code_that_an_optimiser_would_give_odd_types_is_still_optimised() {
    let body = "uint sum = 0; ulong squares = 0;
        for (uint t = 0; t < 5 * n; t++) sum += t, squares += (ulong)t * t;
        out[0] = sum; out[1] = squares;
        switch (n * sum & 7) { case 0: out[9]++; break; case 2: out[2]++; break; case 5: out[8]--; }
        for (uint t = 0; t < 16; t++) out[3] |= out[32 + t] < n;";
    let values = Values::on("pocl");
    values.write("k.cl", kernel("", body));
    values.gives(&["k.cl", ""], &[45, 285, 1, 1]);
    assert_eq!(values.build(), ("2".into(), Vec::new()));
}

#[test]
fn a_fallback_for_code_that_the_translator_refuses_is_recorded_and_kept() {
    // LLVM finds a reversal of four bits, for which SPIR-V has no type.
    let body =
        "uchar b = n; out[0] = (uchar)((b & 1) << 3 | (b & 2) << 1 | (b & 4) >> 1 | (b & 8) >> 3);";
    let values = Values::on("pocl");
    values.write("k.cl", kernel("", body));
    values.gives(&["k.cl", ""], &[4]);
    let (level, notes) = values.build();
    assert!(level == "0" && notes[0].starts_with("compiled at -O0, since llvm-spirv failed"));
    assert_eq!(values.cache_entries().len(), 2);
}

#[test]
fn a_fallback_after_a_passing_failure_is_not_kept() {
    for failure in ["kill -9 $$", "echo No space left on device >&2; exit 1"] {
        let mut values = Values::on("pocl");
        let mark = values.path("failed").display().to_string();
        let once =
            format!("[ -e {mark} ] || {{ : >{mark}; {failure}; }}\nexec llvm-spirv-19 \"$@\"");
        values.wrap_tool("BBPROF_LLVM_SPIRV", &once);
        values.write("k.cl", kernel("", ""));
        for notes in [1, 0] {
            values.printed("bbprof run --", &["k.cl", ""]);
            values.has_counted(failure);
            assert_eq!(values.build().1.len(), notes, "{failure}");
        }
    }
}

#[test]
fn kernels_that_come_out_otherwise_under_clang_run_as_originals() {
    let mut values = Values::on("pocl");
    values.wrap_tool("BBPROF_CLANG", "exec clang -Dk=other -Dkeep=another \"$@\"");
    values.write("k.cl", kernel("", ""));
    let reason = values.skips(&["k.cl", ""], SkipCode::RebuildFailed);
    assert!(reason.contains("other kernels or arguments"), "{reason}");

    // Kernels that share variables fall back together.
    let mut command = values.command("bbprof run -- ./app variables variables.cl -cl-std=CL3.0");
    bbprof_tests::tools::output(command.envs(values.environment.iter().cloned())).unwrap();
    let profile = values.profile();
    assert!(profile.kernels.is_empty() && profile.skipped.len() == 2);
}

#[test]
fn what_the_first_release_remembered_of_a_binary_is_not_read() {
    let values = Values::on("pocl");
    values.run("./app cached walk.cl");
    // Its encoding of a source: the variant, text and options, no headers, folder or expansion.
    let text = values.read("walk.cl");
    let entry = [&[1, 0][..], &(text.len() as u64).to_le_bytes(), &text, &[0; 25]].concat();
    let cache = Cache::open(&values.path("caches/bbprof")).unwrap();
    cache.put(Key::of(&[b"recipe 1", &values.read("app.cache")]), &entry).unwrap();
    values.profile_of("./app cached walk.cl");
    assert!(values.skipped(LAUNCHES).contains("empty its kernel cache"));
}
