//! `bbprof devices`.

use std::fmt::Write;

use anyhow::Result;
use bbprof_counters::Ir;
use bbprof_runtime::Machine;

use crate::terminal;

const GET_SPIRV: &str = "\
No device here loads SPIR-V. PoCL 7 or newer does, on any CPU, and installs without root:
  conda create -p ~/pocl -c conda-forge pocl-cpu=7.1 ocl-icd
  export OPENCL_DYLIB_PATH=~/pocl/lib/libOpenCL.so.1
Without conda, `scripts/tools.py pocl` in bbprof's sources installs the same into .tools/pocl.";

const GET_PTX: &str = "\
No device here loads PTX. That takes an NVIDIA GPU and its driver, and no CUDA toolkit. If there is
one, check that `nvidia-smi` lists it and that CUDA_VISIBLE_DEVICES does not hide it; a container
needs `--gpus all`. `ptx-instrument`, `bbprof inspect` and `bbprof extract` need no GPU.";

/// Lists the devices here, what each can do, and how to get what is missing
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bbprof devices    # then pass a device's number, or a part of its name, to --device")]
pub(crate) struct Devices {}

impl Devices {
    pub(crate) fn run(self) -> Result<()> {
        let machine = Machine::survey();
        let mut text = String::new();
        for (number, device) in machine.devices.iter().enumerate() {
            writeln!(text, "{number}: {device}")?;
            let loads: Vec<String> = device.loads.iter().map(Ir::to_string).collect();
            let loads =
                if loads.is_empty() { "neither SPIR-V nor PTX".into() } else { loads.join(", ") };
            writeln!(text, "   loads: {loads}")?;
            if !device.abilities.is_empty() {
                writeln!(text, "   has: {}", device.abilities.join(", "))?;
            }
        }
        for missing in &machine.missing {
            writeln!(text, "found {missing}")?;
        }
        if machine.choose(Ir::Spirv, None).is_err() {
            writeln!(text, "\n{GET_SPIRV}")?;
        }
        if machine.choose(Ir::Ptx, None).is_err() {
            writeln!(text, "\n{GET_PTX}")?;
        }
        terminal::print(terminal::harmless(&text))
    }
}
