//! Makes up addresses for a shader's logical pointers, from the layout of their types.
//!
//! Each binding has an upper half of its own, and starts on a sector. Shared variables follow each other.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass};

use crate::Id;
use crate::edit::{Editor, Index, Section, words};
use crate::env::Types;
use crate::env::vulkan::Chain;

/// What each step in an array of descriptors adds to the upper half.
const PER_DESCRIPTOR: u32 = 33;

/// A number and multiples of values.
#[derive(Clone, Default)]
struct Sum(u32, Vec<(Id, u32)>);

/// The lower and the upper half of an address.
#[derive(Clone)]
pub(super) struct Address([Sum; 2]);

pub(super) struct Layouts<'a> {
    index: &'a Index<'a>,
    types: &'a Types,
    starts: FxHashMap<Id, [u32; 2]>,
    offsets: FxHashMap<(Id, u32), u32>,
}

impl<'a> Layouts<'a> {
    pub(super) fn new(index: &'a Index<'a>, types: &'a Types) -> Self {
        let (mut starts, mut bindings, mut shared) =
            (FxHashMap::default(), FxHashMap::default(), 0u32);
        for variable in index.section(Section::Globals).filter(|inst| inst.is(Op::Variable)) {
            let (id, pointee) = (
                variable.id(1),
                types.get(variable.id(0)).pointer.map(|own| own.1).unwrap_or_default(),
            );
            if variable.word(2) != StorageClass::Workgroup as u32 {
                let key = [Decoration::DescriptorSet, Decoration::Binding]
                    .map(|kind| Some(index.decoration(id, kind)?.word(2)));
                let next = bindings.len() as u32 + 1;
                starts.insert(id, [0, *bindings.entry(key).or_insert(next)]);
            } else if index.decoration(pointee, Decoration::Block).is_some() {
                starts.insert(id, [0, 0]);
            } else {
                starts.insert(id, [shared, 0]);
                let bytes = types.get(pointee).layout.map_or(0, |(size, _)| size as u32);
                shared = shared.wrapping_add(bytes).wrapping_add(15) & !15;
            }
        }
        let is_offset = |inst: &crate::Inst| {
            inst.is(Op::MemberDecorate) && inst.word(2) == Decoration::Offset as u32
        };
        let offsets = index.section(Section::Decorations).filter(is_offset);
        let offsets = offsets.map(|inst| ((inst.id(0), inst.word(1)), inst.word(3))).collect();
        Self { index, types, starts, offsets }
    }

    fn natural_offset(&self, members: &[u32], member: usize) -> Option<u32> {
        let (mut start, mut end) = (0u64, 0u64);
        for &ty in members.get(..=member)? {
            let (size, alignment) = self.types.get(Id(ty)).layout?;
            start = end.checked_next_multiple_of(alignment)?;
            end = start.checked_add(size)?;
        }
        start.try_into().ok()
    }

    /// Unless `pointer` does not plainly come from a variable.
    pub(super) fn address(&self, pointer: Id) -> Option<Address> {
        let Chain { origin, indexes } = Chain::of(self.index, pointer)?;
        let [mut lower, mut upper] =
            self.starts.get(&origin.id(1))?.map(|start| Sum(start, Vec::new()));
        let (class, mut ty) = self.types.get(origin.id(0)).pointer?;
        for (depth, at) in indexes.into_iter().enumerate() {
            let whole = self.index.definition(ty)?;
            if whole.is(Op::TypeStruct) {
                let member = self.types.constants.get(at)?;
                let stated = self.offsets.get(&(ty, member)).copied();
                let offset = stated
                    .or_else(|| self.natural_offset(whole.operands.get(1..)?, member as usize))?;
                (lower.0, ty) = (lower.0.wrapping_add(offset), whole.id(1 + member as usize));
                continue;
            }
            let stated = self.index.decoration(ty, Decoration::ArrayStride).map(|own| own.word(2));
            ty = whole.id(1);
            match depth == 0 && class != StorageClass::Workgroup {
                true => upper.1.push((at, PER_DESCRIPTOR)),
                false => lower
                    .1
                    .push((at, stated.or_else(|| self.types.get(ty).layout?.0.try_into().ok())?)),
            }
        }
        Some(Address([lower, upper]))
    }
}

impl Address {
    /// Writes its value, whose type is the 64-bit `size`.
    pub(super) fn value(&self, out: &mut Editor, size: Id) -> Id {
        let u32 = out.ty(Op::TypeInt, &[32, 0]);
        let [lower, upper] = self.0.each_ref().map(|Sum(start, terms)| {
            let mut sum = out.u32(*start);
            for &(mut at, factor) in terms {
                if out.index.definition(out.index.type_of(at)).is_some_and(|ty| ty.word(1) != 32) {
                    at = out.value(Op::UConvert, u32, words![at]);
                }
                let factor = out.u32(factor);
                let term = out.value(Op::IMul, u32, words![at, factor]);
                sum = out.value(Op::IAdd, u32, words![sum, term]);
            }
            sum
        });
        let pair = out.ty(Op::TypeVector, words![u32, 2u32]);
        let both = out.value(Op::CompositeConstruct, pair, words![lower, upper]);
        out.value(Op::Bitcast, size, words![both])
    }
}
