//! The entry points of a module, and what to call them: nearly all are `main`.

use bbprof_counters::Stage;
use spirv::{BuiltIn, Decoration, ExecutionMode, NonsemanticShaderDebuginfo100Op as Debug, Op};

use crate::edit::{Section, Set};
use crate::env::{Constants, Environment};
use crate::{Error, Id, Index, Inst, Module};

/// One entry point of a module for Vulkan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShaderEntry {
    /// The name that a pipeline gives.
    pub entry_point: String,
    /// Its stage.
    pub stage: Stage,
    /// What the module calls it, if that is not `main`.
    pub own_name: Option<String>,
    /// The name of its kernel in a listing: that, or its source file, or else its stage and a hash.
    pub name: String,
    /// The size of its groups, with each specialisation constant at its default.
    pub group: Option<[u32; 3]>,
}

/// The entry points of `module`, in the order of a listing's kernels. One for OpenCL has none.
pub fn shader_entries(module: &Module) -> Result<Vec<ShaderEntry>, Error> {
    let index = Index::of_any(module)?;
    Ok(match Environment::of(&index)? {
        Environment::Vulkan => entries(&index, &Constants::new(&index)),
        Environment::OpenCl { .. } => Vec::new(),
    })
}

pub(crate) fn entries(index: &Index, constants: &Constants) -> Vec<ShaderEntry> {
    let (file, hash) = (source_file(index), hash(index.module));
    let of = |&entry: &Inst| {
        let (entry_point, stage) = (entry.string(2).0, super::stage(entry)?);
        let mut names = [Some(entry_point.clone()), index.name(entry.id(1))].into_iter().flatten();
        let own_name = names.find(|name| !["", "main"].contains(&name.as_str()));
        let name = match (&own_name, &file) {
            (Some(name), _) => name.clone(),
            (_, Some(file)) if index.entry_points.len() == 1 => file.clone(),
            (_, Some(file)) => format!("{file} ({stage})"),
            _ => format!("{stage}-{hash:08x}"),
        };
        let value = |size: Size| match size {
            Size::Literal(size) => Some(size),
            Size::Constant(id) => constants.get(id),
        };
        let group = group_size(index, entry.id(1))
            .and_then(|[x, y, z]| Some([value(x)?, value(y)?, value(z)?]));
        Some(ShaderEntry { entry_point, stage, own_name, name, group })
    };
    let mut all = Vec::from_iter(index.entry_points.iter().filter_map(of));
    let names = Vec::from_iter(all.iter().map(|own| own.name.clone()));
    let mut counts = rustc_hash::FxHashMap::<&str, u32>::default();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    for own in all.iter_mut().filter(|own| counts.get(own.name.as_str()) > Some(&1)) {
        own.name = format!("{} ({})", own.name, own.stage);
    }
    all
}

/// One dimension of a group.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    Literal(u32),
    Constant(Id),
}

/// A constant that is the built-in `WorkgroupSize` overrides the modes of `function`.
pub(crate) fn group_size(index: &Index, function: Id) -> Option<[Size; 3]> {
    let is_size = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
    let mut decorations = index.section(Section::Decorations).filter(|inst| inst.is(Op::Decorate));
    let constant = decorations.find(|inst| inst.operands.get(1..) == Some(&is_size));
    let constant = constant.and_then(|inst| index.definition(inst.id(0)));
    if let Some(own) =
        constant.filter(|own| own.is(Op::ConstantComposite) || own.is(Op::SpecConstantComposite))
    {
        return Some([2, 3, 4].map(|n| Size::Constant(own.id(n))));
    }
    index.notes(function).find_map(|mode| {
        match (mode.op()?, ExecutionMode::from_u32(mode.word(1))?) {
            (Op::ExecutionMode, ExecutionMode::LocalSize) => {
                Some([2, 3, 4].map(|n| Size::Literal(mode.word(n))))
            }
            (Op::ExecutionModeId, ExecutionMode::LocalSizeId) => {
                Some([2, 3, 4].map(|n| Size::Constant(mode.id(n))))
            }
            _ => None,
        }
    })
}

fn source_file(index: &Index) -> Option<String> {
    let of_source = index.section(Section::Strings).filter(|inst| inst.is(Op::Source));
    let units = index.section(Section::Globals).filter(|&inst| {
        matches!(index.set_of(inst), Some(Set::ShaderDebug { .. }))
            && inst.word(3) == Debug::DebugCompilationUnit as u32
    });
    let of_units = units.filter_map(|unit| Some(index.definition(unit.id(6))?.id(4)));
    let paths = of_source.map(|inst| inst.id(2)).chain(of_units).filter_map(|id| index.string(id));
    let mut names = paths.filter_map(|path| Some(path.rsplit(['/', '\\']).next()?.to_owned()));
    names.find(|name| name.contains('.'))
}

/// FNV-1a over the words, which no release changes. Specialisation leaves it alone.
fn hash(module: &Module) -> u32 {
    let is_default = |inst: &Inst| {
        matches!(inst.op(), Some(Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse))
    };
    let words = module.instructions().filter(|inst| !is_default(inst));
    let words = words
        .flat_map(|inst| std::iter::once(inst.opcode.into()).chain(inst.operands.iter().copied()));
    let sum = words.fold(0xcbf2_9ce4_8422_2325u64, |sum, word| {
        (sum ^ u64::from(word)).wrapping_mul(0x100_0000_01b3)
    });
    (sum ^ sum >> 32) as u32
}
