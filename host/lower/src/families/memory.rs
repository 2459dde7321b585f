//! Loads, stores and copies, each in the widest pieces that its alignment allows.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{MemoryAccess, Op};

use crate::body::Body;
use crate::code::{ScalarLoad, list};
use crate::error::{Result, mistyped};
use crate::types::{Leaf, row};
use crate::value::{Base, Kind, Part, Pointer, Scalar, Space, U64, Value, alignment_at, value};

/// The most bytes that one instruction moves.
const WIDEST: u64 = 16;
/// A copy of more pieces than this is a loop, if both sides are in memory.
const LONGEST_UNROLLED: u64 = 64;

#[derive(Clone, Copy)]
pub(crate) struct Access {
    alignment: u64,
    is_volatile: bool,
}

impl Default for Access {
    fn default() -> Self {
        1.into()
    }
}

impl From<u64> for Access {
    fn from(alignment: u64) -> Self {
        Self { alignment, is_volatile: false }
    }
}

impl Access {
    /// Reads the memory operands in `words`, and returns the words after them too.
    fn parse(words: &[u32], natural: u64) -> (Self, &[u32]) {
        let mask = MemoryAccess::from_bits_retain(words.first().copied().unwrap_or(0));
        let stated = words.get(1).filter(|_| mask.contains(MemoryAccess::ALIGNED));
        let plain = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL;
        let length = 1 + mask.difference(plain).bits().count_ones() as usize;
        let alignment = stated.map_or(natural, |&bytes| bytes.max(1).into());
        let is_volatile = mask.contains(MemoryAccess::VOLATILE);
        (Self { alignment, is_volatile }, words.get(length..).unwrap_or(&[]))
    }

    /// What follows `ld` or `st`, up to the type.
    fn qualifiers(self, space: Space) -> String {
        let is_shared = matches!(space, Space::Global | Space::Local | Space::Generic);
        let volatile = if self.is_volatile && is_shared { ".volatile" } else { "" };
        let cache = if space == Space::Constant { ".nc" } else { "" };
        format!("{volatile}{}{cache}", space.suffix())
    }

    /// All that follows it, for `lanes` integers of `bytes` each.
    fn suffix(self, space: Space, lanes: usize, bytes: u64) -> String {
        let vector = if lanes > 1 { format!(".v{lanes}") } else { String::new() };
        format!("{}{vector}.u{}", self.qualifiers(space), 8 * bytes)
    }

    /// Splits `leaves` into runs that one instruction can move, each with its alignment.
    fn runs(self, mut leaves: &[Leaf]) -> impl Iterator<Item = (&[Leaf], u64)> {
        std::iter::from_fn(move || {
            let first = leaves.first()?;
            let (bytes, alignment) =
                (first.kind.bytes(), alignment_at(self.alignment, first.offset));
            let is_next = |&(at, leaf): &(u64, &Leaf)| {
                leaf.kind.bytes() == bytes && leaf.offset == first.offset + at * bytes
            };
            let length = (0..4).zip(leaves).take_while(is_next).count() as u64;
            let length = 1 << length.min(alignment.min(WIDEST) / bytes).max(1).ilog2();
            Some((leaves.split_off(..length)?, alignment))
        })
    }
}

fn operand(scalars: &[Scalar]) -> String {
    if scalars.len() == 1 { list(scalars) } else { format!("{{{}}}", list(scalars)) }
}

/// The pieces of a scalar that is not aligned.
fn fragments(leaf: Leaf, alignment: u64) -> Vec<Leaf> {
    row(Kind::Int(8 * alignment as u32), (leaf.kind.bytes() / alignment) as usize)
}

impl Body<'_, '_> {
    fn access(&self, inst: Inst, first: usize, ty: Id) -> Result<Access> {
        Ok(Access::parse(inst.operands.get(first..).unwrap_or(&[]), self.source.ty(ty)?.alignment)
            .0)
    }

    pub(super) fn load_instruction(&mut self, inst: Inst) -> Result<Value> {
        let (pointer, leaves) = (self.pointer(inst.id(2))?, self.source.leaves(inst.id(0))?);
        self.load(pointer, &leaves, self.access(inst, 3, inst.id(0))?)
    }

    pub(super) fn store_instruction(&mut self, inst: Inst) -> Result<()> {
        let (pointer, ty) = (self.pointer(inst.id(0))?, self.source.index.type_of(inst.id(1)));
        let (stored, leaves) = (self.value(inst.id(1))?, self.source.leaves(ty)?);
        self.store(pointer, &leaves, &stored, self.access(inst, 2, ty)?)
    }

