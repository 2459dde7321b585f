//! Constants and program-scope variables, which are lowered when they are first used.

use std::fmt::Write;

use bbprof_spirv_rw::{Id, Inst};
use spirv::{BuiltIn, Decoration, LinkageType, Op};

use crate::body::Body;
use crate::code::list;
use crate::error::{Result, malformed, mistyped, refusal, unsupported};
use crate::types::space_of;
use crate::unit::private_name;
use crate::value::{Base, Part, Pointer, Space, SymbolId, Value, value};

/// How many constants may depend on each other in a row.
const DEEPEST: usize = 64;
/// The most bytes that a variable's initialiser may set.
const LARGEST_INITIALISER: u64 = 64 << 20;

/// What a variable starts as.
#[derive(Default)]
struct Image {
    /// The rest is zero.
    bytes: Vec<u8>,
    /// The pointers in it, by their offsets.
    pointers: Vec<(u64, String)>,
}

impl Body<'_, '_> {
    pub(crate) fn zero(&self, ty: Id) -> Result<Value> {
        Ok(value(self.source.leaves(ty)?.iter().map(|leaf| leaf.kind.constant(0))))
    }

    /// The value of `id`, which no instruction of the function has given.
    pub(crate) fn constant(&mut self, id: Id) -> Result<Value> {
        let key = (self.source.origin, id);
        if let Some(known) = self.unit.constants.get(&key) {
            return Ok(known.clone());
        }
        let value = self.nested(|body| body.evaluate_constant(id))?;
        if value.iter().all(|part| part.is_static()) {
            self.unit.constants.insert(key, value.clone());
        }
        Ok(value)
    }

    fn nested<T>(&mut self, evaluate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == DEEPEST {
            return Err(unsupported(format!("constants that are nested over {DEEPEST} deep")));
        }
        self.nesting += 1;
        let result = evaluate(self);
        self.nesting -= 1;
        result
    }

    fn evaluate_constant(&mut self, id: Id) -> Result<Value> {
        let source = self.source.clone();
        let inst = source.index.definition(id).ok_or_else(mistyped)?;
        match inst.op().ok_or_else(mistyped)? {
            Op::Constant | Op::ConstantTrue | Op::ConstantFalse => {}
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {}
            Op::ConstantNull | Op::Undef => return self.zero(inst.id(0)),
            op @ (Op::ConstantComposite | Op::SpecConstantComposite) => {
                source.leaves(inst.id(0))?;
                return self.evaluate(op, inst);
            }
            Op::SpecConstantOp => {
                let op = Op::from_u32(inst.word(2))
                    .filter(|op| ![Op::Phi, Op::FunctionCall].contains(op));
                let rest = inst.operands.get(3..).ok_or_else(mistyped)?;
                let operands = &[&inst.operands[..2], rest].concat();
                return self.evaluate(op.ok_or_else(mistyped)?, Inst { operands, ..inst });
            }
            Op::Variable => return Ok([Part::Pointer(self.global(inst)?)].into()),
            op if op.is_constant() => return Err(refusal(op)),
            _ => return Err(malformed("a value is used where its definition does not reach")),
        }
        Ok(value([source.lane(inst.id(0))?.constant(source.integer(id)?)]))
    }

