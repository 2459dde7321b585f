//! Finds the kernel that the user means, among the modules of a file.

use std::path::Path;

use anyhow::{Context, Result, bail};
use bbprof_counters::{Kernel, ParameterKind, Space};
use bbprof_pipeline::{Module, Target};
use bbprof_runtime::{Device, Machine};

use crate::files;

/// A kernel, and the modules that have it: an executable can hold one for each of several targets.
pub(super) struct Choice {
    pub(super) kernel: Kernel,
    modules: Vec<Module>,
}

impl Choice {
    pub(super) fn new(file: &Path, wanted: Option<&str>) -> Result<Self> {
        let modules = files::open_modules(file)?;
        let choose = || {
            let mut kernels = Vec::new();
            for module in &modules {
                kernels.push(Vec::from_iter(
                    module.describe()?.kernels.into_iter().filter(is_for_host),
                ));
            }
            let kernel = find(kernels.iter().flatten().collect(), wanted)?.clone();
            let has_it = |kernels: &[Kernel]| kernels.iter().any(|own| own.name == kernel.name);
            let modules = modules.into_iter().zip(&kernels).filter(|(_, own)| has_it(own));
            let modules = modules.map(|(module, _)| module).collect();
            anyhow::Ok(Self { kernel, modules })
        };
        choose().with_context(|| file.display().to_string())
    }

    /// The device, and the module for it: the newest target that it runs, or else the oldest, of
    /// which the driver will say why it does not.
    pub(super) fn place<'a>(
        &self,
        machine: &'a Machine,
        wanted: Option<&str>,
    ) -> Result<(&'a Device, &Module)> {
        let first = self.modules.first().context("no module has the kernel")?;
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

fn find<'a>(mut kernels: Vec<&'a Kernel>, wanted: Option<&str>) -> Result<&'a Kernel> {
    const LISTED: usize = 20;
    let mut seen = std::collections::HashSet::new();
    kernels.retain(|kernel| seen.insert(&kernel.name));
    if kernels.is_empty() {
        bail!(
            "the module has no kernel: it is a library\n\
             help: link it with a module that has one, or instrument it for your own host code"
        );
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
    let (problem, shown) = match (&fitting[..], wanted) {
        ([only], _) => return Ok(only),
        ([], Some(wanted)) => (format!("there is no kernel {wanted:?}"), kernels),
        _ => (format!("there are {} kernels", fitting.len()), fitting),
    };
    let list: String = shown.iter().take(LISTED).map(|k| format!("found: {k}\n")).collect();
    bail!("{problem}\n{list}help: choose one with --kernel NAME; `bbprof inspect` lists all")
}
