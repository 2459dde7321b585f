//! The nine kernels lowered from SPIR-V, against the same source built by NVIDIA's OpenCL compiler.

use anyhow::Result;
use bbprof_pipeline::Options;
use bbprof_tests::kit;
use bbprof_tests::lowered::USUAL;
use bbprof_tests::workloads::{NAMES, Scale, Workload};

use crate::gpu::{ROUNDS, measure};
use crate::measure::SUMMARIES;

pub(crate) fn run() -> Result<()> {
    let (Some(cuda), Some(opencl)) = (kit::gpu(), kit::opencl_gpu()) else { return Ok(()) };
    println!(
        "Lowered time over NVIDIA's, and counted over lowered, on {cuda}; medians of {ROUNDS}"
    );
    let line = |label: &str, cells: [String; 5]| {
        println!("{label:<16}{}", cells.map(|cell| format!("{cell:>16}")).concat());
    };
    let heads = ["NVIDIA's ms", "lowered OpenCL", "counted OpenCL", "lowered CUDA", "counted CUDA"];
    line("kernel", heads.map(String::from));
    let show = |label: &str, first: String, ratios: [f64; 4]| {
        let [a, b, c, d] = ratios.map(|ratio| format!("{ratio:.2}"));
        line(label, [first, a, b, c, d]);
    };
    let mut rows = Vec::new();
    for (name, theirs) in NAMES.into_iter().zip(kit::built_by_nvidia(&NAMES, "")?) {
        let workload = Workload::new(name, Scale::GPU);
        let ours = kit::module(&format!("lowered/{name}-0/{USUAL}"))?;
        let builds = [(&ours, None), (&ours, Some(Options::default())), (&theirs, None)];
        let a = measure(&mut *opencl.open(&workload.arguments)?, &opencl, &workload, &builds)?;
        let b = measure(&mut *cuda.open(&workload.arguments)?, &cuda, &workload, &builds[..2])?;
        let nvidia = a[2].0;
        rows.push([a[0].0 / nvidia, a[1].0 / a[0].0, b[0].0 / nvidia, b[1].0 / b[0].0]);
        show(name, format!("{:.3}", 1e3 * nvidia), rows[rows.len() - 1]);
    }
    for (label, summary) in SUMMARIES {
        let column = |at: usize| summary(&Vec::from_iter(rows.iter().map(|row| row[at])));
        show(label, String::new(), [0, 1, 2, 3].map(column));
    }
    Ok(())
}