    /// Declares the program-scope variable `inst`.
    fn global(&mut self, inst: Inst) -> Result<Pointer> {
        let (source, id, space) = (self.source.clone(), inst.id(1), space_of(inst.word(2))?);
        if let Some(number) = source.decoration(id, Decoration::BuiltIn) {
            let built_in = BuiltIn::from_u32(number).ok_or_else(mistyped)?;
            return Ok(Pointer::new(Space::Input, Base::BuiltIn(built_in)));
        }
        let linkage = source.index.decoration(id, Decoration::LinkageAttributes);
        if linkage.is_some_and(|inst| inst.word(inst.string(2).1) == LinkageType::Import as u32) {
            return Err(source.undefined(id));
        }
        if !matches!(space, Space::Global | Space::Constant | Space::Local) {
            return Err(unsupported(format!("a program-scope variable in {space:?} memory")));
        }
        let (ty, mut image) = (source.ty(source.pointee(id)?)?, Image::default());
        if inst.operands.len() > 3 {
            self.paint(&mut image, inst.id(3), 0)?;
        }
        if space == Space::Local && !(image.bytes.is_empty() && image.pointers.is_empty()) {
            return Err(unsupported("an initialiser of local memory"));
        }
        let (name, alignment) = (private_name(&source, id, ""), self.alignment(id, ty.alignment));
        let unit = if image.pointers.is_empty() { 1 } else { 8 };
        // llvm-spirv fills memory by copying from a constant of bytes, with the target's alignment.
        let least = if space == Space::Constant { 16 } else { unit };
        let (alignment, length) = (alignment.max(least), ty.size.div_ceil(unit).max(1));
        let text = &mut self.unit.variables;
        _ = write!(text, "{} .align {alignment} .u{} {name}[{length}]", space.suffix(), 8 * unit);
        _ = match image.elements()? {
            elements if elements.is_empty() => writeln!(text, ";"),
            elements => writeln!(text, " = {{{}}};", list(elements)),
        };
        let symbol @ SymbolId(number) = self.unit.symbol(name);
        if space == Space::Constant {
            self.unit.texts.insert(number, image.bytes);
        }
        Ok(Pointer::new(space, Base::Symbol(symbol)))
    }

    /// The alignment of the variable `id`, whose type has the alignment `natural`.
    pub(super) fn alignment(&self, id: Id, natural: u64) -> u64 {
        let asked = self.source.decoration(id, Decoration::Alignment).map_or(1, u64::from);
        asked.next_power_of_two().max(natural)
    }

    /// Puts the constant `id` into `image`, at `offset`.
    fn paint(&mut self, image: &mut Image, id: Id, offset: u64) -> Result<()> {
        let source = self.source.clone();
        let inst = source.index.definition(id).ok_or_else(mistyped)?;
        match inst.op() {
            Some(Op::ConstantNull | Op::Undef) => return Ok(()),
            Some(Op::ConstantComposite | Op::SpecConstantComposite) => {
                for (at, &member) in (0..).zip(inst.operands.iter().skip(2)) {
                    let offset = offset + source.member(inst.id(0), at)?.1;
                    self.nested(|body| body.paint(image, Id(member), offset))?;
                }
                return Ok(());
            }
            _ => {}
        }
        let computed = || unsupported("an initialiser that has to be computed");
        for (leaf, &part) in source.leaves(inst.id(0))?.iter().zip(self.constant(id)?.iter()) {
            let (start, end) = (offset + leaf.offset, offset + leaf.offset + leaf.kind.bytes());
            if end > LARGEST_INITIALISER {
                return Err(unsupported(format!(
                    "an initialiser of over {LARGEST_INITIALISER} bytes"
                )));
            }
            image.bytes.resize(image.bytes.len().max(end as usize), 0);
            match part {
                // A global address is a generic one too.
                Part::Pointer(Pointer { base: Base::Symbol(symbol), offset, space, .. })
                    if !space.is_window() =>
                {
                    let name = self.unit.symbol_name(symbol);
                    image.pointers.push((start, format!("{name}+{}", offset as i64)));
                }
                _ => {
                    let bits = self.materialise(part)?.known().ok_or_else(computed)?.to_le_bytes();
                    let place = &mut image.bytes[start as usize..end as usize];
                    place.copy_from_slice(&bits[..place.len()]);
                }
            }
        }
        Ok(())
    }
}

impl Image {
    /// The initialiser: bytes, or words if it has pointers.
    fn elements(&self) -> Result<Vec<String>> {
        if self.pointers.is_empty() {
            return Ok(self.bytes.iter().map(u8::to_string).collect());
        }
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte));
        let mut words: Vec<_> =
            self.bytes.chunks(8).map(|bytes| format!("{:#x}", word(bytes))).collect();
        for (offset, pointer) in &self.pointers {
            if offset % 8 != 0 {
                return Err(unsupported("an initialiser with an unaligned pointer"));
            }
            words[*offset as usize / 8].clone_from(pointer);
        }
        Ok(words)
    }
}
