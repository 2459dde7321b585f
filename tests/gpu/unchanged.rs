//! A CUDA application cannot tell that it is profiled, and its counts are those of arithmetic.

use bbprof_counters::{Profile, SkipCode};
use bbprof_tests::test_driver::DEVICES;
use bbprof_tests::tools::output;
use tempfile::TempDir;

use crate::setting::{bbprof, command, hopper, input, is_on_gpu};

const THREADS: u64 = 32;

struct Run {
    profile: Profile,
    printed: String,
    /// What the test driver noted without bbprof, and with it.
    traces: [String; 2],
}

/// Runs `fixtures/cuda/unchanged/host.c` with `words` alone and under `bbprof run OPTIONS`, which
/// must print the same. `devices` are the test driver's.
fn run_on(devices: &str, options: &str, words: &str) -> Run {
    let (folder, words) = (TempDir::new().unwrap(), Vec::from_iter(words.split(' ')));
    let [host, image] = ["host", words[1]].map(|name| input(&format!("unchanged/{name}")));
    let mut profiled = command(bbprof());
    profiled.arg("run").args(options.split_whitespace()).arg("--");
    let [(printed, plain), (same, trace)] = [command("env"), profiled].map(|mut command| {
        let trace = folder.path().join("trace");
        std::fs::write(&trace, "").unwrap();
        command.current_dir(&folder).env(DEVICES, devices).env("BBPROF_TEST_TRACE", &trace);
        let printed =
            output(command.arg(&host).arg(words[0]).arg(&image).args(&words[2..])).unwrap();
        (printed, std::fs::read_to_string(trace).unwrap())
    });
    assert_eq!(same, printed);
    let profile =
        Profile::from_json(&std::fs::read(folder.path().join("bbprof.json")).unwrap()).unwrap();
    assert_eq!(profile.partial, None);
    Run { profile, printed, traces: [plain, trace] }
}

fn run(words: &str) -> Run {
    run_on("90", "", words)
}

impl Run {
    /// The launches, threads and bit reversals of the kernels called `name`.
    fn counts(&self, name: &str) -> [u64; 3] {
        let report: serde_json::Value =
            serde_json::from_str(&bbprof_report::json(&self.profile)).unwrap();
        let own = || report["kernels"].as_array().unwrap().iter().filter(|one| one["name"] == name);
        ["/launches", "/work_items", "/opcodes/brev.b32"]
            .map(|field| own().filter_map(|one| one.pointer(field)?.as_u64()).sum())
    }

    fn skipped(&self) -> Vec<(&str, u64)> {
        let mut all =
            Vec::from_iter(self.profile.skipped.iter().map(|one| (&*one.name, one.launches)));
        all.sort();
        all
    }

    /// Checks that nothing is skipped, and that `spin` ran so many `blocks` of three trips.
    fn spun(&self, launches: u64, blocks: u64) {
        assert_eq!(self.profile.skipped, []);
        assert_eq!(self.counts("spin"), [launches, blocks * THREADS, 3 * blocks * THREADS]);
    }

    fn noted(&self, line: &str) -> [usize; 2] {
        self.traces.each_ref().map(|trace| trace.lines().filter(|own| own.contains(line)).count())
    }
}

#[test]
fn a_function_belongs_to_the_module_that_the_application_holds() {
    run("lookups plain.ptx spin").spun(3, 3);
}

#[test]
fn a_kernel_that_the_ptx_lacks_runs_as_machine_code() {
    let run = run("lookups newer_kernel.fatbin spin newer");
    assert_eq!((run.counts("spin")[0], run.skipped()), (3, vec![("newer", 3)]));
    assert_eq!(run.profile.skipped[0].code, SkipCode::NoPtx);
}

#[test]
#[ignore = "needs a GPU"]
fn so_does_a_kernel_of_a_linked_part_without_ptx() {
    hopper();
    let run = run("lookups linked.cubin spin newer");
    assert_eq!((run.counts("spin")[0], run.skipped()), (3, vec![("newer", 3)]));
}

#[test]
fn a_variable_that_the_ptx_lacks_keeps_its_whole_module_original() {
    let run = run("lookups newer_variable.fatbin spin newer");
    assert_eq!(run.skipped(), [("newer", 3), ("spin", 3)]);
    assert!(run.profile.skipped[0].reason.contains("variable setting"));
}

