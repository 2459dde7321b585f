//! The benchmarks. `scripts/bench [PART...]` builds and runs them.
#![allow(clippy::print_stdout, reason = "the tables are its product")]

mod cliffs;
mod directives;
mod gpu;
mod lowered;
mod measure;
mod memory;
mod merge;
mod oclgrind;
mod offload;
mod overhead;
mod ptx_speed;
mod scaling;
mod shaders;
mod spirv_speed;

use anyhow::{Result, bail};

type Part = fn() -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("overhead", overhead::run),
    ("spirv-speed", spirv_speed::run),
    ("ptx-speed", ptx_speed::run),
    ("scaling", scaling::run),
    ("merge", merge::run),
    ("gpu", gpu::run),
    ("cliffs", cliffs::run),
    ("memory", memory::run),
    ("lowered", lowered::run),
    ("offload", offload::run),
    ("cc", directives::on_cpu),
    ("cc-gpu", directives::on_gpu),
    ("vulkan", shaders::on_cpu),
    ("vulkan-gpu", shaders::on_gpu),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("no part is called {unknown:?}; there are {}", names.join(", "));
    }
    for (name, run) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run()?;
            println!();
        }
    }
    Ok(())
}
