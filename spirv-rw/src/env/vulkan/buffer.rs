//! The counter buffer, as a shader reaches it.

use bbprof_counters::ShaderBuffer;
use rustc_hash::FxHashSet;
use spirv::{
    AddressingModel, Capability, Decoration, MemoryAccess, MemoryModel, MemorySemantics, Op, Scope,
    StorageClass,
};

use crate::edit::{Editor, Section, words};
use crate::{Error, Id, Index};

/// Applications number their own specialisation constants from 0.
const FIRST_CONSTANT: u32 = 1000;

/// The buffer as an array of unsigned integers of one width.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) element: Id,
    bytes: u32,
    /// The variable, or the address as two halves with the type of a pointer to it.
    source: (Id, Option<Id>),
    scope: Scope,
}

/// The ids that have `kind` as a decoration, each with its operand.
fn decorated<'m>(index: &Index<'m>, kind: Decoration) -> impl Iterator<Item = (Id, u32)> + use<'m> {
    let all = index.section(Section::Decorations);
    all.filter(move |inst| inst.is(Op::Decorate) && inst.word(1) == kind as u32)
        .map(|inst| (inst.id(0), inst.word(2)))
}

impl Buffer {
    /// The way to it: the `descriptor` that the user has named, or else an address.
    pub(crate) fn choose(
        index: &Index,
        descriptor: Option<[u32; 2]>,
    ) -> Result<ShaderBuffer, Error> {
        let Some([set, binding]) = descriptor else {
            let taken =
                FxHashSet::from_iter(decorated(index, Decoration::SpecId).map(|(_, id)| id));
            let mut free = (FIRST_CONSTANT..u32::MAX).filter(|id| !taken.contains(id));
            return Ok(ShaderBuffer::Address {
                constants: [0; 2].map(|_| free.next().unwrap_or(0)),
            });
        };
        let set_of =
            |id| index.decoration(id, Decoration::DescriptorSet).map_or(0, |own| own.word(2));
        match decorated(index, Decoration::Binding)
            .any(|(id, own)| own == binding && set_of(id) == set)
        {
            true => Err(Error::DescriptorTaken { set, binding }),
            false => Ok(ShaderBuffer::Descriptor { set, binding }),
        }
    }

    /// Declares what `way` needs, and a view for each of `widths`, in bytes.
    pub(crate) fn declare(out: &mut Editor, way: ShaderBuffer, widths: &[u32]) -> Vec<Self> {
        let index = out.index;
        let model = index.section(Section::MemoryModel).find(|inst| inst.is(Op::MemoryModel));
        let is_vulkans = model.is_some_and(|own| own.word(1) == MemoryModel::Vulkan as u32);
        let scope = if is_vulkans { Scope::QueueFamily } else { Scope::Device };
        let decorate = |out: &mut Editor, id: Id, kind: Decoration, more: &[u32]| {
            out.append(Section::Decorations, Op::Decorate, &[&[id.0, kind as u32], more].concat());
        };
        let mut address = Id::default();
        if let ShaderBuffer::Address { constants } = way {
            out.require(Capability::PhysicalStorageBufferAddresses);
            out.require_extension("SPV_KHR_physical_storage_buffer", (1, 5));
            let addressing = AddressingModel::PhysicalStorageBuffer64 as u32;
            model.inspect(|own| out.rewrite(*own, &[addressing, own.word(1)]));
            let u32 = out.ty(Op::TypeInt, &[32, 0]);
            let [lower, upper] = constants.map(|number| {
                let id = out.fresh();
                out.append(Section::Globals, Op::SpecConstant, words![u32, id, 0u32]);
                decorate(out, id, Decoration::SpecId, &[number]);
                id
            });
            let pair = out.ty(Op::TypeVector, words![u32, 2u32]);
            address = out.constant(Op::SpecConstantComposite, pair, words![lower, upper]);
        } else {
            out.require_extension("SPV_KHR_storage_buffer_storage_class", (1, 3));
        }
        let view = |&bytes: &u32| {
            let (element, array, block) =
                (out.ty(Op::TypeInt, &[8 * bytes, 0]), out.fresh(), out.fresh());
            out.append(Section::Globals, Op::TypeRuntimeArray, words![array, element]);
            out.append(Section::Globals, Op::TypeStruct, words![block, array]);
            decorate(out, array, Decoration::ArrayStride, &[bytes]);
            decorate(out, block, Decoration::Block, &[]);
            out.append(
                Section::Decorations,
                Op::MemberDecorate,
                words![block, 0u32, Decoration::Offset as u32, 0u32],
            );
            let source = match way {
                ShaderBuffer::Descriptor { set, binding } => {
                    let id = out.variable(StorageClass::StorageBuffer, block, None);
                    decorate(out, id, Decoration::DescriptorSet, &[set]);
                    decorate(out, id, Decoration::Binding, &[binding]);
                    (id, None)
                }
                _ => (address, Some(out.pointer(StorageClass::PhysicalStorageBuffer, block))),
            };
            Self { element, bytes, source, scope }
        };
        widths.iter().map(view).collect()
    }

    /// Its variable, if it has one.
    pub(crate) fn variable(&self) -> Option<Id> {
        self.source.1.is_none().then_some(self.source.0)
    }

    /// Whether the host has given a buffer. A driver knows that as it specialises.
    pub(crate) fn is_given(&self, out: &mut Editor) -> Id {
        let (boolean, u32) = (out.ty(Op::TypeBool, &[]), out.ty(Op::TypeInt, &[32, 0]));
        if self.variable().is_some() {
            return out.constant(Op::ConstantTrue, boolean, &[]);
        }
        let [lower, upper] =
            [0u32, 1].map(|half| out.value(Op::CompositeExtract, u32, words![self.source.0, half]));
        let (either, zero) = (out.value(Op::BitwiseOr, u32, words![lower, upper]), out.u32(0));
        out.compare(Op::INotEqual, words![either, zero])
    }

    /// A pointer to the element `at`.
    pub(crate) fn place(&self, out: &mut Editor, at: Id) -> Id {
        let (block, class) = match self.source {
            (address, Some(ty)) => {
                (out.value(Op::Bitcast, ty, words![address]), StorageClass::PhysicalStorageBuffer)
            }
            (variable, None) => (variable, StorageClass::StorageBuffer),
        };
        let (pointer, member) = (out.pointer(class, self.element), out.u32(0));
        out.value(Op::AccessChain, pointer, words![block, member, at])
    }

    /// The last operands of a load or a store.
    pub(crate) fn access(&self, more: MemoryAccess) -> [u32; 2] {
        [(more | MemoryAccess::ALIGNED).bits(), self.bytes]
    }

    pub(crate) fn atomic(&self, out: &mut Editor, op: Op, place: Id, value: Id) -> Id {
        let [scope, order] =
            [self.scope as u32, MemorySemantics::RELAXED.bits()].map(|one| out.u32(one));
        out.value(op, self.element, words![place, scope, order, value])
    }
}
