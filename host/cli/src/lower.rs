//! `bbprof lower`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bbprof_counters::limits;
use bbprof_lower::{Host, Options, lower};
use bbprof_runtime::Specialisation;
use bbprof_spirv_rw::Module;

use crate::files::{self, Output};
use crate::{launch, progress, terminal};

/// Translates OpenCL SPIR-V to PTX, for NVIDIA GPUs
#[derive(clap::Args)]
#[command(after_help = "\
Functions such as sin and pow come from libclc's spirv64-mesa3d-.spv. If no package has installed
that file, name it in BBPROF_LIBCLC.

Examples:
  bbprof lower in.spv -o out.ptx
  bbprof lower in.spv -o out.ptx --kernel blur --spec-constant 3=u32:7 --host opencl")]
pub(crate) struct Lower {
    /// The module, or - for standard input
    #[arg(value_name = "IN.spv")]
    input: PathBuf,
    /// Where to write the PTX
    #[arg(short, long, value_name = "OUT.ptx", default_value = "-")]
    output: PathBuf,
    /// Lower only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The value of a specialisation constant, as in 3=u32:7
    #[arg(long = "spec-constant", value_name = "ID=SPEC", value_parser = launch::specialisation)]
    constants: Vec<Specialisation>,
    /// The oldest GPU to run on, from sm_70 up
    #[arg(long, value_name = "sm_NN", default_value = "sm_80", value_parser = architecture)]
    arch: u32,
    /// The API that will load it
    #[arg(long, value_enum, default_value_t = Api::Cuda)]
    host: Api,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Api {
    Cuda,
    Opencl,
}

fn architecture(text: &str) -> Result<u32> {
    let number = text.trim_start_matches("sm_").trim_end_matches(['a', 'f']);
    number.parse().ok().context("expected an architecture, as in sm_90")
}

impl Lower {
    pub(crate) fn run(self) -> Result<()> {
        let mut options = Options::default();
        (options.kernel, options.architecture) = (self.kernel, self.arch);
        options.constants = self.constants.into_iter().map(|own| (own.id, own.bytes)).collect();
        options.host = match self.host {
            Api::Cuda => Host::Cuda,
            Api::Opencl => Host::OpenCl,
        };
        let module = files::open(&self.input, limits::MODULE_BYTES, Module::parse)?;
        let output = Output::new(&self.output, &[&self.input])?;
        progress::step("lowering");
        let lowered = lower(&module, &options).with_context(|| self.input.display().to_string())?;
        output.write(lowered.ptx.as_bytes())?;
        if lowered.enqueues {
            terminal::say("note: it enqueues kernels: link it with CUDA's libcudadevrt.a");
        }
        Ok(())
    }
}
