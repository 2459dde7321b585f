//! Comparisons, booleans and selection.

use bbprof_spirv_rw::Inst;
use spirv::Op;

use crate::body::Body;
use crate::code::{Code, Sign};
use crate::error::{Result, mistyped};
use crate::value::{Scalar, Value, value};

/// How `setp` spells a comparison of floats.
fn relation(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::FOrdEqual => "eq",
        Op::FUnordEqual => "equ",
        Op::FOrdNotEqual | Op::LessOrGreater => "ne",
        Op::FUnordNotEqual => "neu",
        Op::FOrdLessThan => "lt",
        Op::FUnordLessThan => "ltu",
        Op::FOrdGreaterThan => "gt",
        Op::FUnordGreaterThan => "gtu",
        Op::FOrdLessThanEqual => "le",
        Op::FUnordLessThanEqual => "leu",
        Op::FOrdGreaterThanEqual => "ge",
        Op::FUnordGreaterThanEqual => "geu",
        Op::Ordered => "num",
        Op::Unordered => "nan",
        _ => return None,
    })
}

impl Body<'_, '_> {
    pub(super) fn logic(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        if let Some(relation) = relation(op) {
            return self.map(inst, |code, [a, b]| code.relate(relation, a, b)).map(Some);
        }
        match op {
            Op::IEqual | Op::PtrEqual => {
                self.map(inst, |code, [a, b]| code.compare(Op::IEqual, a, b))
            }
            Op::INotEqual | Op::PtrNotEqual => {
                self.map(inst, |code, [a, b]| code.compare(Op::INotEqual, a, b))
            }
            Op::ULessThan | Op::ULessThanEqual | Op::UGreaterThan | Op::UGreaterThanEqual => {
                self.map(inst, |code, [a, b]| code.compare(op, a, b))
            }
            Op::SLessThan | Op::SLessThanEqual | Op::SGreaterThan | Op::SGreaterThanEqual => {
                self.map(inst, |code, [a, b]| code.compare(op, a, b))
            }
            Op::LogicalAnd => self.map(inst, |code, [a, b]| code.and(a, b)),
            Op::LogicalOr => self.map(inst, |code, [a, b]| code.or(a, b)),
            Op::LogicalNotEqual => self.map(inst, |code, [a, b]| code.xor(a, b)),
            Op::LogicalEqual => self.map(inst, |code, [a, b]| {
                let differ = code.xor(a, b);
                code.not(differ)
            }),
            Op::LogicalNot => self.map(inst, |code, [a]| code.not(a)),
            Op::Any | Op::All => {
                let join = if op == Op::Any { Op::BitwiseOr } else { Op::BitwiseAnd };
                let lanes = self.scalars(inst.id(2))?.into_iter();
                Ok(value([lanes
                    .reduce(|a, b| self.code.binary(join, a, b))
                    .ok_or_else(mistyped)?]))
            }
            Op::Select => {
                self.map(inst, |code, [condition, yes, no]| code.select(condition, yes, no))
            }
            Op::IsNan => self.map(inst, |code, [a]| code.relate("nan", a, a)),
            Op::IsInf | Op::IsFinite | Op::IsNormal => {
                self.map(inst, |code, [a]| classify(code, op, a))
            }
            Op::SignBitSet => self.map(inst, |code, [a]| code.is_negative(a)),
            _ => return Ok(None),
        }
        .map(Some)
    }
}

fn classify(code: &mut Code, op: Op, number: Scalar) -> Scalar {
    let least_normal: u64 = match number.kind.bits() {
        16 => 1 << 10,
        32 => 1 << 23,
        _ => 1 << 52,
    };
    let magnitude = code.magnitude_bits(number);
    let infinity = number.kind.sign_bit().wrapping_sub(least_normal);
    if op == Op::IsInf {
        return code.equals(magnitude, infinity);
    }
    let least = if op == Op::IsNormal { least_normal } else { 0 };
    let above = code.by(Op::ISub, magnitude, least);
    code.less(Sign::Unsigned, above, above.kind.constant(infinity.wrapping_sub(least)))
}
