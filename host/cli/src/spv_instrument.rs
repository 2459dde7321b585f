//! `spv-instrument`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bbprof_counters::{Placement, limits};
use bbprof_spirv_rw::{Features, Module, Options, instrument};
use clap::{Parser, ValueEnum};

use crate::detail::Details;
use crate::files::{self, ModuleOutputs};
use crate::{progress, terminal};

/// Splices counters into a SPIR-V module, for those who launch it themselves.
///
/// Each kernel gets one more argument, the last: a zeroed global buffer of the map's
/// `counter_bytes`. Save that buffer after the launches, and give it to `bbprof decode`.
///
/// A Vulkan shader takes the buffer's device address in the two specialisation constants that the
/// map's `shaders.buffer` names, or the buffer itself at `--descriptor`.
#[derive(Parser)]
#[command(
    name = "spv-instrument",
    version,
    after_help = "\
Examples:
  spv-instrument in.spv
  spv-instrument in.spv -o counted.spv --features atomics64,subgroups --local-memory 0
  spv-instrument shader.spv --descriptor 1.0"
)]
pub(crate) struct Command {
    /// The module, or - for standard input
    #[arg(value_name = "IN.spv")]
    input: PathBuf,
    /// Where to write the module; its map goes to OUT.map.json [default: IN.instrumented.spv]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// `tuned`, or `every-block` for a plain atomic add in each block; the counts are the same
    #[arg(long, default_value_t, value_parser = crate::detail::placement())]
    placement: Placement,
    #[command(flatten)]
    details: Details,
    /// What the device has for counters to use [default: only what the module needs already]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    features: Option<Vec<Feature>>,
    /// Local memory that each kernel may take for counters [default: what is left of 16 KiB]
    #[arg(long, value_name = "BYTES")]
    local_memory: Option<u32>,
    /// Also count calls from other modules, as is always done for a module without kernels
    #[arg(long)]
    library: bool,
    /// Give a shader its counters as this storage buffer [default: by their device address]
    #[arg(long, value_name = "SET.BINDING", value_parser = descriptor)]
    descriptor: Option<[u32; 2]>,
    /// Keep a fragment shader's early depth tests where it allows that; not with alpha-to-coverage
    #[arg(long)]
    early_tests: bool,
    /// How many invocations of a shader share a cooperative matrix [default: 32]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=128))]
    subgroup_size: Option<u32>,
}

fn descriptor(text: &str) -> Result<[u32; 2]> {
    let (set, binding) = text.split_once('.').context("expected a set and a binding, as in 1.0")?;
    Ok([set.parse()?, binding.parse()?])
}

#[derive(Clone, Copy, ValueEnum)]
enum Feature {
    None,
    Int64,
    Atomics64,
    Subgroups,
}

impl Feature {
    fn flags(self) -> Features {
        match self {
            Self::None => Features::empty(),
            Self::Int64 => Features::INT64,
            Self::Atomics64 => Features::ATOMICS64,
            Self::Subgroups => Features::SUBGROUPS,
        }
    }
}

/// Runs `spv-instrument`.
pub fn main() -> ExitCode {
    terminal::conclude(run(Command::parse()).map(|()| ExitCode::SUCCESS))
}

fn run(command: Command) -> Result<()> {
    let mut options = Options::default();
    let chosen = command.details.options(command.placement)?;
    options.placement = chosen.placement;
    options.memory = (chosen.memory || chosen.warps).then_some(chosen.trace);
    options.features = command.features.map(|list| list.into_iter().map(Feature::flags).collect());
    options.local_memory = command.local_memory;
    options.library = command.library;
    (options.descriptor, options.early_tests) = (command.descriptor, command.early_tests);
    options.subgroup_size = command.subgroup_size;
    let module = files::open(&command.input, limits::MODULE_BYTES, Module::parse)?;
    let outputs = ModuleOutputs::new(&command.input, command.output.as_deref(), "spv")?;
    progress::step("adding counters");
    let counted =
        instrument(&module, options).with_context(|| command.input.display().to_string())?;
    outputs.write(&counted.bytes, &counted.map)?;
    // Freeing a large listing takes as long as writing it, and the process ends here.
    std::mem::forget(counted);
    Ok(())
}
