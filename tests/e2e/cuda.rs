//! A CUDA application under `bbprof run`, on the test driver, has the counts of a simulation.

use std::process::Command;

use bbprof_counters::Profile;
use bbprof_tests::ptx::generate;
use bbprof_tests::ptx::simulate::Simulation;
use bbprof_tests::test_driver;
use bbprof_tests::tools::{installed, output, repository};

use crate::sandbox::Sandbox;

const PLACEMENTS: [&str; 2] = ["--placement tuned", "--placement every-block"];
/// The bytes that each launch writes to.
const OUT_BYTES: u64 = 4 * 3 * 77;

/// `fixtures/cuda/apps/launcher.c`, with its kernel in `k.ptx`.
struct Launcher {
    sandbox: Sandbox,
    ptx: String,
}

impl Launcher {
    fn new(ptx: String) -> Self {
        let sandbox = Sandbox::new();
        let mut cc = sandbox.command("cc -pthread -o launcher -I");
        cc.arg(installed("cuda", "nvidia/cu13/include").unwrap());
        cc.args([repository("fixtures/cuda/apps/launcher.c"), test_driver::library().unwrap()]);
        output(&mut cc).unwrap();
        sandbox.write("k.ptx", &ptx);
        Self { sandbox, ptx }
    }

    fn with_case(name: &str) -> Self {
        Self::new(std::fs::read_to_string(repository("fixtures/ptx/runs").join(name)).unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(line);
        test_driver::use_in(&mut command).unwrap().env("BBPROF_CACHE", self.sandbox.path("cache"));
        command
    }

    fn truth(&self, blocks: usize) -> Simulation {
        Simulation::new(&self.ptx, "k", blocks, 77, 200).unwrap()
    }

    /// Runs `way` alone and under `bbprof run OPTIONS`. Both must print the results of launches
    /// with these numbers of `blocks`.
    fn profile(&self, way: &str, options: &str, blocks: &[usize]) -> Profile {
        let digest = |&blocks: &usize| {
            let mut out = self.truth(blocks).out;
            out.resize(OUT_BYTES as usize / 4, 0);
            let digest =
                out.iter().fold(0u32, |all, &word| all.wrapping_mul(31).wrapping_add(word));
            format!("{digest:08x}\n")
        };
        let expected = String::from_iter(blocks.iter().map(digest));
        for first in ["env".into(), format!("bbprof run {options} --")] {
            let printed = output(&mut self.command(&format!("{first} ./launcher {way} k.ptx")));
            assert_eq!(printed.unwrap(), expected, "{first}");
        }
        let profile = self.sandbox.profile();
        assert_eq!(profile.partial, None);
        profile
    }

    /// Checks all counts under both placements, and returns the last profile.
    fn check(&self, way: &str, printed: usize, launches: u64) -> Profile {
        let [_, last] = PLACEMENTS.map(|placement| {
            let profile = self.profile(way, placement, &vec![3; printed]);
            assert!(profile.skipped.is_empty(), "{:?}", profile.skipped);
            self.truth(3).check(&profile, launches).expect(placement);
            profile
        });
        last
    }
}

#[test]
fn contexts_on_two_devices_are_summed_however_they_end() {
    let profile = Launcher::with_case("counted_loops.ptx").check("contexts", 4 * 2, 4 * 3);
    assert_eq!(profile.devices, ["Simulated sm_90 (CUDA)", "Simulated sm_80 (CUDA)"]);
}

#[test]
fn streams_have_their_own_queues_and_their_copies_count() {
    let profile = Launcher::with_case("barrier.ptx").check("streams", 4, 4);
    let mut queues = Vec::from_iter(profile.timeline.iter().map(|launch| launch.queue));
    queues.dedup();
    assert_eq!(queues.len(), 4);
    let moved = profile.transfers;
    assert_eq!((moved.to_device, moved.to_host), (4 * OUT_BYTES, 4 * OUT_BYTES));
}

#[test]
fn threads_that_look_up_their_launch_function_lose_nothing() {
    Launcher::with_case("recursion.ptx").check("threads", 3, 3 * 200);
}

#[test]
fn graphs_count_when_they_run_and_not_when_they_are_captured() {
    Launcher::with_case("indirect.ptx").check("graphs", 3, 5 * 2 + 2 * 3);
}

#[test]
fn a_graph_whose_kernels_are_not_counted_lists_their_launches() {
    let profile = Launcher::with_case("table.ptx").profile("graphs", "--time-only", &[3; 3]);
    let launches = Vec::from_iter(profile.skipped.iter().map(|one| (&*one.name, one.launches)));
    assert!(profile.kernels.is_empty() && launches == [("k", 5 * 2 + 2 * 3)], "{launches:?}");
}

#[test]
fn launches_of_several_streams_and_threads_record_their_addresses_apart() {
    for (way, printed, launches, is_estimate) in
        [("streams", 4, 4, false), ("threads", 3, 3 * 200, true)]
    {
        let profile =
            Launcher::with_case("divergent.ptx").profile(way, "--detail memory", &vec![3; printed]);
        let traced = profile.kernels[0].traced.unwrap();
        assert_eq!(
            (traced.footprint_bytes, traced.is_estimate),
            (launches * OUT_BYTES, is_estimate),
            "{way}"
        );
    }
}

#[test]
fn linked_code_is_counted() {
    Launcher::new(generate::random(1)).check("linked", 1, 1);
}

#[test]
fn each_launch_has_its_own_counts() {
    let launcher = Launcher::with_case("callee_exits.ptx");
    for placement in PLACEMENTS {
        let mut profile =
            launcher.profile("growing", &format!("--per-launch {placement}"), &[1, 2, 3]);
        assert_eq!(profile.timeline.len(), 3);
        for (blocks, launch) in (1..).zip(profile.timeline.clone()) {
            profile.kernels = vec![launch.counts.unwrap()];
            launcher.truth(blocks).check(&profile, 1).expect(placement);
        }
    }
}

#[test]
fn a_launch_that_faults_fails_as_it_does_alone_and_has_no_counts() {
    let launcher = Launcher::with_case("divergent.ptx");
    launcher.sandbox.write("k.ptx", launcher.ptx.replace("[%at], %x", "[%at+4096], %x"));
    let [alone, profiled] = ["env", "bbprof run --"].map(|first| {
        launcher.command(&format!("{first} ./launcher growing k.ptx")).output().unwrap()
    });
    assert!(alone.stdout.ends_with(b"error 700\n"), "{alone:?}");
    assert_eq!((profiled.status, profiled.stdout), (alone.status, alone.stdout));
    let profile = launcher.sandbox.profile();
    assert!(profile.kernels.is_empty() && profile.skipped[0].reason.contains("ILLEGAL_ADDRESS"));
}