    pub(crate) fn load(&mut self, from: Pointer, leaves: &[Leaf], access: Access) -> Result<Value> {
        let offset = |leaf: &Leaf| from.plus(leaf.offset).offset;
        match from.base {
            Base::Variable(id) => {
                return leaves.iter().map(|leaf| self.read(id, offset(leaf), leaf.kind)).collect();
            }
            Base::BuiltIn(built_in) => {
                let lane = |leaf: &Leaf| {
                    let whole =
                        self.built_in(built_in, (offset(leaf) / leaf.kind.bytes()) as usize)?;
                    Ok(Part::Scalar(self.code.unsigned(whole, leaf.kind)))
                };
                return leaves.iter().map(lane).collect();
            }
            _ => {}
        }
        let mut loaded = Vec::new();
        for (run, alignment) in access.runs(leaves) {
            let (place, kind) = (from.plus(run[0].offset), run[0].kind.stored());
            let bits = if alignment < kind.bytes() {
                let pieces = self.load(
                    place,
                    &fragments(run[0], alignment),
                    Access { alignment, ..access },
                )?;
                let pieces = self.materialise_all(&pieces)?;
                vec![self.code.join(&pieces, kind)]
            } else if let (Base::Address(base), [_], false) = (from.base, run, access.is_volatile) {
                let (space, address) = (access.qualifiers(from.space), self.address(place)?);
                let load = ScalarLoad { space, base, offset: place.offset, alignment, kind };
                vec![self.code.load_scalar(load, address)]
            } else {
                let (suffix, address) =
                    (access.suffix(from.space, run.len(), kind.bytes()), self.address(place)?);
                let registers: Vec<_> = run.iter().map(|_| self.code.register(kind)).collect();
                self.code.effect(format_args!("ld{suffix} {}, {address}", operand(&registers)));
                registers
            };
            loaded.extend(
                bits.into_iter().zip(run).map(|(bits, leaf)| self.code.restore(bits, leaf.kind)),
            );
        }
        Ok(value(loaded))
    }

    pub(crate) fn store(
        &mut self,
        to: Pointer,
        leaves: &[Leaf],
        mut parts: &[Part],
        access: Access,
    ) -> Result<()> {
        if leaves.len() != parts.len() || matches!(to.space, Space::Constant | Space::Input) {
            return Err(mistyped());
        }
        if let Base::Variable(id) = to.base {
            let mut pairs = leaves.iter().zip(parts);
            return pairs.try_for_each(|(leaf, &part)| {
                self.write(id, to.plus(leaf.offset).offset, leaf.kind, part)
            });
        }
        for (run, alignment) in access.runs(leaves) {
            let (place, bytes) = (to.plus(run[0].offset), run[0].kind.bytes());
            let scalars =
                self.materialise_all(parts.split_off(..run.len()).ok_or_else(mistyped)?)?;
            let bits: Vec<_> =
                scalars.into_iter().map(|scalar| self.code.to_stored(scalar)).collect();
            if alignment < bytes {
                let leaves = fragments(run[0], alignment);
                let pieces = value(
                    leaves.iter().map(|leaf| self.code.slice(bits[0], leaf.offset, leaf.kind)),
                );
                self.store(place, &leaves, &pieces, Access { alignment, ..access })?;
            } else {
                let (suffix, address) =
                    (access.suffix(to.space, run.len(), bytes), self.address(place)?);
                self.code.effect(format_args!("st{suffix} {address}, {}", operand(&bits)));
            }
        }
        Ok(())
    }

    pub(super) fn copy_instruction(&mut self, op: Op, inst: Inst) -> Result<()> {
        let (to, from) = (self.pointer(inst.id(0))?, self.pointer(inst.id(1))?);
        let (size, natural, first) = if op == Op::CopyMemorySized {
            (self.scalar(inst.id(2))?, 1, 3)
        } else {
            let ty = self.source.ty(self.source.pointee(inst.id(0))?)?;
            (U64.constant(ty.size), ty.alignment, 2)
        };
        let (target, rest) = Access::parse(inst.operands.get(first..).unwrap_or(&[]), natural);
        let source = if rest.is_empty() { target } else { Access::parse(rest, natural).0 };
        let size = self.code.unsigned(size, U64);
        let alignment = target.alignment.min(source.alignment);
        self.copy(to, from, size, alignment, target.is_volatile || source.is_volatile)
    }

    /// Copies `size` bytes between places that both have `alignment`.
    pub(crate) fn copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        size: Scalar,
        alignment: u64,
        is_volatile: bool,
    ) -> Result<()> {
        let access = Access { alignment, is_volatile };
        let step = alignment_at(alignment, size.known().unwrap_or(1)).min(8);
        let piece = Kind::Int(8 * step as u32);
        let variable = [to, from].into_iter().find_map(|side| match side.base {
            Base::Variable(id) => Some((id, side.offset)),
            _ => None,
        });
        let longest = if variable.is_some() { 1 << 12 } else { LONGEST_UNROLLED * step };
        if let Some(bytes) = size.known().filter(|&bytes| bytes <= longest) {
            let cells = variable.and_then(|(id, offset)| self.pieces(id, offset, bytes));
            let leaves = cells.unwrap_or_else(|| row(piece, (bytes / step) as usize));
            let copied = self.load(from, &leaves, access)?;
            return self.store(to, &leaves, &copied, access);
        }
        let (leaves, access) = (row(piece, 1), Access { alignment: step, is_volatile });
        let turn @ (offset, _) = self.code.begin_loop(U64.constant(0), size);
        let (from, to) = (self.advance(from, offset, 1)?, self.advance(to, offset, 1)?);
        let copied = self.load(from, &leaves, access)?;
        self.store(to, &leaves, &copied, access)?;
        self.code.end_loop(turn, U64.constant(step));
        Ok(())
    }
}
