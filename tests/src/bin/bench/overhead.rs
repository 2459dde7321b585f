//! Kernel time with counters over kernel time without, for the nine kernels as SPIR-V.

use std::path::Path;

use anyhow::{Result, ensure};
use bbprof_counters::{Ir, Placement};
use bbprof_pipeline::{Loadable, Module, Options, Target};
use bbprof_runtime::{Device, Machine};
use bbprof_tests::tools::{compile, repository};
use bbprof_tests::workloads::{NAMES, Scale, Workload};

use crate::measure::{SUMMARIES, median};
use crate::oclgrind;

const ROUNDS: usize = 21;

pub(crate) fn run() -> Result<()> {
    let machine = Machine::survey();
    let device = machine.choose(Ir::Spirv, None)?;
    let folder = tempfile::tempdir()?;
    println!("Kernel time with counters over time without, on {device}; medians of {ROUNDS}");
    println!(
        "{:<16}{:>9}{:>9}{:>13}{:>10}{:>11}",
        "kernel", "plain ms", "tuned", "every-block", "portable", "oclgrind"
    );
    let mut columns = [const { Vec::new() }; 3];
    for name in NAMES {
        let spirv = folder.path().join(name).with_extension("spv");
        let source = repository(&format!("fixtures/bench/{name}.cl"));
        compile(&source, &[], &spirv)?;
        let module = Module::parse(&std::fs::read(&spirv)?)?;
        let counted = |placement, target| {
            let mut options = Options::default();
            options.placement = placement;
            module.instrument(options, target)
        };
        let builds = [
            module.original(),
            counted(Placement::Tuned, &device.target)?,
            counted(Placement::EveryBlock, &device.target)?,
            counted(Placement::Tuned, &Target::Any)?,
        ];
        let times = seconds(device, &Workload::new(name, Scale::CPU), &builds)?;
        let ratios = [1, 2, 3].map(|build| times[build] / times[0]);
        columns.iter_mut().zip(ratios).for_each(|(column, ratio)| column.push(ratio));
        let interpreted = interpreted(device, name, &module, &source, folder.path())?;
        let [tuned, every, portable] = ratios;
        println!(
            "{name:<16}{:>9.2}{tuned:>9.2}{every:>13.2}{portable:>10.2}{interpreted:>11}",
            1e3 * times[0]
        );
    }
    for (label, summary) in SUMMARIES {
        let [tuned, every, portable] = columns.each_ref().map(|column| summary(column));
        println!("{label:<25}{tuned:>9.2}{every:>13.2}{portable:>10.2}");
    }
    Ok(())
}

/// The median kernel time of each build, interleaved. Those with counters must agree on them.
pub(crate) fn seconds(
    device: &Device,
    workload: &Workload,
    builds: &[Loadable],
) -> Result<Vec<f64>> {
    let mut session = device.open(&workload.arguments)?;
    let kernels = builds.iter().map(|build| session.load(build, workload.name, &[]));
    let kernels = kernels.collect::<Result<Vec<_>, _>>()?;
    let mut times = vec![Vec::new(); builds.len()];
    for round in 0..=ROUNDS {
        for (&kernel, times) in kernels.iter().zip(&mut times) {
            let time = session.launch(kernel, &workload.grid)?;
            // The first launch compiles.
            times.extend((round > 0).then_some(time.as_secs_f64()));
        }
    }
    let mut counts = Vec::new();
    for (&kernel, build) in kernels.iter().zip(builds) {
        if let Some(map) = &build.map {
            counts.push(map.decode(&session.read_counters(kernel)?)?.kernels);
        }
    }
    let agree = counts.iter().all(|kernels| kernels.len() == 1 && *kernels == counts[0]);
    ensure!(agree, "the placements disagree on {}", workload.name);
    Ok(times.into_iter().map(median).collect())
}

/// Oclgrind's time over the plain kernel's, at a size that it can finish.
fn interpreted(
    device: &Device,
    name: &'static str,
    module: &Module,
    source: &Path,
    folder: &Path,
) -> Result<String> {
    let workload = Workload::new(name, Scale::TINY);
    let Some(slow) = oclgrind::seconds(&workload, source, folder)? else {
        return Ok("absent".into());
    };
    Ok(format!("{:.0}", slow / seconds(device, &workload, &[module.original()])?[0]))
}
