//! `ptx-instrument`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bbprof_counters::{Delivery, Placement, TraceOptions, limits};
use bbprof_ptx_rw::{Buffer, Module, Options, instrument_with};
use clap::{Parser, ValueEnum};

use crate::detail::Detail;
use crate::files::{self, ModuleOutputs};
use crate::{progress, terminal};

/// Splices counters into a PTX module, for those who launch it themselves.
///
/// Under CUDA the counters are a variable of the module, which the map names, and launches need no
/// change. Save that variable after the launches, and give it to `bbprof decode`.
#[derive(Parser)]
#[command(
    name = "ptx-instrument",
    version,
    after_help = "\
Examples:
  ptx-instrument in.ptx
  ptx-instrument in.ptx -o counted.ptx --detail warps --max-registers 64 --max-registers gemm=128"
)]
pub(crate) struct Command {
    /// The module, or - for standard input
    #[arg(value_name = "IN.ptx")]
    input: PathBuf,
    /// Where to write the module; its map goes to OUT.map.json [default: IN.instrumented.ptx]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// `tuned`, or `every-block` for a plain atomic add in each block; the counts are the same
    #[arg(long, default_value_t, value_parser = crate::detail::placement())]
    placement: Placement,
    /// How much to count
    #[arg(long, value_enum, default_value_t)]
    detail: Detail,
    /// The most registers per thread, for one kernel or for all
    #[arg(long, value_name = "[KERNEL=]N", value_parser = cap)]
    max_registers: Vec<(Option<String>, u32)>,
    /// How the counters reach the code [default: argument for PTX from OpenCL, else variable]
    #[arg(long, value_enum)]
    delivery: Option<By>,
    /// The module will be linked with others; assumed if it has no kernel or calls out
    #[arg(long)]
    library: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    /// A variable of the module
    Variable,
    /// One more kernel argument, the last
    Argument,
}

fn cap(text: &str) -> Result<(Option<String>, u32)> {
    let (kernel, count) =
        text.split_once('=').map_or((None, text), |(name, n)| (Some(name.into()), n));
    let count = count.parse().ok().filter(|count| (16..=255).contains(count));
    Ok((kernel, count.context("expected a number from 16 to 255")?))
}

/// Runs `ptx-instrument`.
pub fn main() -> ExitCode {
    terminal::conclude(run(Command::parse()).map(|()| ExitCode::SUCCESS))
}

fn run(mut command: Command) -> Result<()> {
    let module = files::open(&command.input, limits::MODULE_BYTES, Module::parse)?;
    let outputs = ModuleOutputs::new(&command.input, command.output.as_deref(), "ptx")?;
    let mut options = Options {
        placement: command.placement,
        warps: command.detail == Detail::Warps,
        buffer: match (command.delivery, module.is_from_opencl()) {
            (Some(By::Argument), _) | (None, true) => Buffer::Argument,
            (Some(By::Variable), _) | (None, false) => Buffer::Variable,
        },
        library: command.library,
        ..Options::default()
    };
    // A cap for one kernel wins over one for all.
    command.max_registers.sort_by_key(|(kernel, _)| kernel.is_some());
    for (wanted, cap) in &command.max_registers {
        let is_meant = |name: &&str| wanted.as_deref().is_none_or(|wanted| wanted == *name);
        let mut kernels = module.kernels().filter(is_meant).peekable();
        ensure!(
            kernels.peek().is_some() || wanted.is_none(),
            "--max-registers: there is no kernel {:?}\nhelp: `bbprof inspect` lists them",
            wanted.as_deref().unwrap_or_default()
        );
        options.max_registers.extend(kernels.map(|name| (name.into(), *cap)));
    }
    progress::step("adding counters");
    let memory = (command.detail == Detail::Memory).then(TraceOptions::default);
    let counted = instrument_with(&module, &options, memory)
        .with_context(|| command.input.display().to_string())?;
    outputs.write(counted.text.as_bytes(), &counted.map)?;
    terminal::say(&match &counted.map.delivery {
        Delivery::Variable { name } => format!("it is the module's variable {name}"),
        Delivery::Argument { .. } => "pass it, zeroed, as each kernel's last argument".into(),
    });
    // Freeing a large listing takes as long as writing it, and the process ends here.
    std::mem::forget(counted);
    Ok(())
}
