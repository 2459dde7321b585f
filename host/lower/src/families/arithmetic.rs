//! Arithmetic on integers and floats, and operations on bits.

use bbprof_spirv_rw::Inst;
use spirv::Op;

use crate::body::Body;
use crate::code::{Code, Rounding, Sign};
use crate::error::{Result, mistyped};
use crate::value::{Scalar, U32, Value, value};

impl Body<'_, '_> {
    pub(super) fn arithmetic(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        match op {
            Op::IAdd | Op::ISub | Op::IMul | Op::UDiv | Op::SDiv | Op::UMod | Op::SRem => {
                self.map(inst, |code, [a, b]| code.binary(op, a, b))
            }
            Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor => {
                self.map(inst, |code, [a, b]| code.binary(op, a, b))
            }
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
                self.map(inst, |code, [a, b]| code.binary(op, a, b))
            }
            Op::SMod => self.map(inst, |code, [a, b]| modulo(code, a, b)),
            Op::SNegate => self.map(inst, |code, [a]| code.subtract(a.kind.constant(0), a)),
            Op::Not => self.map(inst, |code, [a]| code.not(a)),
            Op::BitCount => {
                let kind = self.source.lane(inst.id(0))?;
                self.map(inst, |code, [a]| {
                    let count = code.op(U32, format_args!("popc.b{}", a.kind.width()), &[a]);
                    code.unsigned(count, kind)
                })
            }
            Op::BitReverse => self.map(inst, |code, [a]| {
                let reversed = code.op(a.kind, format_args!("brev.b{}", a.kind.width()), &[a]);
                code.by(Op::ShiftRightLogical, reversed, (a.kind.width() - a.kind.bits()).into())
            }),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let lanes = self.lanes(inst, 2)?.into_iter();
                let (lower, upper): (Vec<_>, Vec<_>) =
                    lanes.map(|[a, b]| both_halves(&mut self.code, op, a, b)).unzip();
                Ok(value(lower.into_iter().chain(upper)))
            }
            Op::FAdd => self.rounded(inst, "add"),
            Op::FSub => self.rounded(inst, "sub"),
            Op::FMul | Op::VectorTimesScalar => self.rounded(inst, "mul"),
            Op::FDiv => self.rounded(inst, "div"),
            Op::FNegate => self.map(inst, |code, [a]| code.negate(a)),
            Op::FRem | Op::FMod => {
                let mut results = Vec::new();
                for [a, b] in self.lanes(inst, 2)? {
                    let [x, y] = [a, b].map(|operand| self.code.promote(operand));
                    let mut rest = self.with_doubles("fmod", &[x, y], false)?[0];
                    if op == Op::FMod {
                        rest = towards_divisor(&mut self.code, rest, y);
                    }
                    results.push(self.code.demote(rest, a.kind));
                }
                Ok(value(results))
            }
            Op::Dot => {
                let lanes = self.lanes(inst, 2)?;
                Ok(value([dot(&mut self.code, &lanes)?]))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn rounded(&mut self, inst: Inst, name: &str) -> Result<Value> {
        let rounding = self.rounding(inst, Rounding::NEAREST)?;
        self.map(inst, |code, [a, b]| code.rounded(name, rounding, a, b))
    }
}

pub(crate) fn dot(code: &mut Code, lanes: &[[Scalar; 2]]) -> Result<Scalar> {
    let (&[a, b], rest) = lanes.split_first().ok_or_else(mistyped)?;
    let first = code.rounded("mul", Rounding::NEAREST, a, b);
    Ok(rest.iter().fold(first, |sum, &[a, b]| code.fused([a, b, sum])))
}

/// The remainder that has the sign of `b`.
fn modulo(code: &mut Code, a: Scalar, b: Scalar) -> Scalar {
    let rest = code.binary(Op::SRem, a, b);
    let signs = code.xor(rest, b);
    let (differs, is_zero) = (code.is_negative(signs), code.equals(rest, 0));
    let moved = code.add(rest, b);
    let nonzero = code.select(differs, moved, rest);
    code.select(is_zero, rest, nonzero)
}

/// Gives a float's remainder `rest` the sign of the divisor.
fn towards_divisor(code: &mut Code, rest: Scalar, divisor: Scalar) -> Scalar {
    let signs = code.xor(rest.as_int(), divisor.as_int());
    let (differs, is_some) =
        (code.is_negative(signs), code.relate("ne", rest, rest.kind.real(0.0)));
    let (moves, moved) = (code.and(differs, is_some), code.float("add.rn", [rest, divisor]));
    let result = code.select(moves, moved, rest);
    code.copy_sign(result, divisor)
}

fn both_halves(code: &mut Code, op: Op, a: Scalar, b: Scalar) -> (Scalar, Scalar) {
    let (lower, overflows) = match op {
        Op::IAddCarry => {
            let sum = code.add(a, b);
            (sum, code.less(Sign::Unsigned, sum, a))
        }
        Op::ISubBorrow => (code.subtract(a, b), code.less(Sign::Unsigned, a, b)),
        _ => {
            return (
                code.multiply(a, b),
                code.multiply_high(Sign::of(op == Op::SMulExtended), a, b),
            );
        }
    };
    (lower, code.count_if(overflows, a.kind))
}
