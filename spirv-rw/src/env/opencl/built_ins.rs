//! Built-in variables, which OpenCL imports by name.

use spirv::{BuiltIn, Capability, Decoration, LinkageType, Op, StorageClass};

use crate::Id;
use crate::edit::{Editor, Section, literal, words};
use crate::env::Types;

/// Those that added code reads.
pub(crate) struct BuiltIns<'a> {
    types: &'a Types,
    read: Vec<(BuiltIn, Id)>,
}

impl<'a> BuiltIns<'a> {
    pub(crate) fn new(types: &'a Types) -> Self {
        Self { types, read: Vec::new() }
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = Id> {
        self.read.iter().map(|&(_, variable)| variable)
    }

    /// Writes a load of `built_in`, whose type is `ty`.
    pub(crate) fn load(&mut self, out: &mut Editor, built_in: BuiltIn, ty: Id) -> Id {
        let known = self.read.iter().find(|(known, _)| *known == built_in);
        let variable = known.map(|&(_, variable)| variable).unwrap_or_else(|| {
            let variable = self.find(out, built_in, ty);
            let variable = variable.unwrap_or_else(|| declare(out, built_in, ty));
            self.read.push((built_in, variable));
            variable
        });
        out.value(Op::Load, ty, words![variable])
    }

    fn find(&self, out: &Editor, built_in: BuiltIn, ty: Id) -> Option<Id> {
        let index = out.index;
        let wanted = [Decoration::BuiltIn as u32, built_in as u32];
        (index.section(Section::Decorations))
            .filter(|inst| inst.is(Op::Decorate) && inst.operands.get(1..) == Some(&wanted))
            .map(|inst| inst.id(0))
            .find(|&id| self.types.get(index.type_of(id)).pointer.is_some_and(|(_, to)| to == ty))
    }
}

fn declare(out: &mut Editor, built_in: BuiltIn, ty: Id) -> Id {
    let id = out.variable(StorageClass::Input, ty, None);
    let name = format!("__spirv_BuiltIn{built_in:?}");
    let mut import = literal(&name);
    import.push(LinkageType::Import as u32);
    out.require(Capability::Linkage);
    out.name(id, &name);
    for (decoration, operands) in [
        (Decoration::BuiltIn, &[built_in as u32][..]),
        (Decoration::Constant, &[]),
        (Decoration::LinkageAttributes, &import),
    ] {
        let operands = [&[id.0, decoration as u32], operands].concat();
        out.append(Section::Decorations, Op::Decorate, &operands);
    }
    id
}
