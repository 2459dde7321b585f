//! What each block records, and where its code goes.

use bbprof_counters::trace::{Kind, Point, Recorded};
use bbprof_counters::{BlockId, Class, FunctionId, Operation, Space};
use rustc_hash::FxHashMap;
use spirv::{Op, OpenclStd100Op as Std, StorageClass};

use super::bases;
use super::logical::{Address, Layouts};
use crate::describe::{Description, listed_instructions};
use crate::edit::{Index, Set};
use crate::env::Environment;
use crate::env::opencl::space_of;
use crate::{Id, Inst};

/// What the code of one event needs, beside the event.
#[derive(Clone)]
pub(super) struct Site {
    /// The instruction that it goes ahead of.
    pub(super) at: usize,
    pub(super) pointer: Option<Id>,
    /// An index from that pointer, and the bytes of each step.
    pub(super) element: Option<(Id, u32)>,
    /// What stands for that pointer, if it is a logical one.
    pub(super) logical: Option<Address>,
}

pub(super) struct Finder<'a> {
    index: &'a Index<'a>,
    description: &'a Description,
    bases: FxHashMap<Id, u32>,
    layouts: Option<Layouts<'a>>,
    /// Whether the host will need casts to tell what generic pointers point to.
    has_generic_accesses: bool,
}

impl<'a> Finder<'a> {
    pub(super) fn new(index: &'a Index<'a>, description: &'a Description) -> Self {
        let mut accesses = description.listing.operations.iter().flat_map(|one| &one.accesses);
        let has_generic_accesses = accesses.any(|access| access.space == Space::Generic);
        let is_of_shaders = description.types.environment == Environment::Vulkan;
        let layouts = is_of_shaders.then(|| Layouts::new(index, &description.types));
        Self {
            index,
            description,
            layouts,
            bases: bases::find(index, description),
            has_generic_accesses,
        }
    }

    pub(super) fn of_block(&self, function: FunctionId, block: BlockId) -> Vec<(Point, Site)> {
        let (listing, spans) = (&self.description.listing, &self.description.spans[function]);
        let plain = |at| Site { at, pointer: None, element: None, logical: None };
        let mut points =
            vec![(Point { instruction: 0, kind: Kind::Block }, plain(spans[block].start))];
        let listed = &listing.functions[function].blocks[block].instructions;
        for ((instruction, inst), one) in
            (0..).zip(listed_instructions(self.index, spans, block)).zip(listed)
        {
            let mut add = |kind, site| points.push((Point { instruction, kind }, site));
            if one.callee.is_some() && inst.at < spans[block].last {
                add(Kind::Resume, plain(inst.at + 1));
            }
            if inst.is(Op::PtrCastToGeneric) && self.has_generic_accesses {
                let from = self.description.types.get(self.index.type_of(inst.id(2))).pointer;
                if let Some(space) = from.and_then(|(class, _)| space_of(class)) {
                    add(
                        Kind::Cast(space),
                        Site { pointer: Some(inst.id(1)), ..plain(inst.at + 1) },
                    );
                }
            }
            let operation = &listing.operations[one.operation];
            for (access, (pointer, index)) in
                operation.accesses.iter().zip(self.pointers(inst, operation))
            {
                let class = self
                    .description
                    .types
                    .get(self.index.type_of(pointer))
                    .pointer
                    .map(|own| own.0);
                let layouts = self
                    .layouts
                    .as_ref()
                    .filter(|_| class != Some(StorageClass::PhysicalStorageBuffer));
                let logical = layouts.and_then(|own| own.address(pointer));
                if layouts.is_some() && logical.is_none() {
                    continue;
                }
                if let Some(recorded) =
                    Recorded::new(access.space, access.bytes, self.bases.get(&pointer).copied())
                {
                    // These take vectors of three for ones of four.
                    let is_padded =
                        ["vloada", "vstorea"].iter().any(|name| operation.opcode.contains(name));
                    let step =
                        if is_padded { recorded.bytes.next_power_of_two() } else { recorded.bytes };
                    let element = index.map(|index| (index, step));
                    add(
                        Kind::Access(recorded),
                        Site { at: inst.at, pointer: Some(pointer), element, logical },
                    );
                }
            }
        }
        points
    }

    /// The pointer of each access that is a request of its own, and any index from that.
    fn pointers(&self, inst: Inst, operation: &Operation) -> Vec<(Id, Option<Id>)> {
        let plain = |operand| (inst.id(operand), None);
        let is_std = self.index.set_of(inst) == Some(&Set::OpenClStd);
        match (inst.op(), Std::from_u32(inst.word(3)).filter(|_| is_std)) {
            (Some(Op::Store | Op::AtomicStore | Op::AtomicFlagClear), _) => vec![plain(0)],
            (Some(Op::Load), _) => vec![plain(2)],
            _ if operation.class == Class::Atomic => vec![plain(2)],
            (Some(Op::CopyMemory | Op::CopyMemorySized), _) if operation.accesses.len() == 2 => {
                vec![plain(1), plain(0)]
            }
            (_, Some(_)) if operation.opcode.contains("vload") => {
                vec![(inst.id(5), Some(inst.id(4)))]
            }
            (_, Some(_)) if operation.opcode.contains("vstore") => {
                vec![(inst.id(6), Some(inst.id(5)))]
            }
            (_, Some(Std::remquo)) => vec![plain(6)],
            (_, Some(_)) => vec![plain(5)],
            _ => Vec::new(),
        }
    }
}
