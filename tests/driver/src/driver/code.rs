//! Modules, libraries, their kernels, and links.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::launches::USUAL_SHARED_BYTES;
use super::{ContextId, DeviceId, Driver, KernelId, LibraryId, ModuleId, Result, Status, image};
use crate::error::{LoadError, report};
use crate::program::{Function, FunctionId, Program};

/// A program, with variables in one context.
pub(crate) struct Module {
    pub(super) context: ContextId,
    pub(super) program: Arc<Program>,
    pub(super) variables: Arc<[u64]>,
    pub(crate) kernels: BTreeMap<FunctionId, KernelId>,
    /// The library that it was loaded for.
    library: Option<LibraryId>,
}

/// A program that becomes a module in each context that uses it.
pub(crate) struct Library {
    program: Arc<Program>,
    pub(crate) kernels: BTreeMap<FunctionId, KernelId>,
}

#[derive(Clone, Copy)]
enum Owner {
    Module(ModuleId),
    Library(LibraryId),
}

#[derive(Clone)]
pub(crate) struct Kernel {
    owner: Owner,
    pub(crate) program: Arc<Program>,
    pub(super) id: FunctionId,
    pub(crate) most_dynamic_shared: u32,
}

impl Kernel {
    pub(crate) fn function(&self) -> &Function {
        &self.program[self.id]
    }

    /// Only a `CUfunction` has one.
    pub(crate) fn module(&self) -> Result<ModuleId> {
        if let Owner::Module(id) = self.owner { Ok(id) } else { Err(Status::InvalidHandle) }
    }

    /// Only a `CUkernel` has one.
    pub(crate) fn library(&self) -> Result<LibraryId> {
        if let Owner::Library(id) = self.owner { Ok(id) } else { Err(Status::InvalidHandle) }
    }
}

#[derive(Default)]
pub(crate) struct Link {
    pub(crate) modules: Vec<Vec<u8>>,
    pub(crate) most_registers: Option<u8>,
    /// The link owns its result.
    pub(crate) cubin: Vec<u8>,
}

impl Link {
    pub(crate) fn complete(&mut self) -> std::result::Result<(), LoadError> {
        self.cubin = image::cubin(&self.modules, self.most_registers);
        image::program(&self.cubin, 0).map(drop)
    }
}

impl From<LoadError> for Status {
    fn from(error: LoadError) -> Self {
        report(error);
        Self::InvalidPtx
    }
}

impl Driver {
    fn kernels_of(
        &mut self,
        owner: Owner,
        program: &Arc<Program>,
    ) -> BTreeMap<FunctionId, KernelId> {
        let most_dynamic_shared = USUAL_SHARED_BYTES;
        let kernel = |id| Kernel { owner, program: program.clone(), id, most_dynamic_shared };
        program.kernels().map(|id| (id, self.kernels.add(kernel(id)))).collect()
    }

    pub(crate) fn check_target(&mut self, program: &Program, device: DeviceId) -> Result<()> {
        let (target, device) = (program.target, self.device(device)?.architecture);
        if target > device { Err(LoadError::Target { target, device }.into()) } else { Ok(()) }
    }

    pub(crate) fn current_architecture(&mut self) -> Result<u32> {
        let device = self.context()?.device;
        Ok(self.device(device)?.architecture)
    }

    /// A library has one program here, which all devices must run.
    pub(crate) fn oldest_architecture(&mut self) -> Result<u32> {
        Ok(self.devices()?.iter().map(|device| device.architecture).min().unwrap_or(0))
    }

    pub(crate) fn load_module(&mut self, program: Program) -> Result<ModuleId> {
        let context = self.current()?;
        self.instantiate(program.into(), context, None)
    }

    fn instantiate(
        &mut self,
        program: Arc<Program>,
        context: ContextId,
        library: Option<LibraryId>,
    ) -> Result<ModuleId> {
        let device = self.usable(context)?.device;
        self.check_target(&program, device)?;
        let variables = program.instantiate(&mut self.usable(context)?.memory).into();
        let kernels = BTreeMap::new();
        let id = self.modules.add(Module {
            context,
            program: program.clone(),
            variables,
            kernels,
            library,
        });
        self.modules.at(id)?.kernels = self.kernels_of(Owner::Module(id), &program);
        Ok(id)
    }

    pub(crate) fn unload_module(&mut self, id: ModuleId) -> Result<()> {
        let Module { context, program, variables, kernels, .. } = self.modules.take(id)?;
        kernels.values().for_each(|kernel| _ = self.kernels.remove(kernel));
        self.finish_context(context)?;
        let memory = &mut self.usable(context)?.memory;
        let placed = program.variables.iter().zip(variables.iter());
        placed.filter(|(one, _)| !one.is_shared).for_each(|(_, &start)| _ = memory.free(start));
        Ok(())
    }

    pub(crate) fn load_library(&mut self, program: Program) -> Result<LibraryId> {
        let program = Arc::new(program);
        let id = self.libraries.add(Library { program: program.clone(), kernels: BTreeMap::new() });
        self.libraries.at(id)?.kernels = self.kernels_of(Owner::Library(id), &program);
        Ok(id)
    }

    pub(crate) fn unload_library(&mut self, id: LibraryId) -> Result<()> {
        self.libraries
            .take(id)?
            .kernels
            .values()
            .for_each(|kernel| _ = self.kernels.remove(kernel));
        let modules = self.modules.such_that(|module| module.library == Some(id));
        modules.into_iter().try_for_each(|module| self.unload_module(module))
    }

    /// How `context` holds the library `id`.
    pub(crate) fn module_of(&mut self, id: LibraryId, context: ContextId) -> Result<ModuleId> {
        let program = self.libraries.at(id)?.program.clone();
        match self.modules.such_that(|one| (one.library, one.context) == (Some(id), context))[..] {
            [loaded] => Ok(loaded),
            _ => self.instantiate(program, context, Some(id)),
        }
    }

    /// The `CUfunction` that `id` is, or that it stands for in `context`.
    pub(crate) fn function_in(&mut self, id: KernelId, context: ContextId) -> Result<KernelId> {
        let Kernel { owner: Owner::Library(library), id: function, .. } = *self.kernels.at(id)?
        else {
            return Ok(id);
        };
        let module = self.module_of(library, context)?;
        Ok(self.modules.at(module)?.kernels[&function])
    }

    pub(crate) fn function_named(&mut self, module: ModuleId, name: &str) -> Result<KernelId> {
        let module = self.modules.at(module)?;
        module.program.kernel(name).map(|id| module.kernels[&id]).ok_or(Status::NotFound)
    }

    pub(crate) fn kernel_named(&mut self, library: LibraryId, name: &str) -> Result<KernelId> {
        let library = self.libraries.at(library)?;
        library.program.kernel(name).map(|id| library.kernels[&id]).ok_or(Status::NotFound)
    }

    /// The address and the size of a variable.
    pub(crate) fn variable_named(&mut self, module: ModuleId, name: &str) -> Result<(u64, usize)> {
        let module = self.modules.at(module)?;
        let mut placed = module.program.variables.iter().zip(module.variables.iter());
        let found = placed.find(|(variable, _)| !variable.is_shared && variable.name == name);
        found.map(|(variable, &start)| (start, variable.bytes.len())).ok_or(Status::NotFound)
    }
}
