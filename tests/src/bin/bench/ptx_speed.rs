//! The time and memory of `ptx-instrument` on a debug build of CUB, and on ten times that.

use std::process::Command;

use anyhow::{Context, Result};
use bbprof_tests::tools::nvcc;

use crate::measure::{peak_bytes, program, seconds};

pub(crate) fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (once, tenfold) = (folder.path().join("cub.ptx"), folder.path().join("tenfold.ptx"));
    nvcc("cuda/cub.cu", "-ptx -G -arch=sm_90", &once)?;
    std::fs::write(&tenfold, copies(&std::fs::read_to_string(&once)?, 10)?)?;

    println!("ptx-instrument, from file to module and map; medians");
    println!("{:<12}{:>8}{:>9}{:>8}{:>9}{:>9}", "module", "MB", "ms", "MB/s", "peak MB", "/ input");
    let mut rows = Vec::new();
    for (name, input, rounds) in [("CUB, -G", &once, 15), ("ten copies", &tenfold, 5)] {
        let mut command = [Command::new(program("ptx-instrument")?)];
        command[0].arg(input);
        let time = seconds(&mut command, rounds, || Ok(()))?[0];
        let (size, peak) = (input.metadata()?.len() as f64 / 1e6, peak_bytes(&command[0])? / 1e6);
        let (milliseconds, speed, share) = (1e3 * time, size / time, peak / size);
        println!("{name:<12}{size:>8.1}{milliseconds:>9.1}{speed:>8.1}{peak:>9.1}{share:>9.1}");
        rows.push([size, time, peak]);
    }
    let [size, time, memory] = [0, 1, 2].map(|column| rows[1][column] / rows[0][column]);
    println!(
        "{size:.1} times the input takes {time:.1} times the time and {memory:.1} times the memory"
    );
    Ok(())
}

/// One module with `count` copies of all in `ptx`, each with mangled names of its own.
fn copies(ptx: &str, count: u8) -> Result<String> {
    const HEADER_END: &str = ".address_size 64";
    let (header, body) = ptx.split_once(HEADER_END).context("no header")?;
    let renamed =
        (0..count).map(|copy| body.replace("_Z", &format!("_{}", char::from(b'a' + copy))));
    Ok([header, HEADER_END, &renamed.collect::<String>()].concat())
}
