//! Lays out a module's types as OpenCL C does.

use bbprof_spirv_rw::{Id, Inst};
use spirv::{Decoration, Op};

use super::Source;
use crate::error::{Result, malformed, mistyped, refusal, refused, unsupported};
use crate::types::{Leaf, Shape, Type, space_of};
use crate::value::{Kind, U64};

/// The deepest nesting of types that SPIR-V allows.
const DEEPEST: u32 = 255;
/// The most scalars in one value. Variables can be larger.
const LARGEST_VALUE: u64 = 1 << 16;

impl Source<'_> {
    /// Lays out the type that `inst` declares, from the earlier ones.
    pub(crate) fn declare(&self, op: Op, inst: Inst) -> Result<Type> {
        let plain = |shape, size| Type { shape, size, alignment: size, count: 1, depth: 0 };
        let scalar = |kind: Kind| plain(Shape::Scalar(kind), kind.bytes());
        let too_large = || unsupported("a type of this size");
        let declared = match (op, inst.word(1)) {
            (Op::TypeVoid, _) => Type { count: 0, ..plain(Shape::Void, 1) },
            (Op::TypeBool, _) => scalar(Kind::Bool),
            (Op::TypeInt, bits @ (8 | 16 | 32 | 64)) => scalar(Kind::Int(bits)),
            (Op::TypeFloat, bits @ (16 | 32 | 64)) if inst.operands.len() == 2 => {
                scalar(Kind::Float(bits))
            }
            (Op::TypeInt, bits) => return Err(unsupported(format!("integers of {bits} bits"))),
            // Copies finish at once, and there is one queue, so neither holds anything.
            (Op::TypeEvent | Op::TypeQueue, _) => scalar(U64),
            (Op::TypePointer | Op::TypeForwardPointer, class) => {
                plain(Shape::Pointer(space_of(class)?, inst.id(2)), 8)
            }
            (Op::TypeVector, lane) => {
                let (Shape::Scalar(kind), lanes @ 1..=16) =
                    (&self.ty(Id(lane))?.shape, inst.word(2))
                else {
                    return Err(unsupported("this kind of vector"));
                };
                let size = kind.bytes() * u64::from(lanes.next_power_of_two());
                let shape = Shape::Repeated(Id(lane), lanes.into());
                Type { count: lanes.into(), ..plain(shape, size) }
            }
            (Op::TypeArray, element) => {
                let (inner, length) = (self.ty(Id(element))?, self.integer(inst.id(2))?);
                Type {
                    shape: Shape::Repeated(Id(element), length),
                    size: inner.size.checked_mul(length).ok_or_else(too_large)?,
                    alignment: inner.alignment,
                    count: inner.count.saturating_mul(length),
                    depth: inner.depth + 1,
                }
            }
            (Op::TypeStruct, _) => self.declare_struct(inst)?,
            _ => return Err(refusal(op)),
        };
        let fits = declared.depth <= DEEPEST && declared.size < 1 << 40;
        fits.then_some(declared).ok_or_else(too_large)
    }

    fn declare_struct(&self, inst: Inst) -> Result<Type> {
        let is_packed = self.index.decoration(inst.id(0), Decoration::CPacked).is_some();
        let (mut members, mut size, mut widest, mut count, mut depth) = (vec![], 0u64, 1, 0u64, 0);
        for &member in inst.operands.iter().skip(1) {
            let inner = self.ty(Id(member))?;
            let alignment = if is_packed { 1 } else { inner.alignment };
            let offset = size.next_multiple_of(alignment);
            members.push((Id(member), offset));
            (size, widest) = (offset + inner.size, alignment.max(widest));
            (count, depth) = (count.saturating_add(inner.count), depth.max(inner.depth + 1));
        }
        let size = size.next_multiple_of(widest);
        Ok(Type { shape: Shape::Struct(members), size, alignment: widest, count, depth })
    }

    /// The scalars of the type `id`, in order.
    pub(crate) fn leaves(&self, id: Id) -> Result<Vec<Leaf>> {
        if self.ty(id)?.count > LARGEST_VALUE {
            let what = format!("a value of more than {LARGEST_VALUE} numbers");
            return Err(refused(what, "pass it by pointer"));
        }
        let mut leaves = Vec::new();
        self.add_leaves(id, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(&self, id: Id, offset: u64, leaves: &mut Vec<Leaf>) -> Result<()> {
        let ty = self.ty(id)?;
        match ty.shape {
            Shape::Scalar(kind) => leaves.push(Leaf { offset, kind }),
            Shape::Pointer(space, _) => leaves.push(Leaf { offset, kind: Kind::Pointer(space) }),
            Shape::Repeated(element, length) if ty.count > 0 => {
                let size = self.ty(element)?.size;
                for at in 0..length {
                    self.add_leaves(element, offset + at * size, leaves)?;
                }
            }
            Shape::Struct(ref members) if ty.count > 0 => {
                for &(member, at) in members {
                    self.add_leaves(member, offset + at, leaves)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The type of the first scalar of `id`, which for a vector is that of each lane.
    pub(crate) fn lane(&self, id: Id) -> Result<Kind> {
        Ok(self.leaves(id)?.first().ok_or_else(mistyped)?.kind)
    }

    /// What the pointer `id` points to.
    pub(crate) fn pointee(&self, id: Id) -> Result<Id> {
        match self.ty(self.index.type_of(id))?.shape {
            Shape::Pointer(_, pointee) => Ok(pointee),
            _ => Err(mistyped()),
        }
    }

    /// Of member `at` of the type `id`: its type, its offset, and how many scalars come before it.
    pub(crate) fn member(&self, id: Id, at: u64) -> Result<(Id, u64, u64)> {
        match self.ty(id)?.shape {
            Shape::Repeated(element, length) if at < length => {
                let inner = self.ty(element)?;
                Ok((element, at * inner.size, at.saturating_mul(inner.count)))
            }
            Shape::Struct(ref members) if at < members.len() as u64 => {
                let mut before = 0u64;
                for &(earlier, _) in &members[..at as usize] {
                    before = before.saturating_add(self.ty(earlier)?.count);
                }
                Ok((members[at as usize].0, members[at as usize].1, before))
            }
            _ => Err(malformed("an index is outside its composite")),
        }
    }
}
