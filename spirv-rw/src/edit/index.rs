//! Finds things in a module: definitions, sections, functions, names and decorations.

use std::collections::BTreeMap;
use std::ops::Range;

use bbprof_counters::{FunctionId, Table};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, LinkageType, Op};

use super::grammar;
use super::module::{Id, Inst, Module};
use crate::Error;

/// The parts of a module, in the order that SPIR-V prescribes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Capabilities,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Strings,
    Names,
    Processes,
    Decorations,
    Globals,
    Functions,
}

pub(crate) const SECTIONS: usize = Section::Functions as usize + 1;

/// An extended instruction set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Set {
    OpenClStd,
    GlslStd,
    /// `OpenCL.DebugInfo.100` and its forerunners, whose numbers are literals.
    OpenClDebug,
    /// `NonSemantic.Shader.DebugInfo`, whose numbers are constants.
    ShaderDebug {
        version_200: bool,
    },
    NonSemantic,
    Other(String),
}

/// A function with a body.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) id: Id,
    /// From `OpFunction` up to, but without, `OpFunctionEnd`.
    pub(crate) range: Range<usize>,
    /// The first `OpLabel`.
    pub(crate) body: usize,
}

/// Finds the definitions, functions, names and decorations of a module by their ids.
pub struct Index<'m> {
    pub(crate) module: &'m Module,
    /// By id, the position of its definition plus 1.
    definitions: Vec<u32>,
    ends: [usize; SECTIONS],
    pub(crate) functions: Table<FunctionId, Definition>,
    function_ids: FxHashMap<Id, FunctionId>,
    /// Every `OpName`, decoration and execution mode, sorted by the id that it is about.
    notes: Vec<(Id, u32)>,
    pub(crate) entry_points: Vec<Inst<'m>>,
    /// The functions that are entry points only under some specialisation.
    pub(crate) conditional_entries: FxHashSet<Id>,
    /// Instructions that name a function without calling it, and unknown ones, which might.
    pub(crate) references: Vec<Inst<'m>>,
    sets: BTreeMap<Id, Set>,
}

impl<'m> Index<'m> {
    /// Indexes `module`, whichever environment it is for.
    pub(crate) fn of_any(module: &'m Module) -> Result<Self, Error> {
        let mut index = Self {
            module,
            definitions: vec![0; module.bound() as usize],
            ends: [0; SECTIONS],
            functions: Table::default(),
            function_ids: FxHashMap::default(),
            notes: Vec::new(),
            entry_points: Vec::new(),
            conditional_entries: FxHashSet::default(),
            references: Vec::new(),
            sets: BTreeMap::new(),
        };
        index.scan()?;
        index.notes.sort_unstable();
        Ok(index)
    }

    fn scan(&mut self) -> Result<(), Error> {
        let module = self.module;
        let mut section = Section::Capabilities;
        let mut open: Option<Definition> = None;
        for inst in module.instructions() {
            section = section.max(section_of(inst).unwrap_or(section));
            self.ends[section as usize..].fill(inst.at + 1);
            if let (_, Some(id)) = grammar::result(inst) {
                match self.definitions.get_mut(id.0 as usize) {
                    Some(place @ 0) if id.0 != 0 => *place = inst.at as u32 + 1,
                    _ => return Err(module.malformed(inst.at, "an id is out of range or reused")),
                }
            }
            match (inst.op(), &mut open) {
                (Some(Op::Function), None) if inst.operands.len() == 4 => {
                    open = Some(Definition { id: inst.id(1), range: inst.at..inst.at, body: 0 });
                }
                (Some(Op::Label), Some(function)) if function.body == 0 => function.body = inst.at,
                (Some(Op::FunctionEnd), Some(function)) => {
                    function.range.end = inst.at;
                    if let Some(function) = open.take().filter(|function| function.body != 0) {
                        self.function_ids.insert(function.id, self.functions.push(function));
                    }
                }
                (Some(Op::Function | Op::FunctionEnd), _) | (Some(Op::Label), None) => {
                    return Err(module.malformed(inst.at, "a function is not properly delimited"));
                }
                _ if section < Section::Globals => self.note(inst),
                (op, _) if op.is_none() || grammar::function_reference(inst).is_some() => {
                    self.references.push(inst);
                }
                _ if is_alias_declaration(inst) => {}
                _ if section_of(inst) < Some(Section::Globals) && section_of(inst).is_some() => {
                    return Err(module.malformed(inst.at, "an instruction is out of its section"));
                }
                _ => {}
            }
        }
        open.map_or(Ok(()), |f| Err(module.truncated(f.range.start, "a function has no end")))
    }

