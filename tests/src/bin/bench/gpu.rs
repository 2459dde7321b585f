//! Kernel time with counters over kernel time without, and registers, on an NVIDIA GPU.

use anyhow::{Result, ensure};
use bbprof_pipeline::{Module, Options};
use bbprof_runtime::{Device, Session};
use bbprof_tests::kit::{self, Build, modes};
use bbprof_tests::workloads::{NAMES, Scale, Workload};

use crate::measure::{SUMMARIES, median};

pub(crate) const ROUNDS: usize = 15;
const COLUMNS: [&str; 4] = ["tuned", "every-block", "warps", "tuned sm_75"];

pub(crate) fn run() -> Result<()> {
    let Some(device) = kit::gpu() else { return Ok(()) };
    println!(
        "Kernel time with counters over time without (registers), on {device}; medians of {ROUNDS}"
    );
    println!(
        "{:<18}{:>15}{}",
        "kernel",
        "plain ms",
        COLUMNS.map(|name| format!("{name:>15}")).concat()
    );
    let modules = [kit::module("nine.ptx")?, kit::module("nine.sm_75.ptx")?];
    let mut rows = Vec::new();
    for name in NAMES {
        rows.push(row(&device, name, &Workload::new(name, Scale::GPU), &modules)?);
    }
    for (label, summary) in SUMMARIES {
        let column =
            |at| format!("{:>9.2}      ", summary(&Vec::from_iter(rows.iter().map(|row| row[at]))));
        println!("{label:<33}{}", String::from_iter((0..COLUMNS.len()).map(column)).trim_end());
    }
    for workload in [kit::triton_matmul(4096, 4096, 4096)?, kit::triton_attention(32, 4096)?] {
        let module = kit::module(&format!("triton/{}.ptx", workload.name))?;
        row(&device, &format!("Triton {}", workload.name), &workload, &[module])?;
    }
    Ok(())
}

/// Prints and returns the ratios: of each mode for the first module, and tuned for any other.
fn row(device: &Device, label: &str, workload: &Workload, modules: &[Module]) -> Result<Vec<f64>> {
    let mut session = device.open(&workload.arguments)?;
    let (mut ratios, mut line) = (Vec::new(), format!("{label:<18}"));
    for (at, module) in modules.iter().enumerate() {
        let modes = modes().map(Some).into_iter().take(if at == 0 { 3 } else { 1 });
        let builds = Vec::from_iter([None].into_iter().chain(modes).map(|mode| (module, mode)));
        let measured = measure(&mut *session, device, workload, &builds)?;
        let (plain, registers) = measured[0];
        if at == 0 {
            line += &format!("{:>9.3} ({registers:>3})", 1e3 * plain);
        }
        for (time, registers) in &measured[1..] {
            ratios.push(time / plain);
            line += &format!("{:>9.2} ({registers:>3})", time / plain);
        }
    }
    println!("{line}");
    Ok(ratios)
}

/// The median time and the registers of each build. Those with counters must count alike.
pub(crate) fn measure(
    session: &mut dyn Session,
    device: &Device,
    workload: &Workload,
    builds: &[(&Module, Option<Options>)],
) -> Result<Vec<(f64, u32)>> {
    let builds = builds.iter();
    let builds = builds.map(|&(module, mode)| Build::new(session, device, module, workload, mode));
    let builds = builds.collect::<Result<Vec<_>>>()?;
    let mut times = vec![Vec::new(); builds.len()];
    for round in 0..=ROUNDS {
        for (build, times) in builds.iter().zip(&mut times) {
            let time = session.launch(build.handle, &workload.grid)?;
            times.extend((round > 0).then_some(time.as_secs_f64()));
        }
    }
    let mut counts = Vec::new();
    for build in &builds {
        counts.extend(build.counts(session)?.map(|profile| profile.kernels));
    }
    let agree = counts.iter().all(|kernels| kernels.len() == 1 && *kernels == counts[0]);
    ensure!(agree, "the placements disagree on {}", workload.name);
    let registers = builds.iter().map(|build| session.registers(build.handle).unwrap_or(0));
    Ok(times.into_iter().map(median).zip(registers).collect())
}
