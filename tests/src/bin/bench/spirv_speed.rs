//! The time and memory of `spv-instrument` on a large real module, and on ten times that.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_tests::tools::{libclc, output, spirv_tool};

use crate::measure::{peak_bytes, program, seconds};

pub(crate) fn run() -> Result<()> {
    let library = libclc()?.context("this benchmark needs libclc")?;
    let folder = tempfile::tempdir()?;
    // Linking takes minutes, so the result is kept beside the programs.
    let tenfold = program("libclc-tenfold.spv")?;
    if !tenfold.exists() {
        link_copies(&library, 10, folder.path(), &tenfold)?;
    }

    println!("spv-instrument against `spirv-opt --skip-validation` with no passes; medians");
    println!(
        "{:<12}{:>8}{:>9}{:>14}{:>8}{:>11}{:>9}{:>9}",
        "module", "MB", "ms", "spirv-opt ms", "faster", "replacing", "peak MB", "/ input"
    );
    let mut rows = Vec::new();
    for (name, input, rounds) in [("libclc", &library, 21), ("ten copies", &tenfold, 7)] {
        let mut commands = [Command::new(program("spv-instrument")?), spirv_tool("spirv-opt")?];
        commands[1].arg("--skip-validation");
        for (command, name) in commands.iter_mut().zip(["ours.spv", "theirs.spv"]) {
            command.arg(input).arg("-o").arg(folder.path().join(name));
        }
        let empty =
            || folder.path().read_dir()?.try_for_each(|old| Ok(std::fs::remove_file(old?.path())?));
        let times = seconds(&mut commands, rounds, empty)?;
        // Before it replaces a file, spv-instrument waits until the new one is on the disk.
        let again = seconds(&mut commands, rounds, || Ok(()))?;
        let (size, peak) = (input.metadata()?.len() as f64 / 1e6, peak_bytes(&commands[0])? / 1e6);
        let (ours, theirs) = (1e3 * times[0], 1e3 * times[1]);
        println!(
            "{name:<12}{size:>8.1}{ours:>9.1}{theirs:>14.1}{:>8.2}{:>11.2}{peak:>9.1}{:>9.1}",
            theirs / ours,
            again[1] / again[0],
            peak / size
        );
        rows.push([size, ours, peak]);
    }
    let [size, time, memory] = [0, 1, 2].map(|column| rows[1][column] / rows[0][column]);
    println!(
        "{size:.1} times the input takes {time:.1} times the time and {memory:.1} times the memory"
    );
    Ok(())
}

/// Links `count` copies of `library`, each with exports of its own.
fn link_copies(library: &Path, count: usize, scratch: &Path, linked: &Path) -> Result<()> {
    const HEADER_WORDS: usize = 5;
    const DECORATE: [u8; 2] = [71, 0];
    const LINKAGE: [u8; 4] = [41, 0, 0, 0];
    let bytes = std::fs::read(library)?;
    let mut link = spirv_tool("spirv-link")?;
    for copy in 0..count {
        let mut renamed = bytes.clone();
        let (words, mut at) = (renamed.as_chunks_mut::<4>().0, HEADER_WORDS);
        while let Some(&[low, high, length, longer]) = words.get(at) {
            if [low, high] == DECORATE && words[at + 2] == LINKAGE {
                words[at + 3][0] += copy as u8;
            }
            at += usize::from(u16::from_le_bytes([length, longer]));
        }
        let path = scratch.join(format!("copy{copy}.spv"));
        std::fs::write(&path, renamed)?;
        link.arg(path);
    }
    output(link.args(["--create-library", "--allow-partial-linkage", "-o"]).arg(linked)).map(drop)
}
