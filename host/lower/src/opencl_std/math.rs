//! The functions of floats that take a few PTX instructions, within OpenCL's error bounds.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, PI};

use bbprof_spirv_rw::Inst;
use spirv::OpenclStd100Op as Std;

use crate::body::Body;
use crate::code::Code;
use crate::error::Result;
use crate::value::{F32, F64, Scalar, Value};

impl Body<'_, '_> {
    pub(super) fn math(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let is_double = self.source.lane(inst.id(0)).is_ok_and(|kind| kind == F64);
        match function {
            Std::ceil => self.each_real(inst, |code, [x]| code.whole("rpi", x)),
            Std::floor => self.each_real(inst, |code, [x]| code.whole("rmi", x)),
            Std::trunc => self.each_real(inst, |code, [x]| code.whole("rzi", x)),
            Std::rint => self.each_real(inst, |code, [x]| code.whole("rni", x)),
            Std::round => self.each_real(inst, |code, [x]| {
                let half = code.copy_sign(x.kind.real(0.5), x);
                let beyond = code.float("add.rz", [x, half]);
                code.whole("rzi", beyond)
            }),
            Std::copysign => self.each(inst, |code, [x, y]| code.copy_sign(x, y)),
            Std::fabs => self.each_real(inst, |code, [x]| code.float("abs", [x])),
            Std::fma | Std::mad => self.each(inst, Code::fused),
            Std::fmax | Std::fmax_common => {
                self.each_real(inst, |code, both: [_; 2]| code.float("max", both))
            }
            Std::fmin | Std::fmin_common => {
                self.each_real(inst, |code, both: [_; 2]| code.float("min", both))
            }
            Std::maxmag => {
                self.each_real(inst, |code, [x, y]| by_magnitude(code, "gt", "max", x, y))
            }
            Std::minmag => {
                self.each_real(inst, |code, [x, y]| by_magnitude(code, "lt", "min", x, y))
            }
            Std::fdim => self.each_real(inst, |code, [x, y]| {
                let (is_none, difference) = (code.relate("le", x, y), code.float("sub.rn", [x, y]));
                code.select(is_none, x.kind.real(0.0), difference)
            }),
            Std::nan => {
                let kind = self.source.lane(inst.id(0))?;
                self.each(inst, |_, [_]| kind.constant(kind.sign_bit() - 1))
            }
            Std::nextafter => self.each(inst, |code, [x, y]| next_after(code, x, y)),
            Std::sqrt => self.each_real(inst, |code, [x]| code.float("sqrt.rn", [x])),
            Std::rsqrt | Std::half_rsqrt | Std::native_rsqrt => {
                self.each_real(inst, |code, [x]| rsqrt(code, x))
            }
            Std::fclamp => {
                self.each_real(inst, |code, [x, least, most]| clamp(code, x, least, most))
            }
            Std::degrees => self.each_real(inst, |code, [x]| scale(code, x, 180.0 / PI)),
            Std::radians => self.each_real(inst, |code, [x]| scale(code, x, PI / 180.0)),
            Std::mix => self.each_real(inst, |code, [x, y, share]| {
                let span = code.float("sub.rn", [y, x]);
                code.fused([span, share, x])
            }),
            Std::step => self.each_real(inst, |code, [edge, x]| {
                let is_below = code.relate("lt", x, edge);
                code.select(is_below, x.kind.real(0.0), x.kind.real(1.0))
            }),
            Std::smoothstep => self.each_real(inst, smoothstep),
            Std::sign => self.each_real(inst, |code, [x]| {
                let (unit, zero) = (code.copy_sign(x.kind.real(1.0), x), x.kind.real(0.0));
                let (is_zero, is_nan) = (code.relate("eq", x, zero), code.relate("nan", x, x));
                let number = code.select(is_zero, x, unit);
                code.select(is_nan, zero, number)
            }),
            Std::half_divide | Std::native_divide => self.each_real(inst, |code, both: [_; 2]| {
                code.float(if is_double { "div.rn" } else { "div.full" }, both)
            }),
            Std::half_recip | Std::native_recip => self.each_real(inst, |code, [x]| {
                code.float(if is_double { "rcp.rn" } else { "rcp.approx" }, [x])
            }),
            Std::half_sqrt | Std::native_sqrt => self.each_real(inst, |code, [x]| {
                code.float(if is_double { "sqrt.rn" } else { "sqrt.approx" }, [x])
            }),
            _ if is_double => return Ok(None),
            _ => return self.approximate(function, inst),
        }
        .map(Some)
    }

