//! A rewrite as a list of edits over the original, applied once.

use std::ops::Range;

use bbprof_counters::limits;
use rustc_hash::FxHashMap;
use spirv::{Capability, FunctionControl, Op, SelectionControl, StorageClass};

use super::index::{Index, SECTIONS, Section};
use super::module::{HEADER_WORDS, Id, Inst};
use crate::Error;

/// A slice of operands, from ids and numbers.
macro_rules! words {
    ($($word:expr),* $(,)?) => { &[$(u32::from($word)),*] };
}
pub(crate) use words;

/// `text` as a literal string.
pub(crate) fn literal(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

struct Edit {
    /// The instruction that the new words go ahead of.
    at: u32,
    removes: bool,
    words: Range<u32>,
}

pub(crate) struct Editor<'a> {
    pub(crate) index: &'a Index<'a>,
    bound: u32,
    version: (u8, u8),
    /// What is added at the end of each section.
    sections: [Vec<u32>; SECTIONS],
    /// Instructions that have been written and not yet placed.
    code: Vec<u32>,
    /// The label of the block being written.
    block: Id,
    edits: Vec<Edit>,
    edit_words: Vec<u32>,
    /// Types and constants, by their opcode and their operands other than the result.
    shared: FxHashMap<Vec<u32>, Id>,
    numbers: FxHashMap<u32, Id>,
    /// Whether branches must say where they merge.
    is_structured: bool,
    too_long: bool,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(index: &'a Index) -> Self {
        // SPIR-V forbids declaring any of these twice.
        let unique = [Op::TypeVoid, Op::TypeBool, Op::TypeInt, Op::TypeFloat, Op::TypeVector]
            .into_iter()
            .chain([Op::TypePointer, Op::TypeFunction]);
        let declared =
            index.section(Section::Globals).filter(|i| unique.clone().any(|op| i.is(op)));
        let key =
            |inst: Inst| [&[inst.opcode.into()], inst.operands.get(1..).unwrap_or(&[])].concat();
        Self {
            index,
            bound: index.module.bound().max(1),
            version: index.module.version(),
            sections: Default::default(),
            code: Vec::new(),
            block: Id::default(),
            edits: Vec::new(),
            edit_words: Vec::new(),
            shared: declared.map(|inst| (key(inst), inst.id(0))).collect(),
            numbers: FxHashMap::default(),
            is_structured: index.has_capability(Capability::Shader)
                || !index.has_capability(Capability::Kernel),
            too_long: false,
        }
    }

    pub(crate) fn fresh(&mut self) -> Id {
        self.bound += 1;
        Id(self.bound - 1)
    }

    fn first_word(&mut self, opcode: u32, operands: usize) -> u32 {
        self.too_long |= operands >= usize::from(u16::MAX);
        (operands as u32 + 1) << 16 | opcode
    }

    /// Adds an instruction at the end of `section`.
    pub(crate) fn append(&mut self, section: Section, op: Op, operands: &[u32]) {
        let first = self.first_word(op as u32, operands.len());
        self.sections[section as usize].push(first);
        self.sections[section as usize].extend(operands);
    }

    pub(crate) fn name(&mut self, id: Id, name: &str) {
        self.append(Section::Names, Op::Name, &[&[id.0], &literal(name)[..]].concat());
    }

    pub(crate) fn require(&mut self, capability: Capability) {
        let added = self.sections[Section::Capabilities as usize].chunks(2);
        let is_added = added.into_iter().any(|inst| inst[1] == capability as u32);
        if !is_added && !self.index.has_capability(capability) {
            self.append(Section::Capabilities, Op::Capability, &[capability as u32]);
        }
    }

    pub(crate) fn require_version(&mut self, version: (u8, u8)) {
        self.version = self.version.max(version);
    }

    /// Declares an extension, unless the module has it or is of the version that took it in.
    pub(crate) fn require_extension(&mut self, name: &str, core_since: (u8, u8)) {
        let mut declared =
            self.index.section(Section::Imports).filter(|inst| inst.is(Op::Extension));
        if self.version < core_since && !declared.any(|inst| inst.string(0).0 == name) {
            // Extensions come ahead of imported sets.
            self.emit(Op::Extension, &literal(name));
            self.insert(self.index.section_ends()[Section::Capabilities as usize]);
        }
    }

    /// The type `op` with `operands`, declared if the module lacks it.
    pub(crate) fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        self.global(op, &[], operands)
    }

    pub(crate) fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        self.global(op, &[ty.0], operands)
    }

    fn global(&mut self, op: Op, before: &[u32], after: &[u32]) -> Id {
        let key = [&[op as u32], before, after].concat();
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let id = self.fresh();
            self.append(Section::Globals, op, &[before, &[id.0], after].concat());
            self.shared.insert(key, id);
            id
        })
    }

    pub(crate) fn pointer(&mut self, class: StorageClass, to: Id) -> Id {
        self.ty(Op::TypePointer, &[class as u32, to.0])
    }

    pub(crate) fn array(&mut self, of: Id, length: u32) -> Id {
        let length = self.u32(length);
        self.ty(Op::TypeArray, words![of, length])
    }

    /// A 32-bit constant.
    pub(crate) fn u32(&mut self, value: u32) -> Id {
        self.numbers.get(&value).copied().unwrap_or_else(|| {
            let ty = self.ty(Op::TypeInt, &[32, 0]);
            let id = self.constant(Op::Constant, ty, &[value]);
            self.numbers.insert(value, id);
            id
        })
    }

    /// A new module-scope variable.
    pub(crate) fn variable(&mut self, class: StorageClass, of: Id, initial: Option<Id>) -> Id {
        let (ty, id) = (self.pointer(class, of), self.fresh());
        let mut operands = vec![ty.0, id.0, class as u32];
        operands.extend(initial.map(u32::from));
        self.append(Section::Globals, Op::Variable, &operands);
        id
    }

    /// Writes an instruction that has no result, or whose result is among `operands`.
    pub(crate) fn emit(&mut self, op: Op, operands: &[u32]) {
        let first = self.first_word(op as u32, operands.len());
        self.code.push(first);
        self.code.extend(operands);
    }

    /// Writes an instruction with a result of type `ty`.
    pub(crate) fn value(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let (first, id) = (self.first_word(op as u32, operands.len() + 2), self.fresh());
        self.code.extend([first, ty.0, id.0]);
        self.code.extend(operands);
        id
    }

    pub(crate) fn compare(&mut self, op: Op, operands: &[u32]) -> Id {
        let boolean = self.ty(Op::TypeBool, &[]);
        self.value(op, boolean, operands)
    }

    pub(crate) fn label(&mut self, label: Id) {
        self.emit(Op::Label, words![label]);
        self.block = label;
    }

    /// The label of the block being written.
    pub(crate) fn block(&self) -> Id {
        self.block
    }

    /// Ends the block with a branch on `condition`, starts the block for when it holds, and
    /// returns the label to [`join`](Self::join) at.
    pub(crate) fn when(&mut self, condition: Id) -> Id {
        let (then, after) = (self.fresh(), self.fresh());
        if self.is_structured {
            self.emit(Op::SelectionMerge, words![after, SelectionControl::NONE.bits()]);
        }
        self.emit(Op::BranchConditional, words![condition, then, after]);
        self.label(then);
        after
    }

    pub(crate) fn join(&mut self, after: Id) {
        self.emit(Op::Branch, words![after]);
        self.label(after);
    }

    /// Starts the function `id`, and returns its parameters and what was being written before.
    pub(crate) fn begin(
        &mut self,
        id: Id,
        control: FunctionControl,
        returns: Id,
        parameters: &[Id],
    ) -> (Vec<Id>, Suspended) {
        let suspended = Suspended(std::mem::take(&mut self.code), self.block);
        let signature: Vec<u32> = [returns].iter().chain(parameters).map(|ty| ty.0).collect();
        let ty = self.ty(Op::TypeFunction, &signature);
        self.emit(Op::Function, words![returns, id, control.bits(), ty]);
        let values = parameters.iter().map(|&ty| self.value(Op::FunctionParameter, ty, &[]));
        let values = values.collect();
        let entry = self.fresh();
        self.label(entry);
        (values, suspended)
    }

    /// Returns `result` from the function being written, and adds that to the module.
    pub(crate) fn end(&mut self, result: Option<Id>, Suspended(code, block): Suspended) {
        match result {
            Some(value) => self.emit(Op::ReturnValue, words![value]),
            None => self.emit(Op::Return, &[]),
        }
        self.emit(Op::FunctionEnd, &[]);
        self.sections[Section::Functions as usize].append(&mut self.code);
        (self.code, self.block) = (code, block);
    }

    /// Places what has been written ahead of instruction `at`, after what was placed there before.
    pub(crate) fn insert(&mut self, at: usize) {
        self.place(at, false);
    }

    /// Places what has been written instead of instruction `at`.
    pub(crate) fn replace(&mut self, at: usize) {
        self.place(at, true);
    }

    /// Gives `inst` other operands.
    pub(crate) fn rewrite(&mut self, inst: Inst, operands: &[u32]) {
        let first = self.first_word(inst.opcode.into(), operands.len());
        self.code.push(first);
        self.code.extend(operands);
        self.replace(inst.at);
    }

    fn place(&mut self, at: usize, removes: bool) {
        let start = self.edit_words.len();
        self.edit_words.append(&mut self.code);
        self.edits.push(Edit {
            at: at as u32,
            removes,
            words: start as u32..self.edit_words.len() as u32,
        });
    }

    /// The edited module, little-endian.
    pub(crate) fn finish(mut self) -> Result<Vec<u8>, Error> {
        if self.too_long {
            return Err(Error::InstructionTooLong);
        }
        if self.bound > limits::SPIRV_ID_BOUND {
            return Err(Error::IdBound(self.bound));
        }
        // A section's additions belong ahead of any edit at the start of the next section.
        let inside = std::mem::take(&mut self.edits);
        for (section, end) in self.index.section_ends().into_iter().enumerate() {
            self.code = std::mem::take(&mut self.sections[section]);
            self.insert(end);
        }
        self.edits.extend(inside);
        self.edits.sort_by_key(|edit| (edit.at, edit.removes));

        let module = self.index.module;
        let mut bytes = Vec::with_capacity(4 * (module.words.len() + self.edit_words.len()));
        let mut write = |words: &[u32]| bytes.extend(words.iter().flat_map(|w| w.to_le_bytes()));
        let version = u32::from_be_bytes([0, self.version.0, self.version.1, 0]);
        write(&[module.words[0], version, module.words[2], self.bound, module.words[4]]);
        let mut copied = HEADER_WORDS;
        for Edit { at, removes, words } in self.edits {
            let start = module.start(at as usize);
            write(&module.words[copied.min(start)..start]);
            write(&self.edit_words[words.start as usize..words.end as usize]);
            copied = module.start(at as usize + usize::from(removes));
        }
        write(&module.words[copied..]);
        Ok(bytes)
    }
}

/// Code that was being written when a new function was begun.
#[must_use]
pub(crate) struct Suspended(Vec<u32>, Id);
