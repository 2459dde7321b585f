//! The rules of the environments that load SPIR-V.

mod constants;
pub(crate) mod opencl;
mod types;
pub(crate) mod vulkan;

use spirv::{AddressingModel, ExecutionModel, Op};

pub(crate) use constants::Constants;
pub(crate) use types::{Shape, Types};

use crate::edit::Section;
use crate::{Error, Index, Inst};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Environment {
    OpenCl { pointer_bytes: u64 },
    Vulkan,
}

impl Environment {
    pub(crate) fn of(index: &Index) -> Result<Self, Error> {
        let model = index.section(Section::MemoryModel).find(|inst| inst.is(Op::MemoryModel));
        let missing = || index.module.truncated(index.module.len(), "OpMemoryModel is missing");
        let model = model.ok_or_else(missing)?;
        // A kernel may declare Shader too, as llvm-spirv does for a bit reversal.
        let is_kernel = |entry: &Inst| entry.word(0) == ExecutionModel::Kernel as u32;
        let (kernels, shaders) = (
            index.entry_points.iter().all(is_kernel),
            index.entry_points.iter().all(|entry| vulkan::stage(*entry).is_some()),
        );
        match AddressingModel::from_u32(model.word(0)) {
            Some(AddressingModel::Physical32) if kernels => Ok(Self::OpenCl { pointer_bytes: 4 }),
            Some(AddressingModel::Physical64) if kernels => Ok(Self::OpenCl { pointer_bytes: 8 }),
            Some(AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64)
                if shaders =>
            {
                Ok(Self::Vulkan)
            }
            _ => Err(index
                .module
                .malformed(model.at, "the addressing does not suit the entry points")),
        }
    }
}
