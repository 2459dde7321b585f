//! Times `oclgrind --inst-counts`, which interprets a kernel's source.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use bbprof_runtime::Argument;
use bbprof_tests::workloads::Workload;

use crate::measure;

/// The time of the launch less that of one work-item, which takes start-up and compiling out.
/// There is none if Oclgrind is not installed.
pub(crate) fn seconds(workload: &Workload, source: &Path, folder: &Path) -> Result<Option<f64>> {
    const PROGRAM: &str = "oclgrind-kernel";
    if Command::new(PROGRAM).arg("--version").output().is_err() {
        return Ok(None);
    }
    let mut data = String::new();
    for argument in &workload.arguments {
        if let Argument::Value(bytes) | Argument::Buffer(bytes) = argument {
            write!(data, "<size={} uint>", bytes.len())?;
            for word in bytes.as_chunks().0 {
                write!(data, " {}", u32::from_le_bytes(*word))?;
            }
            data.push('\n');
        }
    }
    let line =
        |sizes: &[usize]| [0, 1, 2].map(|n| sizes.get(n).unwrap_or(&1).to_string()).join(" ");
    let whole = [&workload.grid.global[..], workload.grid.local.as_deref().unwrap_or(&[])];
    let mut commands = Vec::new();
    for (name, sizes) in [("whole.sim", whole), ("one.sim", [&[], &[]])] {
        let ([global, local], path) = (sizes.map(line), folder.join(name));
        let head = format!("{}\n{}\n{global}\n{local}\n", source.display(), workload.name);
        std::fs::write(&path, head + &data)?;
        let mut command = Command::new(PROGRAM);
        command.arg("--inst-counts").arg(path);
        commands.push(command);
    }
    let times = measure::seconds(&mut commands, 1, || Ok(()))?;
    Ok(Some(times[0] - times[1]))
}
