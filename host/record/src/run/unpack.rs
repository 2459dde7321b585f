//! Finds the PTX of what a CUDA application loads.

use bbprof_pipeline::{DevicePtx, Module, ptx_for_devices};
use bbprof_protocol::{BuildInput, Ptx, Reason, SkipCode};

use crate::modules::Modules;
use crate::reasons::{not_ptx, refused};

/// The PTX behind `image` that devices of `architecture` and of the `others` can run, or the reason
/// to skip it.
pub(super) fn unpack(
    modules: &Modules,
    image: Vec<u8>,
    architecture: u32,
    others: &[u32],
) -> Result<Ptx, Reason> {
    // A compiler's own PTX comes first, since the copy in a cubin has no lines.
    let remembered =
        image.starts_with(b"\x7fELF").then(|| modules.recall(BuildInput::Binary(image.clone())));
    let (found, sources) = match remembered {
        Some(Ok(BuildInput::Ptx(ptx))) => (DevicePtx::of_cubin(&image, ptx.code), ptx.sources),
        _ => (ptx_for_devices(&image, architecture, others), Vec::new()),
    };
    let DevicePtx { text: code, machine_code, compiler_options, missing, .. } =
        found.map_err(refused)?;
    if let Some(variable) = missing.variables.first() {
        return Err(SkipCode::NoPtx.because(format!(
            "its module has the variable {variable} as machine code and not as PTX; add \
             `-gencode arch=compute_{architecture},code=compute_{architecture}`"
        )));
    }
    let missing_kernels = missing.kernels.into_iter().collect();
    let mut ptx = Ptx { code, missing_kernels, compiler_options, sources, ..Ptx::default() };
    let Module::Ptx(module) = Module::parse(&ptx.code).map_err(refused)? else {
        return Err(not_ptx());
    };
    ptx.kernels = module.kernels().map(String::from).collect();
    if ptx.kernels.iter().any(|name| name.contains("cuda_device_runtime")) {
        return Err(SkipCode::ClosedLibrary.because("it belongs to NVIDIA's device runtime"));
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
