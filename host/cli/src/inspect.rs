//! `bbprof inspect`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bbprof_counters::graph::CallGraph;
use bbprof_counters::{FunctionId, Map, Placement, Table};
use bbprof_pipeline::{Module, Options, Target};

use crate::{files, progress, terminal};

/// Lists a module's kernels, arguments, blocks and counters, without running it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  bbprof inspect saxpy.spv
  bbprof inspect ./app")]
pub(crate) struct Inspect {
    /// A module, a file that holds some, or - for standard input
    file: PathBuf,
}

impl Inspect {
    pub(crate) fn run(self) -> Result<()> {
        let mut texts = Vec::new();
        files::each_module(&self.file, |found| {
            let module = Module::parse(&found.bytes)?;
            drop(found);
            texts.push(describe(&module)?);
            Ok(())
        })?;
        let text = texts.join("\n");
        terminal::print(terminal::harmless(&text))
    }
}

fn describe(module: &Module) -> Result<String> {
    progress::step("placing counters");
    let map = |placement| -> Result<Map> {
        let mut options = Options::default();
        options.placement = placement;
        module.instrument(options, &Target::Any)?.map.context("no map was made")
    };
    let (tuned, every_block) = (map(Placement::Tuned)?, map(Placement::EveryBlock)?);
    let listing = &tuned.listing;
    let sizes = |id: FunctionId| {
        let blocks = &listing.functions[id].blocks;
        let counters =
            |map: &Map| map.layout.functions[id].sites.iter().filter(|s| s.is_in_body()).count();
        let instructions = blocks.iter().map(|block| block.instructions.len()).sum();
        [blocks.len(), instructions, counters(&tuned), counters(&every_block)]
    };
    let sizes: Table<FunctionId, [usize; 4]> = listing.functions.ids().map(sizes).collect();
    let summary = |functions: &[FunctionId]| {
        let [blocks, instructions, tuned, every_block] =
            [0, 1, 2, 3].map(|n| functions.iter().map(|&id| sizes[id][n]).sum::<usize>());
        format!(
            "functions {}, blocks {blocks}, instructions {instructions}; counters {tuned} tuned, \
             {every_block} every-block",
            functions.len(),
        )
    };

    let mut text = String::new();
    writeln!(text, "{} module: kernels {}", listing.ir, listing.kernels.len())?;
    writeln!(text, "  {}", summary(&Vec::from_iter(listing.functions.ids())))?;
    if let Module::Ptx(module) = module {
        let (target, version) = (module.target(), module.version());
        writeln!(text, "  target {target}, version {}.{}", version.major, version.minor)?;
    }
    writeln!(text, "  counter buffer: {} bytes", tuned.counter_bytes)?;
    match listing.files.len() {
        0 => writeln!(text, "  no source lines: compile with line tables to get them")?,
        _ => writeln!(
            text,
            "  source lines from {}",
            Vec::from_iter(listing.files.iter().map(|path| format!("{path:?}"))).join(", ")
        )?,
    }
    let calls = CallGraph::new(listing);
    for kernel in listing.kernels.iter() {
        writeln!(text, "\nkernel {kernel}")?;
        if let Some([x, y, z]) = kernel.required_group {
            writeln!(text, "  requires --local {x},{y},{z}")?;
        }
        writeln!(text, "  {}", summary(&calls.reach([kernel.function])))?;
    }
    for function in listing.functions.iter() {
        if let Some(reason) = &function.uncounted {
            writeln!(text, "\nnot counted: {:?}: {reason}", function.name)?;
        }
    }
    Ok(text)
}
