//! The functions of integers, and those that select by bits.

use bbprof_spirv_rw::Inst;
use spirv::{Op, OpenclStd100Op as Std};

use super::FIRST;
use crate::body::Body;
use crate::code::{Code, Sign};
use crate::error::{Result, mistyped};
use crate::value::{Kind, Scalar, U32, Value};

impl Body<'_, '_> {
    pub(super) fn integers(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let sign = Sign::of(format!("{function:?}").starts_with("s_"));
        match function {
            Std::u_abs => self.value(inst.id(FIRST)),
            Std::s_abs => {
                self.each(inst, |code, [x]| difference(code, sign, x, x.kind.constant(0)))
            }
            Std::s_abs_diff | Std::u_abs_diff => {
                self.each(inst, |code, [x, y]| difference(code, sign, x, y))
            }
            Std::s_add_sat | Std::u_add_sat => {
                self.each(inst, |code, [x, y]| saturating(code, Op::IAdd, sign, x, y))
            }
            Std::s_sub_sat | Std::u_sub_sat => {
                self.each(inst, |code, [x, y]| saturating(code, Op::ISub, sign, x, y))
            }
            Std::s_hadd | Std::u_hadd => self.each(inst, |code, [x, y]| {
                let (shared, half) = (code.and(x, y), half_of_odd_bits(code, sign, x, y));
                code.add(shared, half)
            }),
            Std::s_rhadd | Std::u_rhadd => self.each(inst, |code, [x, y]| {
                let (either, half) = (code.or(x, y), half_of_odd_bits(code, sign, x, y));
                code.subtract(either, half)
            }),
            Std::s_max | Std::u_max => {
                self.each(inst, |code, [x, y]| code.with_sign("max", sign, x, y))
            }
            Std::s_min | Std::u_min => {
                self.each(inst, |code, [x, y]| code.with_sign("min", sign, x, y))
            }
            Std::s_clamp | Std::u_clamp => self.each(inst, |code, [x, least, most]| {
                let raised = code.with_sign("max", sign, x, least);
                code.with_sign("min", sign, raised, most)
            }),
            Std::clz => self.each(inst, |code, [x]| {
                let zeros = count(code, "clz", x);
                code.by(Op::ISub, zeros, (x.kind.width() - x.kind.bits()).into())
            }),
            Std::ctz => self.each(inst, |code, [x]| {
                let (below, cleared) = (code.by(Op::ISub, x, 1), code.not(x));
                let trailing = code.and(below, cleared);
                count(code, "popc", trailing)
            }),
            Std::popcount => self.each(inst, |code, [x]| count(code, "popc", x)),
            Std::s_mul_hi | Std::u_mul_hi => {
                self.each(inst, |code, [x, y]| code.multiply_high(sign, x, y))
            }
            Std::s_mad_hi | Std::u_mad_hi => self.each(inst, |code, [x, y, z]| {
                let upper = code.multiply_high(sign, x, y);
                code.add(upper, z)
            }),
            Std::s_mad_sat | Std::u_mad_sat => {
                self.each(inst, |code, all| mad_sat(code, sign, all))
            }
            // They are defined only for operands of 24 bits, and a full product is no slower.
            Std::s_mul24 | Std::u_mul24 => self.each(inst, |code, [x, y]| code.multiply(x, y)),
            Std::s_mad24 | Std::u_mad24 => {
                self.each(inst, |code, [x, y, z]| code.multiply_add(x, y, z))
            }
            Std::rotate => self.each(inst, |code, [x, by]| rotate(code, x, by)),
            Std::s_upsample | Std::u_upsample => {
                let kind = self.source.lane(inst.id(0))?;
                self.each(inst, |code, [upper, lower]| code.join(&[lower, upper], kind))
            }
            Std::bitselect => self.each(inst, |code, [x, y, mask]| {
                let differing = code.xor(x.as_int(), y.as_int());
                let flipped = code.and(differing, mask.as_int());
                code.xor(x.as_int(), flipped).cast(x.kind)
            }),
            Std::select => {
                let is_vector = self.source.ty(inst.id(0))?.count > 1;
                if !matches!(
                    self.source.lane(self.source.index.type_of(inst.id(FIRST + 2)))?,
                    Kind::Int(_)
                ) {
                    return Err(mistyped());
                }
                self.each(inst, |code, [no, yes, choice]| {
                    let is_set = if is_vector {
                        code.is_negative(choice)
                    } else {
                        code.restore(choice, Kind::Bool)
                    };
                    code.select(is_set, yes, no)
                })
            }
            _ => return Ok(None),
        }
        .map(Some)
    }
}

