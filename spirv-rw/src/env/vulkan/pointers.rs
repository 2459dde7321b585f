//! Where logical pointers come from, and which memory is behind them.

use bbprof_counters::Space;
use spirv::{Decoration, Op, StorageClass};

use crate::env::Types;
use crate::{Id, Index, Inst};

/// How many access chains are followed.
const LONGEST: usize = 32;

/// A pointer as its origin, and the indexes that lead from there.
pub(crate) struct Chain<'m> {
    pub(crate) origin: Inst<'m>,
    pub(crate) indexes: Vec<Id>,
}

impl<'m> Chain<'m> {
    pub(crate) fn of(index: &Index<'m>, pointer: Id) -> Option<Self> {
        let mut chain = Self { origin: index.definition(pointer)?, indexes: Vec::new() };
        for _ in 0..LONGEST {
            let Some(Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject) =
                chain.origin.op()
            else {
                break;
            };
            chain.indexes.splice(0..0, chain.origin.operands.iter().skip(3).map(|&id| Id(id)));
            chain.origin = index.definition(chain.origin.id(2))?;
        }
        Some(chain)
    }
}

/// Nothing, for what drivers keep in registers: inputs, outputs, handles, and variables with fixed indexes.
pub(crate) fn space_behind(index: &Index, types: &Types, pointer: Id) -> Option<Space> {
    match types.get(index.type_of(pointer)).pointer?.0 {
        StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => Some(Space::Global),
        StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT => Some(Space::Local),
        StorageClass::PushConstant | StorageClass::ShaderRecordBufferKHR => Some(Space::Constant),
        StorageClass::Image => Some(Space::Image),
        StorageClass::Uniform => {
            let block = types.get(Chain::of(index, pointer)?.origin.id(0)).pointer?.1;
            let array = index.definition(block).filter(|ty| !ty.is(Op::TypeStruct));
            let is_storage =
                index.decoration(array.map_or(block, |ty| ty.id(1)), Decoration::BufferBlock);
            Some(if is_storage.is_some() { Space::Global } else { Space::Constant })
        }
        StorageClass::Function | StorageClass::Private => {
            let indexes = Chain::of(index, pointer)?.indexes;
            indexes.iter().any(|&id| types.constants.get(id).is_none()).then_some(Space::Private)
        }
        _ => None,
    }
}
