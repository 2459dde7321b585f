//! Source locations, from `OpLine` and from both debug-info instruction sets.

use bbprof_counters::{FileId, Interner, Listing, Location, LocationId};
use rustc_hash::FxHashMap;
use spirv::{NonsemanticShaderDebuginfo100Op as Debug, Op};

use crate::edit::{Definition, Index, Section, Set};
use crate::{Id, Inst};

/// The operand where the arguments of an `OpExtInst` start.
const ARGUMENTS: usize = 4;

/// A function or a lexical block of the source.
#[derive(Clone, Default)]
struct Scope {
    file: Option<FileId>,
    function: Option<String>,
}

/// Follows the debug instructions of a function, to tell where each other instruction is from.
pub(super) struct Lines<'a> {
    index: &'a Index<'a>,
    files: Interner<FileId, String>,
    file_ids: FxHashMap<Id, Option<FileId>>,
    locations: Interner<LocationId, Location>,
    scopes: FxHashMap<Id, Scope>,
    calls: FxHashMap<Id, LocationId>,
    /// The file, line and column in force.
    line: Option<(FileId, u32, u32)>,
    /// The scope in force, and the call that it was inlined at.
    scope: (Id, Id),
    /// llvm-spirv marks code without a place by `DebugNoScope` alone, and leaves the line in force.
    is_placeless: bool,
    current: Option<LocationId>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(index: &'a Index) -> Self {
        let mut lines = Self {
            index,
            files: Interner::default(),
            file_ids: FxHashMap::default(),
            locations: Interner::default(),
            scopes: FxHashMap::default(),
            calls: FxHashMap::default(),
            line: None,
            scope: Default::default(),
            is_placeless: false,
            current: None,
        };
        // Each of these refers to earlier ones only, so no chain needs following.
        index.section(Section::Globals).for_each(|inst| lines.declare(inst));
        lines
    }

    /// The sets number the instructions that they share alike.
    fn kind(&self, inst: Inst) -> Option<Debug> {
        let set = self.index.set_of(inst)?;
        let is_debug = matches!(set, Set::OpenClDebug | Set::ShaderDebug { .. });
        Debug::from_u32(inst.word(3)).filter(|_| is_debug)
    }

    fn number(&self, inst: Inst, argument: usize) -> u32 {
        let word = inst.word(ARGUMENTS + argument);
        match self.index.set_of(inst) {
            Some(Set::OpenClDebug) => word,
            _ => self.index.constant(Id(word)).map_or(0, |value| value as u32),
        }
    }

    /// The file that `id` names, as an `OpString` or as a `DebugSource`.
    fn file(&mut self, id: Id) -> Option<FileId> {
        let (index, files) = (self.index, &mut self.files);
        *self.file_ids.entry(id).or_insert_with(|| {
            let path =
                index.string(id).or_else(|| index.string(index.definition(id)?.id(ARGUMENTS)));
            path.map(|path| files.intern(path))
        })
    }

    fn declare(&mut self, inst: Inst) {
        let argument = |n| inst.id(ARGUMENTS + n);
        let (file, parent) = match self.kind(inst) {
            Some(Debug::DebugFunction) => {
                let function = self.index.string(argument(0));
                let scope = Scope { file: self.file(argument(2)), function };
                self.scopes.insert(inst.id(1), scope);
                return;
            }
            Some(Debug::DebugLexicalBlock) => (argument(0), argument(3)),
            Some(Debug::DebugLexicalBlockDiscriminator) => (argument(0), argument(2)),
            Some(Debug::DebugInlinedAt) => return self.declare_call(inst),
            _ => return,
        };
        let parent = self.scopes.get(&parent).cloned().unwrap_or_default();
        let scope = Scope { file: self.file(file).or(parent.file), ..parent };
        self.scopes.insert(inst.id(1), scope);
    }

    fn declare_call(&mut self, inst: Inst) {
        let has_column = self.index.set_of(inst) == Some(&Set::ShaderDebug { version_200: true });
        let scope = ARGUMENTS + 1 + usize::from(has_column);
        let (line, column) =
            (self.number(inst, 0), if has_column { self.number(inst, 1) } else { 0 });
        if line == 0 {
            // A call on no line is nothing to show, but its own caller may be.
            let outer = self.calls.get(&inst.id(scope + 1)).copied();
            self.calls.extend(outer.map(|call| (inst.id(1), call)));
        } else if let Some(file) = self.scopes.get(&inst.id(scope)).and_then(|scope| scope.file) {
            let call = self.locate((file, line, column), (inst.id(scope), inst.id(scope + 1)));
            self.calls.insert(inst.id(1), call);
        }
    }

    fn locate(&mut self, (file, line, column): (FileId, u32, u32), scope: (Id, Id)) -> LocationId {
        let inlined_at = self.calls.get(&scope.1).copied();
        let function = inlined_at.and_then(|_| self.scopes.get(&scope.0)?.function.clone());
        self.locations.intern(Location { file, line, column, function, inlined_at })
    }

    /// Takes in the line that is in force ahead of a function's first block.
    pub(super) fn enter_function(&mut self, function: &Definition) {
        self.leave_block();
        let index = self.index;
        let before = index.module.range(0..function.range.start).next_back();
        let header = index.module.range(function.range.start..function.body);
        for inst in before.into_iter().chain(header).filter(|&inst| index.is_debug(inst)) {
            self.follow(inst);
        }
    }

    pub(super) fn follow(&mut self, inst: Inst) {
        let argument = |n| inst.id(ARGUMENTS + n);
        match (inst.op(), self.kind(inst)) {
            (Some(Op::Line), _) => {
                self.line = self.file(inst.id(0)).map(|file| (file, inst.word(1), inst.word(2)));
            }
            (_, Some(Debug::DebugLine)) => {
                let (line, column) = (self.number(inst, 1), self.number(inst, 3));
                self.line = self.file(argument(0)).map(|file| (file, line, column));
            }
            (Some(Op::NoLine), _) | (_, Some(Debug::DebugNoLine)) => self.line = None,
            (_, Some(Debug::DebugScope)) => self.scope = (argument(0), argument(1)),
            (_, Some(Debug::DebugNoScope)) => self.scope = Default::default(),
            _ => return self.declare(inst),
        }
        self.is_placeless = self.kind(inst) == Some(Debug::DebugNoScope);
        self.current = None;
    }

    /// Lines and scopes end with their block.
    pub(super) fn leave_block(&mut self) {
        (self.line, self.scope, self.current) = Default::default();
    }

    pub(super) fn current(&mut self) -> Option<LocationId> {
        // Compilers give line 0 to code that belongs to no one line.
        let line = self.line.filter(|&(_, line, _)| line != 0 && !self.is_placeless)?;
        if self.current.is_none() {
            self.current = Some(self.locate(line, self.scope));
        }
        self.current
    }

    /// Gives `listing` its files, their checksums and its locations.
    pub(super) fn finish(self, listing: &mut Listing) {
        // llvm-spirv puts the checksum where a `DebugSource` would have the text.
        let checksum = |(&id, &file): (&Id, &Option<FileId>)| {
            let source = self.index.definition(id).filter(|inst| inst.is(Op::ExtInst))?;
            let text = self.index.string(source.id(ARGUMENTS + 1))?;
            Some((file?, text.strip_prefix("//__CSK_MD5:")?.to_owned()))
        };
        listing.checksums = self.file_ids.iter().filter_map(checksum).collect();
        listing.files = self.files.into_table();
        listing.locations = self.locations.into_table();
    }
}
