//! Reads built-in variables. An entry point may have only one variable for each.

use spirv::{BuiltIn, Decoration, Op, StorageClass};

use crate::edit::{Editor, Section, words};
use crate::{Id, Inst};

/// Those of one entry point.
pub(crate) struct BuiltIns {
    /// The variables of its interface, and then the added ones.
    pub(crate) interface: Vec<Id>,
    added: Vec<(BuiltIn, Id, [Id; 2])>,
}

impl BuiltIns {
    pub(crate) fn new(entry: Inst) -> Self {
        let listed = entry.operands.iter().skip(entry.string(2).1);
        Self { interface: listed.map(|&id| Id(id)).collect(), added: Vec::new() }
    }

    /// The variable, its type and that of a lane.
    fn variable(&mut self, out: &mut Editor, which: BuiltIn) -> (Id, [Id; 2]) {
        let index = out.index;
        let original = self.interface.iter().find_map(|&id| {
            index.decoration(id, Decoration::BuiltIn).filter(|own| own.word(2) == which as u32)?;
            let ty = index.definition(index.definition(index.type_of(id))?.id(2))?;
            Some((id, [ty.id(0), ty.id(usize::from(ty.is(Op::TypeVector)))]))
        });
        let added = self.added.iter().find(|own| own.0 == which).map(|own| (own.1, own.2));
        original.or(added).unwrap_or_else(|| {
            let (lane, lanes) = match which {
                BuiltIn::HelperInvocation => (out.ty(Op::TypeBool, &[]), 1),
                BuiltIn::FragCoord => (out.ty(Op::TypeFloat, &[32]), 4),
                BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups => (out.ty(Op::TypeInt, &[32, 0]), 3),
                _ => (out.ty(Op::TypeInt, &[32, 0]), 1u32),
            };
            let ty = if lanes > 1 { out.ty(Op::TypeVector, words![lane, lanes]) } else { lane };
            let id = out.variable(StorageClass::Input, ty, None);
            out.append(
                Section::Decorations,
                Op::Decorate,
                words![id, Decoration::BuiltIn as u32, which as u32],
            );
            self.interface.push(id);
            self.added.push((which, id, [ty, lane]));
            (id, [ty, lane])
        })
    }

    pub(crate) fn is_helper(&mut self, out: &mut Editor) -> Id {
        let (id, [ty, _]) = self.variable(out, BuiltIn::HelperInvocation);
        out.value(Op::Load, ty, words![id])
    }

    /// One lane of `which`, as an unsigned integer.
    pub(crate) fn read(&mut self, out: &mut Editor, which: BuiltIn, axis: u32) -> Id {
        let ((id, [ty, lane]), u32) = (self.variable(out, which), out.ty(Op::TypeInt, &[32, 0]));
        let mut value = out.value(Op::Load, ty, words![id]);
        if ty != lane {
            value = out.value(Op::CompositeExtract, lane, words![value, axis]);
        }
        match which {
            BuiltIn::FragCoord => out.value(Op::ConvertFToU, u32, words![value]),
            _ if lane != u32 => out.value(Op::Bitcast, u32, words![value]),
            _ => value,
        }
    }
}
