//! What ten times the profiles cost `bbprof merge`, if each has a kernel of its own.

use std::fs::File;
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_pipeline::{Module, Options, Target};
use bbprof_tests::scale::{Program, Shape, counters};

use crate::measure::{program, seconds};

const PROFILES: usize = 10_000;

pub(crate) fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let module = Module::parse(&Program::new(Shape::Blocks, 10).spirv())?;
    let map = module.instrument(Options::default(), &Target::Any)?.map.context("no map")?;
    let mut profile = map.decode(&counters(&map))?;
    for at in 0..PROFILES {
        profile.kernels[0].name = format!("kernel{at}");
        for module in profile.modules.iter_mut() {
            module
                .listing
                .kernels
                .iter_mut()
                .for_each(|kernel| kernel.name = format!("kernel{at}"));
        }
        profile.write_json(std::io::BufWriter::new(File::create(
            folder.path().join(at.to_string()),
        )?))?;
    }
    let mut commands = Vec::new();
    for count in [PROFILES / 10, PROFILES] {
        let mut command = Command::new(program("bbprof")?);
        command.args(["merge", "-o", "-"]).args((0..count).map(|at| at.to_string()));
        command.current_dir(&folder);
        commands.push(command);
    }
    let times = seconds(&mut commands, 5, || Ok(()))?;
    println!(
        "Merging {PROFILES} profiles takes {:.2} s, which is {:.1} times as long as a tenth of them",
        times[1],
        times[1] / times[0]
    );
    Ok(())
}