    fn note(&mut self, inst: Inst<'m>) {
        let at = inst.at as u32;
        match inst.op() {
            Some(Op::ExtInstImport) => {
                _ = self.sets.insert(inst.id(0), set_named(inst.string(1).0))
            }
            Some(Op::EntryPoint) => self.entry_points.push(inst),
            Some(Op::ConditionalEntryPointINTEL) => _ = self.conditional_entries.insert(inst.id(2)),
            Some(Op::Name | Op::Decorate | Op::DecorateId | Op::DecorateString)
            | Some(Op::ExecutionMode | Op::ExecutionModeId) => self.notes.push((inst.id(0), at)),
            Some(Op::GroupDecorate) => {
                self.notes.extend(inst.operands.iter().skip(1).map(|&target| (Id(target), at)));
            }
            _ => {}
        }
    }

    /// A file that was cut between two instructions shows by naming what it no longer defines.
    pub(crate) fn check_references(&self) -> Result<(), Error> {
        let cut = |at| Err(self.module.truncated(at, "the definition is missing of what is named"));
        if let Some(entry) = self.entry_points.iter().find(|e| self.function(e.id(1)).is_none()) {
            return cut(entry.at);
        }
        if self.functions.is_empty() {
            return Err(Error::NoCode);
        }
        let is_linked = |inst: &Inst| inst.word(1) == Decoration::LinkageAttributes as u32;
        let mut linked = self.section(Section::Decorations).filter(|i| i.is(Op::Decorate));
        match linked.find(|inst| is_linked(inst) && self.definition(inst.id(0)).is_none()) {
            Some(inst) if self.references.iter().all(|inst| inst.op().is_some()) => cut(inst.at),
            _ => Ok(()),
        }
    }

    /// By section, the position after its last instruction.
    pub(crate) fn section_ends(&self) -> [usize; SECTIONS] {
        self.ends
    }

    pub(crate) fn section(&self, section: Section) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        let start = (section as usize).checked_sub(1).map_or(0, |before| self.ends[before]);
        self.module.range(start..self.ends[section as usize])
    }

    pub(crate) fn has_capability(&self, capability: Capability) -> bool {
        let mut declared = self.section(Section::Capabilities);
        declared.any(|inst| inst.is(Op::Capability) && inst.word(0) == capability as u32)
    }

    /// The instruction whose result is `id`.
    pub fn definition(&self, id: Id) -> Option<Inst<'m>> {
        let at = self.definitions.get(id.0 as usize)?.checked_sub(1)?;
        Some(self.module.inst(at as usize))
    }

    /// The type of the value `id`, or 0.
    pub fn type_of(&self, id: Id) -> Id {
        self.definition(id).and_then(|inst| grammar::result(inst).0).unwrap_or_default()
    }

    /// The value of an integer constant that no specialisation can change.
    pub fn constant(&self, id: Id) -> Option<u64> {
        let inst = self.definition(id)?;
        let value = u64::from(inst.word(3)) << 32 | u64::from(inst.word(2));
        (inst.is(Op::Constant) || inst.is(Op::ConstantNull)).then_some(value)
    }

    /// The text of the `OpString` `id`.
    pub fn string(&self, id: Id) -> Option<String> {
        self.definition(id).filter(|inst| inst.is(Op::String)).map(|inst| inst.string(1).0)
    }

    pub(crate) fn function(&self, id: Id) -> Option<FunctionId> {
        self.function_ids.get(&id).copied()
    }

    pub(crate) fn parameters(&self, id: FunctionId) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        let function = &self.functions[id];
        let header = self.module.range(function.range.start..function.body);
        header.filter(|inst| inst.is(Op::FunctionParameter))
    }

    /// The function with a body that `inst` calls.
    pub(crate) fn callee(&self, inst: Inst) -> Option<FunctionId> {
        inst.is(Op::FunctionCall).then(|| self.function(inst.id(2))).flatten()
    }

    /// The instructions of a function, header included.
    pub(crate) fn body(&self, id: FunctionId) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        self.module.range(self.functions[id].range.clone())
    }

    /// The instructions of the function `id`, header included, if it has a body.
    pub fn code(&self, id: Id) -> Option<impl Iterator<Item = Inst<'m>> + use<'m>> {
        Some(self.body(self.function(id)?))
    }

    /// The calls in a function to functions with a body.
    pub(crate) fn calls(&self, id: FunctionId) -> impl Iterator<Item = (Inst<'m>, FunctionId)> {
        self.body(id).filter_map(|inst| Some((inst, self.callee(inst)?)))
    }

    /// The names, decorations and execution modes of `id`.
    pub fn notes(&self, id: Id) -> impl Iterator<Item = Inst<'m>> {
        let first = self.notes.partition_point(|&(about, _)| about < id);
        let own = self.notes[first..].iter().take_while(move |&&(about, _)| about == id);
        own.map(|&(_, at)| self.module.inst(at as usize))
    }

    /// What an `OpName` calls `id`.
    pub fn name(&self, id: Id) -> Option<String> {
        self.notes(id).find(|inst| inst.is(Op::Name)).map(|inst| inst.string(1).0)
    }

    /// The `OpDecorate` that gives `id` the decoration `kind`, itself or through a group.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<Inst<'m>> {
        let groups = self.notes(id).filter(|inst| inst.is(Op::GroupDecorate));
        let mut all = self.notes(id).chain(groups.flat_map(|group| self.notes(group.id(0))));
        all.find(|inst| inst.is(Op::Decorate) && inst.word(1) == kind as u32)
    }

    /// The name under which other modules can call `id`.
    pub fn export(&self, id: Id) -> Option<String> {
        let linkage = self.decoration(id, Decoration::LinkageAttributes)?;
        let (name, kind) = linkage.string(2);
        (linkage.word(kind) != LinkageType::Import as u32).then_some(name)
    }

    /// The set of an `OpExtInst`.
    pub(crate) fn set_of(&self, inst: Inst) -> Option<&Set> {
        let is_extended = inst.is(Op::ExtInst) || inst.is(Op::ExtInstWithForwardRefsKHR);
        is_extended.then(|| self.sets.get(&inst.id(2))).flatten()
    }

    pub(crate) fn import(&self, wanted: &Set) -> Option<Id> {
        self.sets.iter().find(|(_, set)| *set == wanted).map(|(&id, _)| id)
    }

    /// Whether `inst` only annotates the code.
    pub fn is_debug(&self, inst: Inst) -> bool {
        inst.is(Op::Line)
            || inst.is(Op::NoLine)
            || self
                .set_of(inst)
                .is_some_and(|set| !matches!(set, Set::OpenClStd | Set::GlslStd | Set::Other(_)))
    }
}

