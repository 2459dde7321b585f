//! What ten times the blocks, kernels or calls cost, from the module to the reports.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bbprof_counters::Map;
use bbprof_tests::scale::{Program, Shape, counters};

use crate::measure::{median, program, usage};

const SHAPES: [(&str, Shape, usize); 4] = [
    ("100,000 blocks", Shape::Blocks, 100_000),
    ("50,000 nested loops", Shape::Loops, 100_000),
    ("10,000 kernels", Shape::Kernels, 10_000),
    ("10,000 calls deep", Shape::Calls, 10_000),
];
const STAGES: [&str; 4] = ["instrument", "decode", "JSON report", "HTML report"];
const ROUNDS: usize = 3;

pub(crate) fn run() -> Result<()> {
    println!("CPU seconds and peak MB, each with its ratio to a tenth of the size; medians");
    println!("{:<28}{}", "module", STAGES.map(|stage| format!("{stage:>26}")).concat());
    for (ir, extension) in [("SPIR-V", "spv"), ("PTX", "ptx")] {
        for (name, shape, size) in SHAPES {
            let folder = tempfile::tempdir()?;
            let small = costs(&Program::new(shape, size / 10), extension, folder.path())?;
            let large = costs(&Program::new(shape, size), extension, folder.path())?;
            let cells = small.iter().zip(large).map(|(small, (time, peak))| {
                let (slower, larger) = (time / small.0, peak / small.1);
                format!("{time:>8.2} ({slower:>4.1}) {:>3.0} ({larger:>4.1})", peak / 1e6)
            });
            println!("{:<28}{}", format!("{ir}, {name}"), cells.collect::<String>());
        }
    }
    Ok(())
}

/// The CPU time and the peak memory of each of the [`STAGES`].
fn costs(source: &Program, extension: &str, folder: &Path) -> Result<Vec<(f64, f64)>> {
    let [module, counted, map, buffer, profile, report] =
        ["in", "out", "out.map.json", "counters", "profile", "report"]
            .map(|name| folder.join(name));
    let cost = |name: &str, words: &str, inputs: &[&Path], output: &Path| {
        let mut command = Command::new(program(name)?);
        command.args(words.split_whitespace()).args(inputs).arg("-o").arg(output);
        let rounds = (0..ROUNDS).map(|_| usage(&command));
        let (times, peaks) = rounds.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        anyhow::Ok((median(times), median(peaks)))
    };
    let is_ptx = extension == "ptx";
    fs::write(&module, if is_ptx { source.ptx()? } else { source.spirv() })?;
    let detail = if is_ptx { "--detail warps" } else { "" };
    let instrument = cost(&format!("{extension}-instrument"), detail, &[&module], &counted)?;
    fs::write(&buffer, counters(&Map::from_json(&fs::read(&map)?)?))?;
    Ok(vec![
        instrument,
        cost("bbprof", "decode", &[&map, &buffer], &profile)?,
        cost("bbprof", "report --format json", &[&profile], &report)?,
        cost("bbprof", "report --format html", &[&profile], &report)?,
    ])
}
