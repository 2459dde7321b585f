//! The time of a launch whose addresses are recorded over that of the original, on an NVIDIA GPU.

use anyhow::{Context, Result, ensure};
use bbprof_pipeline::{Module, Options};
use bbprof_runtime::Device;
use bbprof_tests::kit::{self, Build};
use bbprof_tests::workloads::{NAMES, Scale, Workload};

use crate::measure::{SUMMARIES, median};

const ROUNDS: usize = 3;

pub(crate) fn run() -> Result<()> {
    let Some(device) = kit::gpu() else { return Ok(()) };
    println!("Kernel time with --detail memory over time without (registers), on {device}");
    let (nine, mut ratios) = (kit::module("nine.ptx")?, Vec::new());
    for name in NAMES {
        ratios.push(row(&device, &Workload::new(name, Scale::GPU), &nine)?);
    }
    for (label, summary) in SUMMARIES {
        println!("{label:<36}{:>6.2}", summary(&ratios));
    }
    for workload in [kit::triton_matmul(4096, 4096, 4096)?, kit::triton_attention(32, 4096)?] {
        row(&device, &workload, &kit::module(&format!("triton/{}.ptx", workload.name))?)?;
    }
    Ok(())
}

/// A second launch into the same buffer would find its marks made, so each round has a new build.
fn row(device: &Device, workload: &Workload, module: &Module) -> Result<f64> {
    let (mut session, mut options) = (device.open(&workload.arguments)?, Options::default());
    options.memory = true;
    let original = Build::new(&mut *session, device, module, workload, None)?.handle;
    let (mut plain, mut recorded, mut registers) = (Vec::new(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        let build = Build::new(&mut *session, device, module, workload, Some(options))?;
        session.launch(original, &workload.grid)?;
        plain.push(session.launch(original, &workload.grid)?.as_secs_f64());
        recorded.push(session.launch(build.handle, &workload.grid)?.as_secs_f64());
        let profile = build.profile(&mut *session)?.context("no profile")?;
        ensure!(profile.kernels.iter().any(|own| own.traced.is_some()), "nothing was recorded");
        registers = session.registers(build.handle).unwrap_or(0);
    }
    let (plain, own) = (median(plain), session.registers(original).unwrap_or(0));
    let ratio = median(recorded) / plain;
    println!(
        "{:<18}{:>9.3} ms ({own:>3}){ratio:>6.2} ({registers:>3})",
        workload.name,
        1e3 * plain
    );
    Ok(ratio)
}
