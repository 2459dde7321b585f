//! What OpenCL adds to SPIR-V: its address spaces, its built-in variables,
//! its local memory and its description of arguments.

mod arguments;
mod built_ins;
mod local_memory;

use bbprof_counters::Space;
use spirv::{Op, StorageClass};

pub(crate) use arguments::describe_added_argument;
pub(crate) use built_ins::BuiltIns;
pub(crate) use local_memory::LocalMemory;

use super::Environment;
use crate::edit::{Editor, Section, Set, literal};
use crate::{Error, Id, Index, Module};

impl<'m> Index<'m> {
    /// Indexes `module`, which must be one of OpenCL's.
    pub fn new(module: &'m Module) -> Result<Self, Error> {
        let index = Self::of_any(module)?;
        if Environment::of(&index)? == Environment::Vulkan {
            return Err(Error::Shader);
        }
        index.check_references()?;
        Ok(index)
    }
}

/// The set of OpenCL's built-in functions, which is imported if the original lacks it.
pub(crate) fn std_library(out: &mut Editor) -> Id {
    out.index.import(&Set::OpenClStd).unwrap_or_else(|| {
        let id = out.fresh();
        out.append(
            Section::Imports,
            Op::ExtInstImport,
            &[&[id.0], &literal("OpenCL.std")[..]].concat(),
        );
        id
    })
}

/// The memory behind a storage class. Built-in variables are not in memory.
pub(crate) fn space_of(class: StorageClass) -> Option<Space> {
    match class {
        StorageClass::Input => None,
        StorageClass::Workgroup => Some(Space::Local),
        StorageClass::UniformConstant => Some(Space::Constant),
        StorageClass::Function | StorageClass::Private => Some(Space::Private),
        StorageClass::Generic => Some(Space::Generic),
        StorageClass::Image => Some(Space::Image),
        _ => Some(Space::Global),
    }
}
