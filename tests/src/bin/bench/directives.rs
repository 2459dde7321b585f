//! The nine kernels with OpenACC, built by `bbprof cc`, against the hand-written ones and a serial build.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bbprof_counters::Ir;
use bbprof_pipeline::Module;
use bbprof_runtime::{Argument, Device, Machine};
use bbprof_tests::kit;
use bbprof_tests::tools::{compile, output, repository};
use bbprof_tests::workloads::{NAMES, Scale, Workload};
use serde_json::Value;

use crate::measure::{SUMMARIES, median, program};
use crate::overhead::seconds;

/// Each side takes its turn so often.
const TURNS: usize = 3;
/// The serial build would take minutes for more.
const MOST_SERIAL_BODIES: usize = 10_000;

/// The hand-written kernels that use the algorithms of the loops.
fn files() -> [&'static str; 9] {
    NAMES.map(|name| match name {
        "matmul" => "matmul_untiled",
        "nbody" => "nbody_divided",
        _ => name,
    })
}

pub(crate) fn on_cpu() -> Result<()> {
    let (machine, folder) = (Machine::survey(), tempfile::tempdir()?);
    let apps = folder.path();
    output(Command::new(repository("scripts/cc-apps")).arg(program("bbprof")?).arg(apps))?;
    let module = |name| {
        compile(&repository(&format!("fixtures/bench/{name}.cl")), &[], &apps.join("m.spv"))?;
        Ok(Module::parse(&std::fs::read(apps.join("m.spv"))?)?)
    };
    let modules = files().into_iter().map(module).collect::<Result<_>>()?;
    table(machine.choose(Ir::Spirv, None)?, modules, Scale::CPU, apps, None)?;
    let printed = output(&mut Command::new(apps.join("choice")))?;
    let (plain, chosen) = printed.trim().split_once(' ').context("no times")?;
    println!("A loop of 16 takes {plain} ns, and {chosen} ns as the host's arm of a metadirective");
    Ok(())
}

pub(crate) fn on_gpu() -> Result<()> {
    let Some(device) = kit::opencl_gpu() else { return Ok(()) };
    // C rounds them correctly.
    let modules = kit::built_by_nvidia(&files(), "-cl-fp32-correctly-rounded-divide-sqrt")?;
    let by_gcc = kit::path("offload/nine");
    table(&device, modules, Scale::GPU, &kit::path("cc"), Some(&by_gcc))
}

fn table(
    device: &Device,
    modules: Vec<Module>,
    scale: Scale,
    apps: &Path,
    by_gcc: Option<&Path>,
) -> Result<()> {
    println!("Kernel time over that of hand-written OpenCL, on {device}; medians");
    println!("{:<16}{:>10}{:>12}{:>10}{:>10}", "kernel", "OpenCL ms", "bbprof cc", "GCC", "serial");
    let (folder, mut ours, mut theirs) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    let cell = |ratio: Option<f64>| ratio.map_or(String::new(), |own| format!("{own:.2}"));
    for (name, module) in NAMES.into_iter().zip(modules) {
        let workload = Workload::new(name, scale);
        let run = Run { name, arguments: stored(&workload, folder.path())?, folder: folder.path() };
        let (mut by_hand, mut compiled) = (Vec::new(), Vec::new());
        for _ in 0..TURNS {
            by_hand.extend(seconds(device, &workload, &[module.original()])?);
            compiled.push(run.on_device(&apps.join("nine"))?);
        }
        let gcc = by_gcc.map(|program| run.on_device(program)).transpose()?;
        let is_short = scale.bodies <= MOST_SERIAL_BODIES;
        let serial = is_short.then(|| run.alone(&apps.join("nine.serial"))).transpose()?;
        let agrees = |&(sum, _): &(f64, f64)| (sum / compiled[0].0 - 1.0).abs() < 1e-3;
        ensure!(gcc.iter().chain(&serial).all(agrees), "the builds disagree on {name}");
        let by_hand = median(by_hand);
        let [gcc, serial] = [gcc, serial].map(|own| Some(own?.1 / by_hand));
        let ratio = median(compiled.iter().map(|own| own.1).collect()) / by_hand;
        let (ms, [a, b]) = (1e3 * by_hand, [gcc, serial].map(cell));
        println!("{name:<16}{ms:>10.3}{ratio:>12.2}{a:>10}{b:>10}");
        ours.push(ratio);
        theirs.extend(gcc);
    }
    for (label, summary) in SUMMARIES {
        let gcc = cell(by_gcc.map(|_| summary(&theirs)));
        println!("{label:<26}{:>12.2}{gcc:>10}", summary(&ours));
    }
    Ok(())
}

/// The arguments of `workload` as `nine.c` and `compute.c` take them.
pub(crate) fn stored(workload: &Workload, folder: &Path) -> Result<Vec<String>> {
    let word = |(at, argument): (usize, &Argument)| match argument {
        Argument::Buffer(bytes) => {
            std::fs::write(folder.join(at.to_string()), bytes)?;
            Ok(format!("@{at}"))
        }
        Argument::Value(bytes) => Ok(u32::from_le_bytes(bytes[..].try_into()?).to_string()),
        _ => anyhow::bail!("{} has an argument that is neither", workload.name),
    };
    workload.arguments.iter().enumerate().map(word).collect()
}

/// One kernel of `nine.c`. Each run gives the sum of its results, and its seconds.
struct Run<'a> {
    name: &'a str,
    arguments: Vec<String>,
    folder: &'a Path,
}

impl Run<'_> {
    fn printed(&self, command: &mut Command, rounds: &str) -> Result<(f64, f64)> {
        command.args([self.name, rounds]).args(&self.arguments).current_dir(self.folder);
        let text = output(command)?;
        let (sum, seconds) = text.trim().split_once(' ').context("no figures")?;
        Ok((sum.parse()?, seconds.parse()?))
    }

    fn alone(&self, nine: &Path) -> Result<(f64, f64)> {
        self.printed(&mut Command::new(nine), "3")
    }

    /// The time is the device's own.
    fn on_device(&self, nine: &Path) -> Result<(f64, f64)> {
        let bbprof = || program("bbprof").map(|path| kit::offloading(&path));
        let (sum, _) =
            self.printed(bbprof()?.args(["run", "--time-only", "--"]).arg(nine), "21")?;
        let json = output(bbprof()?.args(["report", "--format", "json"]).current_dir(self.folder))?;
        let median =
            serde_json::from_str::<Value>(&json)?["times"][0]["sizes"][0]["median_ns"].as_f64();
        Ok((sum, 1e-9 * median.context("no time")?))
    }
}
