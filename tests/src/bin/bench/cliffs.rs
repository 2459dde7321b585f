//! Overhead on an NVIDIA GPU as a loop gains guards, branches and live registers.

use anyhow::Result;
use bbprof_pipeline::{Module, Options};
use bbprof_runtime::{Argument, Grid};
use bbprof_tests::kit;
use bbprof_tests::ptx::generate::{Choices, swept};
use bbprof_tests::workloads::Workload;

use crate::gpu::{ROUNDS, measure};

const COUNTS: [usize; 7] = [2, 4, 8, 16, 32, 80, 160];
const THREADS: usize = 1 << 22;
const TRIPS: u32 = 8;

pub(crate) fn run() -> Result<()> {
    let Some(device) = kit::gpu() else { return Ok(()) };
    let workload = Workload {
        name: "k",
        grid: Grid { global: vec![THREADS], local: Some(vec![256]) },
        arguments: vec![
            Argument::Buffer(vec![0; 4 * THREADS]),
            Argument::Value(TRIPS.to_le_bytes().into()),
        ],
    };
    let mut session = device.open(&workload.arguments)?;
    println!(
        "Overhead (the original's registers) by choices in a loop, on {device}; medians of {ROUNDS}"
    );
    println!(
        "{:<16}{:>7}{}",
        "choices",
        "values",
        COUNTS.map(|count| format!("{count:>13}")).concat()
    );
    for choices in [Choices::PlaceGuards, Choices::DataGuards, Choices::DataBranches] {
        for values in [8, 24, 56] {
            let mut line = format!("{:<16}{values:>7}", format!("{choices:?}"));
            for count in COUNTS {
                let module = Module::parse(swept(choices, count, values).as_bytes())?;
                let builds = [(&module, None), (&module, Some(Options::default()))];
                let times = measure(&mut *session, &device, &workload, &builds)?;
                line += &format!("{:>7.2} ({:>3})", times[1].0 / times[0].0, times[0].1);
            }
            println!("{line}");
        }
    }
    Ok(())
}