#[test]
fn options_for_ptxas_reach_the_counted_code() {
    for (image, loads) in [("unfused.fatbin", [1, 2]), ("unfused.cubin", [0, 1])] {
        let run = run(&format!("plain {image} fusable"));
        assert_eq!((&*run.printed, run.counts("fusable")[0]), ("00000000\n", 1));
        assert!(is_on_gpu() || run.noted("fmad=false") == loads, "{:?}", run.traces);
    }
    assert!(!is_on_gpu() || run("plain plain.ptx fusable").printed != "00000000\n");
}

#[test]
fn jit_options_reach_the_counted_code() {
    let run = run("options plain.ptx fusable");
    assert_eq!((run.counts("fusable")[0], run.skipped()), (4, vec![]));
    assert!(is_on_gpu() || run.noted("cache mode 1") == [4, 8], "{:?}", run.traces);
}

#[test]
fn a_library_runs_on_each_device_and_has_its_stack_in_each_context() {
    let run = run_on("90,80", "", "contexts two_targets.fatbin deep");
    let devices = run.printed.matches("stack").count() as u64 / 2;
    assert_eq!(run.counts("deep"), [4, 4 * THREADS, 100 * THREADS].map(|each| each * devices));
    // Counters get a kilobyte, and twice the stack that there is.
    let stacks = [1024, 2048, 4096, 7168].map(|bytes| run.noted(&format!("stack {bytes}")));
    assert!(is_on_gpu() || stacks == [[6, 0], [2, 0], [0, 6], [0, 2]], "{stacks:?}");
}

#[test]
fn green_contexts_share_their_counts_and_may_end_the_primary_one() {
    run("greens plain.ptx").spun(4, 4);
}

#[test]
fn a_context_may_end_by_being_detached() {
    run("detached plain.ptx").spun(2, 2);
}

#[test]
fn nodes_count_in_their_own_context() {
    run("across plain.ptx").spun(2 * 2, 2 * 3);
}

#[test]
fn updates_of_a_graph_are_followed() {
    let counted = run("updates plain.ptx");
    counted.spun(3, 1 + 2 * 2);
    assert_eq!(counted.counts("fusable")[0], 4);
    let listed = run_on("90", "--time-only", "updates plain.ptx");
    assert_eq!(listed.skipped(), [("fusable", 4), ("spin", 3)]);
    let spin = listed.profile.skipped.iter().find(|one| one.name == "spin").unwrap();
    let sizes = Vec::from_iter(spin.sizes.iter().map(|size| (size.global[0], size.launches)));
    assert_eq!(sizes, [(THREADS, 1), (2 * THREADS, 2)]);
}

#[test]
fn conditional_nodes_count_as_they_ran_or_are_said_to_be_missing() {
    run("conditional plain.ptx").spun(2, 2);
    let notes = run_on("90", "--time-only", "conditional plain.ptx").profile.notes;
    assert!(notes[0].contains("launches of spin in a graph's conditional node"), "{notes:?}");
}

#[test]
fn arrays_batches_and_copy_nodes_add_their_bytes() {
    let moved = run("copies plain.ptx").profile.transfers;
    assert_eq!((moved.to_device, moved.to_host), (53, 106));
}

#[test]
#[ignore = "needs a GPU"]
fn batches_of_regions_add_their_bytes() {
    hopper();
    let moved = run("regions plain.ptx").profile.transfers;
    assert_eq!((moved.to_device, moved.to_host), (8 * 2 * 8, 8 * 3));
}

#[test]
#[ignore = "needs a GPU"]
fn tensor_copies_have_the_size_of_their_box_unless_that_varies() {
    hopper();
    let global = |rows| {
        crate::report(&run(&format!("tiles tiles.ptx {rows}")).profile)["bytes"]["global"].take()
    };
    assert_eq!(global("4 4 4"), serde_json::json!({"read": 3 * 4 * 64, "written": 3 * 2 * 64}));
    let varied = global("4 8");
    assert_eq!(
        (&varied["read"], &varied["written"]),
        (&0.into(), &(2 * 2 * 64).into()),
        "{varied}"
    );
}

/// It needs sm_100.
mod test_driver_only {
    use super::*;

    #[test]
    fn blocks_that_are_cancelled_do_not_count() {
        for placement in ["--placement tuned", "--placement every-block"] {
            let run = run_on("100", placement, "four_blocks cancel.ptx spin");
            assert_eq!(run.counts("spin"), [1, 2 * THREADS, 2 * THREADS]);
        }
    }
}