    /// What the special-function unit gives, for floats. Its 2^x is within 2 ulp.
    fn approximate(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let mut power = |factor| {
            self.each_real(inst, |code, [x]| {
                let exponent = scale(code, x, factor);
                code.float("ex2.approx", [exponent])
            })
        };
        let factor = match function {
            Std::exp2 | Std::half_exp2 | Std::native_exp2 => return power(1.0).map(Some),
            Std::half_exp | Std::native_exp => return power(LOG2_E).map(Some),
            Std::half_exp10 | Std::native_exp10 => return power(LOG2_10).map(Some),
            Std::native_log => LN_2,
            Std::native_log10 => LOG10_2,
            _ => 1.0,
        };
        match function {
            Std::native_log | Std::native_log2 | Std::native_log10 => {
                self.each_real(inst, |code, [x]| {
                    let logarithm = code.float("lg2.approx", [x]);
                    scale(code, logarithm, factor)
                })
            }
            Std::native_powr => self.each_real(inst, |code, [x, y]| {
                let logarithm = code.float("lg2.approx", [x]);
                let exponent = code.float("mul.rn", [logarithm, y]);
                code.float("ex2.approx", [exponent])
            }),
            Std::native_sin => self.each_real(inst, |code, [x]| code.float("sin.approx", [x])),
            Std::native_cos => self.each_real(inst, |code, [x]| code.float("cos.approx", [x])),
            Std::native_tan => self.each_real(inst, |code, [x]| {
                let sides = ["sin.approx", "cos.approx"].map(|name| code.float(name, [x]));
                code.float("div.approx", sides)
            }),
            _ => return Ok(None),
        }
        .map(Some)
    }
}

fn scale(code: &mut Code, x: Scalar, factor: f64) -> Scalar {
    if factor == 1.0 { x } else { code.float("mul.rn", [x, x.kind.real(factor)]) }
}

pub(super) fn rsqrt(code: &mut Code, x: Scalar) -> Scalar {
    if x.kind == F32 {
        return code.float("rsqrt.approx", [x]);
    }
    let root = code.float("sqrt.rn", [x]);
    code.float("rcp.rn", [root])
}

fn clamp(code: &mut Code, x: Scalar, least: Scalar, most: Scalar) -> Scalar {
    let raised = code.float("max", [x, least]);
    code.float("min", [raised, most])
}

/// The one whose magnitude has `relation` to the other's, or else what `tie` chooses.
fn by_magnitude(code: &mut Code, relation: &str, tie: &str, x: Scalar, y: Scalar) -> Scalar {
    let [a, b] = [x, y].map(|number| code.float("abs", [number]));
    let (is_x, is_y) = (code.relate(relation, a, b), code.relate(relation, b, a));
    let tied = code.float(tie, [x, y]);
    let other = code.select(is_y, y, tied);
    code.select(is_x, x, other)
}

fn smoothstep(code: &mut Code, [start, end, x]: [Scalar; 3]) -> Scalar {
    let real = |number| x.kind.real(number);
    let spans = [x, end].map(|point| code.float("sub.rn", [point, start]));
    let share = code.float("div.rn", spans);
    let t = clamp(code, share, real(0.0), real(1.0));
    let factors = [code.float("mul.rn", [t, t]), code.fused([t, real(-2.0), real(3.0)])];
    code.float("mul.rn", factors)
}

/// The bits of a float count up as its magnitude does.
fn next_after(code: &mut Code, x: Scalar, y: Scalar) -> Scalar {
    let (bits, kind) = (x.as_int(), x.kind);
    let (is_rising, is_negative) = (code.relate("lt", x, y), code.is_negative(x));
    let grows = code.xor(is_rising, is_negative);
    let step = code.select(grows, bits.kind.constant(1), bits.kind.constant(u64::MAX));
    let (moved, least) = (code.add(bits, step).cast(kind), code.copy_sign(kind.constant(1), y));
    let magnitude = code.magnitude_bits(x);
    let is_zero = code.equals(magnitude, 0);
    let next = code.select(is_zero, least, moved);
    let (is_there, is_nan) = (code.relate("eq", x, y), code.relate("nan", x, y));
    let number = code.select(is_there, y, next);
    code.select(is_nan, kind.constant(kind.sign_bit() - 1), number)
}
