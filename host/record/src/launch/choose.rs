//! Finds the kernel that the user means, among the modules of a file.

use bbprof_counters::{Kernel, ParameterKind, Space};
use bbprof_pipeline::{Module, Target};
use bbprof_runtime::{Device, Machine};

use super::error::LaunchError;

/// A kernel, and the modules that have it: an executable can hold one for each of several targets.
#[derive(Debug)]
pub struct FoundKernel {
    pub(super) kernel: Kernel,
    modules: Vec<Module>,
}

impl FoundKernel {
    /// The kernel of `modules` that has the `wanted` name, mangled or not, or else their only one.
    pub fn among(modules: Vec<Module>, wanted: Option<&str>) -> Result<Self, LaunchError> {
        let mut kernels = Vec::new();
        for module in &modules {
            if !module.shader_entries()?.is_empty() {
                return Err(LaunchError::Shader);
            }
            kernels
                .push(Vec::from_iter(module.describe()?.kernels.into_iter().filter(is_for_host)));
        }
        let kernel = find(kernels.iter().flatten().collect(), wanted)?.clone();
        let has_it = |kernels: &[Kernel]| kernels.iter().any(|own| own.name == kernel.name);
        let modules = modules.into_iter().zip(&kernels).filter(|(_, own)| has_it(own));
        let modules = modules.map(|(module, _)| module).collect();
        Ok(Self { kernel, modules })
    }

    /// Its name and its parameters.
    pub fn signature(&self) -> &Kernel {
        &self.kernel
    }

    /// The device, and the module for it: the newest target that it runs, or else the oldest, of
    /// which the driver will say why it does not.
    pub(super) fn place<'a>(
        &self,
        machine: &'a Machine,
        wanted: Option<&str>,
    ) -> Result<(&'a Device, &Module), LaunchError> {
        let first = self.modules.first().ok_or(LaunchError::Library)?;
        let needs_opencl = matches!(first, Module::Ptx(module) if module.is_from_opencl());
        let usual = needs_opencl
            .then_some("NVIDIA OpenCL")
            .filter(|name| machine.choose(first.ir(), Some(name)).is_ok());
        let device = machine.choose(first.ir(), wanted.or(usual))?;
        let fitness = |module: &&Module| match (module, &device.target) {
            (Module::Ptx(module), &Target::Cuda { architecture }) => {
                let own = module.architecture();
                let runs = match module.target().chars().last() {
                    Some('a') => own == architecture,
                    Some('f') => own <= architecture && own / 10 == architecture / 10,
                    _ => own <= architecture,
                };
                (runs, if runs { own } else { u32::MAX - own })
            }
            _ => (module.ir() == first.ir(), 0),
        };
        Ok((device, self.modules.iter().rev().max_by_key(fitness).unwrap_or(first)))
    }
}

/// A block that the device enqueues takes a generic pointer, which no host can pass.
fn is_for_host(kernel: &Kernel) -> bool {
    let is_generic =
        |kind: &_| matches!(kind, ParameterKind::Pointer { space: Space::Generic, .. });
    !kernel.parameters.iter().any(|parameter| is_generic(&parameter.kind))
}

fn find<'a>(mut kernels: Vec<&'a Kernel>, wanted: Option<&str>) -> Result<&'a Kernel, LaunchError> {
    let mut seen = std::collections::HashSet::new();
    kernels.retain(|kernel| seen.insert(&kernel.name));
    if kernels.is_empty() {
        return Err(LaunchError::Library);
    }
    if let Some(exact) = kernels.iter().find(|kernel| Some(&*kernel.name) == wanted) {
        return Ok(exact);
    }
    // A mangled name spells each of its parts after its length.
    let part = wanted.map(|wanted| format!("{}{wanted}", wanted.len()));
    let fits = |kernel: &&Kernel| {
        part.as_ref().is_none_or(|part| kernel.name.starts_with("_Z") && kernel.name.contains(part))
    };
    let fitting: Vec<&Kernel> = kernels.iter().copied().filter(fits).collect();
    let listed = |kernels: &[&Kernel]| kernels.iter().copied().cloned().collect();
    match (&fitting[..], wanted) {
        ([only], _) => Ok(only),
        ([], Some(wanted)) => {
            Err(LaunchError::NoSuchKernel { wanted: wanted.into(), found: listed(&kernels) })
        }
        _ => Err(LaunchError::SeveralKernels(listed(&fitting))),
    }
}
