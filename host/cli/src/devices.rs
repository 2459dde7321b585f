//! `bbprof devices`.

use std::fmt::Write;

use anyhow::Result;
use bbprof_counters::Ir;
use bbprof_runtime::Machine;

use crate::{progress, terminal};

const GET_SPIRV: &str = "\
No device here loads SPIR-V. PoCL 7 or newer does, on any CPU, and installs without root:
  conda create -p ~/pocl -c conda-forge pocl-cpu=7.1 ocl-icd
  export OPENCL_DYLIB_PATH=~/pocl/lib/libOpenCL.so.1
  export LD_LIBRARY_PATH=~/pocl/lib    # for the applications under `bbprof run`
Without conda, `scripts/tools.py pocl` in bbprof's sources installs the same into .tools/pocl.";

const GET_PTX: &str = "\
No device here loads PTX. That takes an NVIDIA GPU and its driver, and no CUDA toolkit. If there is
one, check that `nvidia-smi` lists it and that CUDA_VISIBLE_DEVICES does not hide it; a container
needs `--gpus all`. `ptx-instrument`, `bbprof inspect` and `bbprof extract` need no GPU.";

const GET_VULKAN: &str = "\
No device here runs Vulkan. Mesa's lavapipe does, on any CPU, and installs without root:
  conda create -p ~/vulkan -c conda-forge mesa-lavapipe libvulkan-loader
  export LD_LIBRARY_PATH=~/vulkan/lib
  export VK_ADD_DRIVER_FILES=~/vulkan/share/vulkan/icd.d";

const GET_TOOLS: &str = "\
`bbprof run` needs clang and llvm-spirv of one release for OpenCL programs that come as source, and
spirv-link for those that are linked. NVIDIA's devices need none of them.
  conda create -p ~/spirv -c conda-forge clang=19 llvm-spirv-19 spirv-tools
  export BBPROF_CLANG=~/spirv/bin/clang    # the others are found beside it";

const GET_LINKER: &str = "\
PoCL needs the linker `ld`, which is not on PATH. Without it, launches succeed and nothing runs.
Install binutils.";

/// Lists the devices here, what each can do, and how to get what is missing
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  bbprof devices    # then pass a device's number, or a part of its name, to --device")]
pub(crate) struct Devices {}

impl Devices {
    pub(crate) fn run(self) -> Result<()> {
        progress::step("looking for devices");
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
        let of_vulkan = bbprof_runtime::vulkan_devices();
        for device in &of_vulkan {
            let (major, minor) = device.version;
            writeln!(text, "Vulkan: {} (Vulkan {major}.{minor})", device.name)?;
            writeln!(
                text,
                "   {}",
                match device.has_addresses {
                    true => "counts shaders under `bbprof run`",
                    false => "has no buffer addresses, so `bbprof run` only times its shaders",
                }
            )?;
        }
        for missing in &machine.missing {
            writeln!(text, "found {missing}")?;
        }
        let tools = bbprof_record::tools_found();
        for (name, path) in &tools {
            match path {
                Some(path) => writeln!(text, "found {name} at {}", path.display())?,
                None => writeln!(text, "found no {name}")?,
            }
        }
        if machine.choose(Ir::Spirv, None).is_err() {
            writeln!(text, "\n{GET_SPIRV}")?;
        } else if tools.iter().any(|(_, path)| path.is_none()) {
            writeln!(text, "\n{GET_TOOLS}")?;
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let has_linker = std::env::split_paths(&path).any(|folder| folder.join("ld").is_file());
        if !has_linker && machine.choose(Ir::Spirv, Some("PoCL")).is_ok() {
            writeln!(text, "\n{GET_LINKER}")?;
        }
        if machine.choose(Ir::Ptx, None).is_err() {
            writeln!(text, "\n{GET_PTX}")?;
        }
        if of_vulkan.is_empty() {
            writeln!(text, "\n{GET_VULKAN}")?;
        }
        terminal::print(terminal::harmless(&text))
    }
}