/// The section that `inst` belongs in, unless it is unknown and so may be anywhere.
fn section_of(inst: Inst) -> Option<Section> {
    Some(match inst.op()? {
        Op::Nop => return None,
        Op::Capability | Op::ConditionalCapabilityINTEL => Section::Capabilities,
        Op::Extension | Op::ConditionalExtensionINTEL | Op::ExtInstImport => Section::Imports,
        Op::MemoryModel | Op::SamplerImageAddressingModeNV => Section::MemoryModel,
        Op::EntryPoint | Op::ConditionalEntryPointINTEL => Section::EntryPoints,
        Op::ExecutionMode | Op::ExecutionModeId => Section::Modes,
        Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Section::Strings,
        Op::Name | Op::MemberName => Section::Names,
        Op::ModuleProcessed => Section::Processes,
        Op::Decorate | Op::DecorateId | Op::DecorateString | Op::DecorationGroup => {
            Section::Decorations
        }
        Op::MemberDecorate | Op::MemberDecorateIdEXT | Op::MemberDecorateString => {
            Section::Decorations
        }
        Op::GroupDecorate | Op::GroupMemberDecorate => Section::Decorations,
        _ if is_alias_declaration(inst) => Section::Decorations,
        Op::Function => Section::Functions,
        _ => Section::Globals,
    })
}

/// These come ahead of the decorations that use them, or anywhere later.
fn is_alias_declaration(inst: Inst) -> bool {
    let all = [Op::AliasDomainDeclINTEL, Op::AliasScopeDeclINTEL, Op::AliasScopeListDeclINTEL];
    all.into_iter().any(|op| inst.is(op))
}

fn set_named(name: String) -> Set {
    match name.as_str() {
        "OpenCL.std" => Set::OpenClStd,
        "GLSL.std.450" => Set::GlslStd,
        "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => Set::OpenClDebug,
        // Later revisions only add instructions and operands.
        _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => {
            Set::ShaderDebug { version_200: name.ends_with(".200") }
        }
        _ if name.starts_with("NonSemantic.") => Set::NonSemantic,
        _ => Set::Other(name),
    }
}