fn count(code: &mut Code, name: &str, x: Scalar) -> Scalar {
    let bits = code.op(U32, format_args!("{name}.b{}", x.kind.width()), &[x]);
    code.unsigned(bits, x.kind)
}

fn difference(code: &mut Code, sign: Sign, x: Scalar, y: Scalar) -> Scalar {
    let [most, least] = ["max", "min"].map(|name| code.with_sign(name, sign, x, y));
    code.subtract(most, least)
}

/// Half of the bits in which `x` and `y` differ, which gives their mean without an overflow.
fn half_of_odd_bits(code: &mut Code, sign: Sign, x: Scalar, y: Scalar) -> Scalar {
    let odd = code.xor(x, y);
    code.by(
        if sign == Sign::Signed { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical },
        odd,
        1,
    )
}

/// The end of the signed range on the side of `x`.
fn extreme(code: &mut Code, x: Scalar) -> Scalar {
    let is_negative = code.is_negative(x);
    code.select(
        is_negative,
        x.kind.constant(x.kind.sign_bit()),
        x.kind.constant(x.kind.sign_bit() - 1),
    )
}

fn saturating(code: &mut Code, op: Op, sign: Sign, x: Scalar, y: Scalar) -> Scalar {
    // The result has wrapped if it moved the wrong way from `x`.
    let (result, adds) = (code.binary(op, x, y), op == Op::IAdd);
    let went_back = if adds { code.less(sign, result, x) } else { code.less(sign, x, result) };
    if sign == Sign::Unsigned {
        return code.select(went_back, x.kind.constant(if adds { u64::MAX } else { 0 }), result);
    }
    let should_go_back = code.is_negative(y);
    let (has_wrapped, end) = (code.xor(went_back, should_go_back), extreme(code, x));
    code.select(has_wrapped, end, result)
}

/// Computes both halves of `x * y + z`, and checks that the upper only extends the lower.
fn mad_sat(code: &mut Code, sign: Sign, [x, y, z]: [Scalar; 3]) -> Scalar {
    let kind = x.kind;
    let extension = |code: &mut Code, number| match sign {
        Sign::Signed => code.by(Op::ShiftRightArithmetic, number, u64::from(kind.bits()) - 1),
        Sign::Unsigned => kind.constant(0),
    };
    let lower = code.multiply_add(x, y, z);
    let carries = code.less(Sign::Unsigned, lower, z);
    let addends = [code.count_if(carries, kind), extension(code, z)];
    let product = code.multiply_high(sign, x, y);
    let upper = addends.into_iter().fold(product, |sum, addend| code.add(sum, addend));
    let expected = extension(code, lower);
    let fits = code.compare(Op::IEqual, upper, expected);
    let end = if sign == Sign::Signed { extreme(code, upper) } else { kind.constant(u64::MAX) };
    code.select(fits, lower, end)
}

fn rotate(code: &mut Code, x: Scalar, by: Scalar) -> Scalar {
    if x.kind == U32 {
        return code.op(U32, "shf.l.wrap.b32", &[x, x, by]);
    }
    let back = code.subtract(by.kind.constant(0), by);
    let [left, right] =
        [(Op::ShiftLeftLogical, by), (Op::ShiftRightLogical, back)].map(|(op, count)| {
            let count = code.by(Op::BitwiseAnd, count, u64::from(x.kind.bits()) - 1);
            code.binary(op, x, count)
        });
    code.or(left, right)
}
