//! What OpenCL adds to SPIR-V: physical addresses, its layout of types, its built-in variables,
//! its local memory and its description of arguments.

mod arguments;
mod built_ins;
mod local_memory;
mod types;

use spirv::{AddressingModel, ExecutionModel, Op};

pub(crate) use arguments::describe_added_argument;
pub(crate) use built_ins::BuiltIns;
pub(crate) use local_memory::LocalMemory;
pub(crate) use types::{Types, space_of};

use crate::edit::{Editor, Section, literal};
use crate::{Error, Id, Index, Inst, Module};

impl<'m> Index<'m> {
    /// Indexes `module`, which must be one of OpenCL's.
    pub fn new(module: &'m Module) -> Result<Self, Error> {
        let index = Self::of_any(module)?;
        pointer_bytes(&index)?;
        index.check_references()?;
        Ok(index)
    }
}

/// The set of OpenCL's built-in functions, which is imported if the original lacks it.
pub(crate) fn std_library(out: &mut Editor) -> Id {
    out.index.opencl_std().unwrap_or_else(|| {
        let id = out.fresh();
        out.append(
            Section::Imports,
            Op::ExtInstImport,
            &[&[id.0], &literal("OpenCL.std")[..]].concat(),
        );
        id
    })
}

/// The size of a pointer, which only a module for OpenCL has.
fn pointer_bytes(index: &Index) -> Result<u64, Error> {
    let model = index.section(Section::MemoryModel).find(|inst| inst.is(Op::MemoryModel));
    let missing = || index.module.truncated(index.module.len(), "OpMemoryModel is missing");
    let is_kernel = |entry: &Inst| entry.word(0) == ExecutionModel::Kernel as u32;
    // A kernel may declare Shader too, as llvm-spirv does for a bit reversal.
    if !index.entry_points.iter().all(is_kernel) {
        return Err(Error::Shader);
    }
    match AddressingModel::from_u32(model.ok_or_else(missing)?.word(0)) {
        Some(AddressingModel::Physical32) => Ok(4),
        Some(AddressingModel::Physical64) => Ok(8),
        _ => Err(Error::Shader),
    }
}
