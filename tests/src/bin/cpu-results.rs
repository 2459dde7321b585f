//! Makes the cases of [`bbprof_tests::lowered`] for the kit: `cpu-results BBPROF FOLDER [NAME...]`.
//! With the name `shaders`, it makes the random shaders and lavapipe's counts, beside `compute`.
//! With `nests`, it writes random loop nests for `scripts/cc-apps`, whose serial builds give the results.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use bbprof_tests::loop_nests;
use bbprof_tests::lowered::Drafts;
use bbprof_tests::vulkan::{RandomShaders, use_lavapipe};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let mut path = || anyhow::Ok(std::path::absolute(arguments.next().context("too few paths")?)?);
    let (bbprof, folder) = (path()?, path()?);
    let wanted = Vec::from_iter(arguments);
    if wanted == ["shaders"] {
        return shaders(&bbprof, &folder);
    }
    if wanted == ["nests"] {
        std::fs::create_dir_all(&folder)?;
        let path = |seed| folder.join(format!("acc_nests_{seed}.c"));
        let write = |seed| std::fs::write(path(seed), loop_nests::program(seed, 10));
        return Ok((0..24).try_for_each(write)?);
    }
    for draft in &Drafts::new()?.all {
        if wanted.is_empty() || wanted.iter().any(|start| draft.name.starts_with(start)) {
            draft.make(&bbprof, &folder)?;
        }
    }
    Ok(())
}

fn shaders(bbprof: &Path, folder: &Path) -> Result<()> {
    let shaders = RandomShaders::new(RandomShaders::FOR_GPU);
    shaders.build(folder)?;
    let command = || {
        let mut command = Command::new(bbprof);
        use_lavapipe(command.current_dir(folder))?;
        Ok(command)
    };
    let opcodes = serde_json::to_vec(&shaders.check(command, &["./compute"])?)?;
    Ok(std::fs::write(folder.join("lavapipe.json"), opcodes)?)
}
