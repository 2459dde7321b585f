//! Vectors, arrays and structs as values. Only an index that is not constant takes any code.

use std::ops::Range;

use bbprof_spirv_rw::{Id, Inst};
use spirv::Op;

use crate::body::Body;
use crate::code::Code;
use crate::error::{Result, mistyped};
use crate::value::{Part, Scalar, Value, value};

/// The lane of a shuffle that takes no source.
const UNDEFINED: u32 = u32::MAX;

/// The lane of `lanes` that `index` names.
pub(crate) fn pick(code: &mut Code, lanes: &[Scalar], index: Scalar) -> Result<Scalar> {
    let first = *lanes.first().ok_or_else(mistyped)?;
    Ok((1..).zip(&lanes[1..]).fold(first, |other, (at, &lane)| {
        let is_named = code.equals(index, at);
        code.select(is_named, lane, other)
    }))
}

impl Body<'_, '_> {
    pub(super) fn composite(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        let from = |n: usize| inst.operands.get(n..).unwrap_or(&[]);
        Ok(Some(match op {
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.value(inst.id(2))?,
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
                self.concatenate(from(2))?.into()
            }
            Op::CompositeExtract => {
                let span = self.span(inst.id(2), from(3))?;
                self.value(inst.id(2))?.get(span).ok_or_else(mistyped)?.into()
            }
            Op::CompositeInsert => {
                let (span, object) = (self.span(inst.id(3), from(4))?, self.value(inst.id(2))?);
                let mut parts = self.value(inst.id(3))?.to_vec();
                let place = parts.get_mut(span).filter(|place| place.len() == object.len());
                place.ok_or_else(mistyped)?.copy_from_slice(&object);
                parts.into()
            }
            Op::VectorShuffle => {
                let lanes = self.concatenate(&[inst.word(2), inst.word(3)])?;
                let nothing = Part::Scalar(self.source.lane(inst.id(0))?.constant(0));
                let lane = |&at: &u32| match at {
                    UNDEFINED => Ok(nothing),
                    _ => lanes.get(at as usize).copied().ok_or_else(mistyped),
                };
                from(4).iter().map(lane).collect::<Result<_>>()?
            }
            Op::VectorExtractDynamic => {
                let (lanes, index) = (self.scalars(inst.id(2))?, self.scalar(inst.id(3))?);
                value([pick(&mut self.code, &lanes, index)?])
            }
            Op::VectorInsertDynamic => {
                let mut positions = 0..;
                self.map(inst, |code, [old, new, index]| {
                    let is_named = code.equals(index, positions.next().unwrap_or(0));
                    code.select(is_named, new, old)
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn concatenate(&mut self, ids: &[u32]) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for &id in ids {
            parts.extend_from_slice(&self.value(Id(id))?);
        }
        Ok(parts)
    }

    /// Which scalars of `composite` the member at `indices` has.
    fn span(&self, composite: Id, indices: &[u32]) -> Result<Range<usize>> {
        let (mut ty, mut first) = (self.source.index.type_of(composite), 0u64);
        for &at in indices {
            let (member, _, before) = self.source.member(ty, at.into())?;
            (ty, first) = (member, first.saturating_add(before));
        }
        Ok(first as usize..first.saturating_add(self.source.ty(ty)?.count) as usize)
    }
}
