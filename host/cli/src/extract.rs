//! `bbprof extract`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bbprof_counters::Ir;
use bbprof_pipeline::Module;

use crate::files::{self, Output, Staged};
use crate::terminal;

/// Writes out the PTX and SPIR-V in an executable, a library, an archive, a fatbin or a cubin
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bbprof extract ./app -o modules    # writes modules/app.1.sm_90.ptx, and so on")]
pub(crate) struct Extract {
    /// The file, or - for standard input
    file: PathBuf,
    /// The folder to write to, which is made if it is missing
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

impl Extract {
    pub(crate) fn run(self) -> Result<()> {
        let stem = self.file.file_stem().filter(|&stem| stem != "-").unwrap_or("module".as_ref());
        let (mut staged, mut listed) = (Vec::new(), String::new());
        files::each_module(&self.file, |found| {
            std::fs::create_dir_all(&self.output)
                .with_context(|| format!("cannot make the folder {}", self.output.display()))?;
            let number = staged.len() + 1;
            let mut name = stem.to_owned();
            name.push(match (found.ir, Module::parse(header(&found.bytes))) {
                (_, Ok(Module::Ptx(module))) => format!(".{number}.{}.ptx", module.target()),
                (Ir::Ptx, _) => format!(".{number}.ptx"),
                (Ir::Spirv, _) => format!(".{number}.spv"),
            });
            let path = self.output.join(name);
            let output = Output::new(&path, &[&self.file])?;
            staged.push(output.stage(|out| std::io::Write::write_all(out, &found.bytes))?);
            listed += &format!("{}\n", path.display());
            Ok(())
        })?;
        staged.into_iter().try_for_each(Staged::commit)?;
        terminal::print(terminal::harmless(&listed))
    }
}

/// The lines of PTX up to its `.target`, which is all that a name needs.
fn header(text: &[u8]) -> &[u8] {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    let mut end = 0;
    lines.find(|line| {
        end += line.len();
        line.trim_ascii_start().starts_with(b".target")
    });
    &text[..end]
}
