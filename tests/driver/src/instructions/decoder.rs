//! Hands out an instruction's modifiers and operands. Whatever is left over makes it unknown.

use super::Operation;
use crate::error::LoadError;
use crate::machine::Special;
use crate::program::{Binding, Register, Scope, Source};
use crate::syntax::{Instruction, Operand, Space, Type};

pub(super) enum Refusal {
    /// The instruction may be valid, but this form of it is not implemented.
    Unknown,
    Invalid(LoadError),
}

impl From<LoadError> for Refusal {
    fn from(error: LoadError) -> Self {
        Self::Invalid(error)
    }
}

pub(super) type Result<T> = std::result::Result<T, Refusal>;

/// `[base+offset]`
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) base: Source,
    pub(super) offset: u64,
}

pub(super) struct Decoder<'s, 'a> {
    /// The opcode up to its first dot.
    pub(super) name: &'a str,
    pub(super) operands: &'a [Operand<'a>],
    pub(super) scope: &'s mut Scope<'a>,
    modifiers: Vec<&'a str>,
    guard: Option<&'a Operand<'a>>,
}

impl<'s, 'a> Decoder<'s, 'a> {
    pub(super) fn new(written: &'a Instruction<'a>, scope: &'s mut Scope<'a>) -> Self {
        let mut parts = written.opcode.split('.');
        let (name, guard) = (parts.next().unwrap_or_default(), written.guard.as_ref());
        Self { name, operands: &written.operands, scope, modifiers: parts.collect(), guard }
    }

    pub(super) fn guard(&mut self) -> Result<Option<Source>> {
        self.guard.map(|guard| self.value_of(guard, Type::PREDICATE)).transpose()
    }

    pub(super) fn finish(&self) -> Result<()> {
        let is_used_up = self.modifiers.is_empty() && self.operands.is_empty();
        if is_used_up { Ok(()) } else { Err(Refusal::Unknown) }
    }

    /// Takes the first modifier that `read` makes something of.
    pub(super) fn modifier<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut all = self.modifiers.iter().enumerate();
        let (at, found) = all.find_map(|(at, modifier)| Some((at, read(modifier)?)))?;
        self.modifiers.remove(at);
        Some(found)
    }

    pub(super) fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.modifier(|modifier| names.contains(&modifier).then_some(modifier))
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub(super) fn require(&mut self, names: &[&str]) -> Result<&'a str> {
        self.one_of(names).ok_or(Refusal::Unknown)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        self.modifier(Type::named).ok_or(Refusal::Unknown)
    }

    pub(super) fn space(&mut self) -> Space {
        self.modifier(Space::named).unwrap_or(Space::Generic)
    }

    /// The N of `.vN`, or 1.
    pub(super) fn width(&mut self) -> usize {
        self.modifier(|modifier| modifier.strip_prefix('v')?.parse().ok()).unwrap_or(1)
    }

    pub(super) fn operand(&mut self) -> Result<&'a Operand<'a>> {
        self.operands.split_off_first().ok_or(Refusal::Unknown)
    }

    pub(super) fn source(&mut self, ty: Type) -> Result<Source> {
        let operand = self.operand()?;
        self.value_of(operand, ty)
    }

    pub(super) fn sources<const N: usize>(&mut self, ty: Type) -> Result<[Source; N]> {
        let mut sources = [Source::Constant(0); N];
        for source in &mut sources {
            *source = self.source(ty)?;
        }
        Ok(sources)
    }

    pub(super) fn result(&mut self) -> Result<Register> {
        register(self.source(Type::U64)?)
    }

    /// `result`, or `result|predicate`.
    pub(super) fn results(&mut self) -> Result<(Register, Option<Register>)> {
        match *self.operand()? {
            Operand::Name(name, 0) => Ok((register(self.named(name, 0)?)?, None)),
            Operand::Pair(first, second) => {
                Ok((register(self.named(first, 0)?)?, Some(register(self.named(second, 0)?)?)))
            }
            _ => Err(Refusal::Unknown),
        }
    }

    /// The usual shape: a result, and sources that are all of `ty`.
    pub(super) fn map<const N: usize>(
        &mut self,
        ty: Type,
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result<Operation> {
        Ok(Operation::map(self.result()?, self.sources(ty)?, function))
    }

    /// The elements of a vector, or one scalar.
    pub(super) fn elements(&mut self, ty: Type) -> Result<Vec<Source>> {
        let operand = self.operand()?;
        if let Operand::Vector(items) = operand {
            return items.iter().map(|item| self.value_of(item, ty)).collect();
        }
        if let Operand::Name(name, 0) = *operand
            && let Ok(Binding::Vector(first, width)) = self.scope.find(name)
        {
            return Ok((0..width).map(|at| element(first, at)).collect());
        }
        Ok(vec![self.value_of(operand, ty)?])
    }

    pub(super) fn result_elements(&mut self) -> Result<Vec<Register>> {
        self.elements(Type::U64)?.into_iter().map(register).collect()
    }

    /// An address that an instruction with `space` follows.
    pub(super) fn address(&mut self, space: Space) -> Result<Address> {
        let Operand::Address(inside) = self.operand()? else { return Err(Refusal::Unknown) };
        let (base, offset) = match inside[..] {
            [Operand::Name(name, offset)] => (self.named(name, 0)?, offset),
            [Operand::Literal(literal)] => (Source::Constant(0), literal.bits(Type::U64)),
            _ => return Err(Refusal::Unknown),
        };
        match (space, base) {
            (Space::Generic, Source::Stack(_)) => Err(Refusal::Unknown),
            _ => Ok(Address { base, offset }),
        }
    }

    pub(super) fn value_of(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Source> {
        match *operand {
            Operand::Literal(literal) => Ok(Source::Constant(literal.bits(ty))),
            Operand::Name(name, offset) => self.named(name, offset),
            Operand::Not(name) => Ok(Source::Not(register(self.named(name, 0)?)?)),
            _ => Err(Refusal::Unknown),
        }
    }

    fn named(&mut self, name: &'a str, offset: u64) -> Result<Source> {
        if name == "_" {
            return Ok(Source::Register(self.scope.register(Type::U64)));
        }
        let (whole, part) = name.split_once('.').unwrap_or((name, ""));
        let binding = match self.scope.find(whole) {
            Ok(binding) => binding,
            Err(error) => return Ok(Source::Special(Special::named(name).ok_or(error)?)),
        };
        match (binding, ["x", "y", "z", "w"].iter().position(|&axis| axis == part)) {
            (Binding::Vector(first, width), Some(at)) if at < width => Ok(element(first, at)),
            _ if !part.is_empty() => Err(Refusal::Unknown),
            (Binding::Register(register), _) if offset == 0 => Ok(Source::Register(register)),
            (Binding::Stack { offset: own, .. }, _) => Ok(Source::Stack(own.wrapping_add(offset))),
            (Binding::Variable(id), _) => Ok(Source::Variable(id, offset)),
            (Binding::Function(id), _) => Ok(Source::Constant(id.address())),
            _ => Err(Refusal::Unknown),
        }
    }
}

fn element(first: Register, at: usize) -> Source {
    Source::Register(Register { number: first.number + at, ..first })
}

fn register(source: Source) -> Result<Register> {
    match source {
        Source::Register(register) => Ok(register),
        _ => Err(Refusal::Unknown),
    }
}
