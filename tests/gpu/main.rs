//! Tests that run PTX. Under `cargo test` they run on the test driver, and those that it cannot
//! serve are ignored. `scripts/gpu-kit` packs them all for a machine with an NVIDIA GPU.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "tests may panic")]

mod broken_splices;
mod directives;
mod exact;
mod figures;
mod isa;
mod launches;
mod long;
mod lowered;
mod memory;
mod offload;
mod programs;
mod setting;
mod unchanged;
mod vulkan;

use bbprof_counters::Profile;
use bbprof_pipeline::Module;
use bbprof_runtime::{Argument, Device, Grid, LaunchMode};
use bbprof_tests::kit::{Build, modes};
use bbprof_tests::ptx::simulate::Simulation;
use bbprof_tests::workloads::Workload;

/// A launch of a kernel that takes `(out, size)`.
#[derive(Clone, Copy)]
struct Launch {
    kernel: &'static str,
    blocks: usize,
    threads: usize,
    size: u32,
    shared: usize,
    mode: LaunchMode,
    /// How many run side by side.
    copies: usize,
}

impl Launch {
    /// Each block ends in a partial warp.
    const SMALL: Self = Self {
        kernel: "k",
        blocks: 3,
        threads: 77,
        size: 200,
        shared: 0,
        mode: LaunchMode::Plain,
        copies: 1,
    };

    fn workload(self) -> Workload {
        let threads = self.blocks * self.threads;
        let size = Argument::Value(self.size.to_le_bytes().into());
        Workload {
            name: self.kernel,
            grid: Grid { global: vec![threads], local: Some(vec![self.threads]) },
            arguments: vec![
                Argument::Buffer(vec![0; 4 * threads]),
                size,
                Argument::Local(self.shared),
            ],
        }
    }

    /// Checks the results of the original and of each mode, and all counts, against a simulation.
    /// Returns the registers of each.
    fn check(self, device: &Device, ptx: &str) -> anyhow::Result<Vec<u32>> {
        let truth = Simulation::new(ptx, self.kernel, self.blocks, self.threads, self.size)?;
        let (module, workload) = (Module::parse(ptx.as_bytes())?, self.workload());
        let run = |options| {
            let mut session = device.open(&workload.arguments)?;
            let build = Build::new(&mut *session, device, &module, &workload, options)?;
            session.launch_as(&vec![build.handle; self.copies], &workload.grid, self.mode)?;
            truth.check_results(&session.read_argument(0)?)?;
            if let Some(profile) = build.counts(&mut *session)? {
                truth.check(&profile, self.copies as u64)?;
            }
            anyhow::Ok(session.registers(build.handle).unwrap())
        };
        let all = [None].into_iter().chain(modes().map(Some));
        all.map(|options| run(options).map_err(|error| error.context(format!("{options:?}"))))
            .collect()
    }
}

/// Checks that every mode leaves the original's results and counts alike, and returns the counts.
fn agreed_profile(device: &Device, module: &Module, workload: &Workload) -> Profile {
    let run = |options| {
        let mut session = device.open(&workload.arguments).unwrap();
        let build = Build::new(&mut *session, device, module, workload, options).unwrap();
        session.launch(build.handle, &workload.grid).unwrap();
        let buffers = (0..workload.arguments.len()).map(|at| session.read_argument(at).unwrap());
        (Vec::from_iter(buffers), build.counts(&mut *session).unwrap())
    };
    let (results, _) = run(None);
    let [tuned, others @ ..] = modes().map(|options| {
        let (found, profile) = run(Some(options));
        assert!(found == results, "the results of {} differ under {options:?}", workload.name);
        profile.unwrap()
    });
    assert!(tuned.kernels.len() == 1 && tuned.kernels[0].uncounted.is_empty());
    assert!(others.iter().all(|other| other.kernels == tuned.kernels), "{}", workload.name);
    tuned
}

/// The JSON report of a profile's first kernel.
fn report(profile: &Profile) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&bbprof_report::json(profile)).unwrap()["kernels"][0]
        .take()
}
