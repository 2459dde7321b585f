//! Finds the PTX of what a CUDA application loads.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use bbprof_pipeline::{Module, ptx_for_device};
use bbprof_protocol::{Ptx, Recipe};

use super::modules::Modules;

/// The PTX behind `image` that a device of `architecture` can run, or the reason to skip it.
pub(super) fn unpack(modules: &Modules, image: Vec<u8>, architecture: u32) -> Result<Ptx, String> {
    let one_line = |error: bbprof_pipeline::Error| error.to_string().replace('\n', "; ");
    // NVRTC's own PTX comes first, since the copy in a cubin has no lines.
    let remembered =
        image.starts_with(b"\x7fELF").then(|| modules.recall(Recipe::Binary(image.clone())));
    let (mut ptx, machine_code) = match remembered {
        Some(Ok(Recipe::Ptx(ptx))) => (ptx, None),
        _ => {
            let found = ptx_for_device(&image, architecture).map_err(one_line)?;
            (Ptx { code: found.text, ..Ptx::default() }, found.machine_code)
        }
    };
    let Module::Ptx(module) = Module::parse(&ptx.code).map_err(one_line)? else {
        return Err("it is not PTX".into());
    };
    ptx.kernels = module.kernels().map(String::from).collect();
    if ptx.kernels.iter().any(|name| name.contains("cuda_device_runtime")) {
        return Err("it belongs to NVIDIA's device runtime".into());
    }
    let target = module.target();
    ptx.notes.extend(machine_code.filter(|code| code != target).map(|code| {
        format!(
            "These counts are of PTX for {target}. Without bbprof, machine code for {code} runs, \
             which may come from other source under `__CUDA_ARCH__`."
        )
    }));
    Ok(ptx)
}

/// A cache for CuPy inside ours. Its own has cubins that we did not see compiled, and so no PTX.
pub(super) fn cupy_cache(ours: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(ours.join("cupy")).ok()?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok().map(|()| folder)
}
