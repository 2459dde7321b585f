//! The nine kernels in GLSL under `bbprof run`, and what shaders cost that are never used.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_tests::kit;
use bbprof_tests::tools::{output, repository};
use bbprof_tests::vulkan::use_lavapipe;
use bbprof_tests::workloads::{NAMES, Scale, Workload};
use serde_json::Value;

use crate::directives::stored;
use crate::measure::{SUMMARIES, median, program, seconds};

/// Each side takes its turn so often.
const TURNS: usize = 3;

pub(crate) fn on_cpu() -> Result<()> {
    let apps = tempfile::tempdir()?;
    output(Command::new(repository("scripts/vulkan-apps")).arg(apps.path()))?;
    table(apps.path(), Scale::CPU, |command| use_lavapipe(command).map(drop))
}

pub(crate) fn on_gpu() -> Result<()> {
    let Some(_) = kit::gpu() else { return Ok(()) };
    table(&kit::path("vulkan"), Scale::GPU, |command| {
        command.env("LD_LIBRARY_PATH", kit::library_path());
        Ok(())
    })
}

fn table(apps: &Path, scale: Scale, equip: impl Fn(&mut Command) -> Result<()>) -> Result<()> {
    let command = |program: &Path, line: &str| {
        let mut command = Command::new(program);
        equip(command.args(line.split_whitespace()).current_dir(apps))?;
        anyhow::Ok(command)
    };
    let (bbprof, mut words) = (program("bbprof")?, String::from("wide "));
    let folder = tempfile::tempdir()?;
    for name in NAMES {
        let (workload, own) = (Workload::new(name, scale), folder.path().join(name));
        std::fs::create_dir(&own)?;
        let arguments =
            stored(&workload, &own)?.join(" ").replace('@', &format!("@{}/", own.display()));
        let local = workload.grid.local.context("no local size")?;
        let groups = workload.grid.global.iter().zip(local).zip(["x", "y"]);
        let groups =
            String::from_iter(groups.map(|((all, own), axis)| format!("{axis}={} ", all / own)));
        words += &format!("then {name}.comp.spv name={name} {arguments} {groups} rounds=15 quiet ");
    }
    let (mut times, mut device) = (NAMES.map(|_| [const { Vec::new() }; 2]), Value::Null);
    for turn in 0..2 * TURNS {
        let option = ["--time-only", ""][turn % 2];
        output(&mut command(&bbprof, &format!("run {option} -- ./compute {words}"))?)?;
        let report: Value =
            serde_json::from_str(&output(&mut command(&bbprof, "report --format json")?)?)?;
        for (name, times) in NAMES.into_iter().zip(&mut times) {
            let row =
                report["times"].as_array().into_iter().flatten().find(|own| own["name"] == name);
            let time = row.and_then(|own| own["sizes"][0]["median_ns"].as_f64());
            times[turn % 2].push(time.with_context(|| format!("{name} has no time"))?);
        }
        anyhow::ensure!(turn % 2 == 0 || report["skipped"][0].is_null(), "{}", report["skipped"]);
        device = report["devices"][0].clone();
    }
    println!("Dispatch time with counters over time without, on {device}; medians");
    println!("{:<16}{:>10}{:>10}", "shader", "plain ms", "tuned");
    let mut ratios = Vec::new();
    for (name, times) in NAMES.into_iter().zip(times) {
        let [plain, counted] = times.map(median);
        println!("{name:<16}{:>10.3}{:>10.2}", 1e-6 * plain, counted / plain);
        ratios.push(counted / plain);
    }
    for (label, summary) in SUMMARIES {
        println!("{label:<26}{:>10.2}", summary(&ratios));
    }

    let mut commands = Vec::new();
    for unused in [0, 99] {
        let used = |at| format!("then steps.comp.spv +1024 constant={} unused={unused} ", 100 * at);
        let words = String::from_iter((0..10).map(used));
        commands.extend([
            command(&apps.join("compute"), &words)?,
            command(&bbprof, &format!("run -- ./compute {words}"))?,
        ]);
    }
    let times = seconds(&mut commands, 5, || Ok(()))?;
    for (made, times) in [10, 1000].into_iter().zip(times.chunks(2)) {
        println!(
            "Making {made} pipelines and using 10 takes {:.3} s, and {:.3} s with bbprof",
            times[0], times[1]
        );
    }
    Ok(())
}
