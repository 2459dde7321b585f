//! Operations on floats. Every one names its rounding, which keeps ptxas from fusing two.
//!
//! Halves are computed as floats and rounded once more, which gives the same result for `+`, `-`,
//! `*`, `/` and square roots, since a float has more than twice their precision.

use std::fmt;

use spirv::{FPRoundingMode, Op};

use super::{Code, Sign};
use crate::value::{F16, F32, Kind, Scalar};

#[derive(Clone, Copy)]
pub(crate) struct Rounding(FPRoundingMode);

impl Rounding {
    pub(crate) const NEAREST: Self = Self(FPRoundingMode::RTE);
    pub(crate) const TO_ZERO: Self = Self(FPRoundingMode::RTZ);

    pub(crate) fn new(mode: u32) -> Option<Self> {
        FPRoundingMode::from_u32(mode).map(Self)
    }
}

impl fmt::Display for Rounding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            FPRoundingMode::RTE => "rn",
            FPRoundingMode::RTZ => "rz",
            FPRoundingMode::RTP => "rp",
            FPRoundingMode::RTN => "rm",
        })
    }
}

impl Code {
    /// Puts a half into the 16-bit register `%h{slot}`.
    fn unpack(&mut self, slot: usize, half: Scalar) -> String {
        self.has_halves = true;
        let half = self.held(half);
        self.effect(format_args!("cvt.u16.u32 %h{slot}, {half}"));
        format!("%h{slot}")
    }

    /// An instruction that gives a `kind`, which may be a half.
    fn give(&mut self, kind: Kind, opcode: impl fmt::Display, operands: String) -> Scalar {
        if kind != F16 {
            return self.compute(kind, opcode, operands);
        }
        self.has_halves = true;
        self.effect(format_args!("{opcode} %h0, {operands}"));
        self.compute(F16, "cvt.u32.u16", "%h0".into())
    }

    /// The float `value` as the float `kind`.
    pub(crate) fn convert(&mut self, value: Scalar, kind: Kind, rounding: Rounding) -> Scalar {
        let (from, to) = (value.kind.bits(), kind.bits());
        if from == to {
            return value;
        }
        let operand = if from == 16 { self.unpack(0, value) } else { self.held(value).to_string() };
        let rounding = if to < from { format!(".{rounding}") } else { String::new() };
        self.give(kind, format_args!("cvt{rounding}.f{to}.f{from}"), operand)
    }

    /// `value`, as a float if it is a half.
    pub(crate) fn promote(&mut self, value: Scalar) -> Scalar {
        if value.kind == F16 { self.convert(value, F32, Rounding::NEAREST) } else { value }
    }

    /// `value`, rounded to a half if `kind` is one and it is a float.
    pub(crate) fn demote(&mut self, value: Scalar, kind: Kind) -> Scalar {
        let is_wider = kind == F16 && value.kind == F32;
        if is_wider { self.convert(value, F16, Rounding::NEAREST) } else { value }
    }

    /// The instruction `name` over floats or doubles.
    pub(crate) fn float<const N: usize>(&mut self, name: &str, operands: [Scalar; N]) -> Scalar {
        let kind = operands[0].kind;
        self.op(kind, format_args!("{name}.f{}", kind.bits()), &operands)
    }

    /// The instruction `name` of two floats of any size.
    pub(crate) fn rounded(
        &mut self,
        name: &str,
        rounding: Rounding,
        a: Scalar,
        b: Scalar,
    ) -> Scalar {
        let operands = [a, b].map(|operand| self.promote(operand));
        let one = if a.kind.bits() == 64 { 1f64.to_bits() } else { 1f32.to_bits().into() };
        let result = match (name, operands[0].known()) {
            ("div", Some(bits)) if bits == one => {
                self.float(&format!("rcp.{rounding}"), [operands[1]])
            }
            _ => self.float(&format!("{name}.{rounding}"), operands),
        };
        self.convert(result, a.kind, rounding)
    }

    /// `a * b + c` for floats of any size, rounded once.
    pub(crate) fn fused(&mut self, operands: [Scalar; 3]) -> Scalar {
        if operands[0].kind != F16 {
            return self.float("fma.rn", operands);
        }
        let halves = [0, 1, 2].map(|slot| self.unpack(slot, operands[slot]));
        self.give(F16, "fma.rn.f16", halves.join(", "))
    }

    /// Rounds a float or a double to a whole one, in the manner `rounding`: `rzi` and its like.
    pub(crate) fn whole(&mut self, rounding: &str, value: Scalar) -> Scalar {
        let value = self.held(value);
        self.float(&format!("cvt.{rounding}.f{}", value.kind.bits()), [value])
    }

    /// Whether `relation`, as `setp` spells it, holds between two floats.
    pub(crate) fn relate(&mut self, relation: &str, a: Scalar, b: Scalar) -> Scalar {
        let operands = [a, b].map(|operand| self.promote(operand));
        self.op(Kind::Bool, format_args!("setp.{relation}.f{}", a.kind.width()), &operands)
    }

    pub(crate) fn negate(&mut self, value: Scalar) -> Scalar {
        match value.kind {
            F16 => self.by(Op::BitwiseXor, value.as_int(), F16.sign_bit()).cast(F16),
            _ => self.float("neg", [value]),
        }
    }

    /// The bits of `value` without its sign, which order as the magnitudes do.
    pub(crate) fn magnitude_bits(&mut self, value: Scalar) -> Scalar {
        self.by(Op::BitwiseAnd, value.as_int(), value.kind.sign_bit() - 1)
    }

    /// `magnitude` with the sign of `sign`.
    pub(crate) fn copy_sign(&mut self, magnitude: Scalar, sign: Scalar) -> Scalar {
        let rest = self.magnitude_bits(magnitude);
        let top = self.by(Op::BitwiseAnd, sign.as_int(), sign.kind.sign_bit());
        self.or(rest, top).cast(magnitude.kind)
    }

    pub(crate) fn integer_to_float(
        &mut self,
        sign: Sign,
        value: Scalar,
        kind: Kind,
        rounding: Rounding,
    ) -> Scalar {
        let wide = self.widen(sign, value);
        let operand = self.held(wide).to_string();
        self.give(
            kind,
            format_args!("cvt.{rounding}.f{}.{}", kind.bits(), sign.ty(wide.kind)),
            operand,
        )
    }

    /// PTX saturates at the ends of a register. A NaN gives 0 only from a float to 32 bits.
    pub(crate) fn float_to_integer(
        &mut self,
        sign: Sign,
        value: Scalar,
        kind: Kind,
        rounding: Rounding,
        saturates: bool,
    ) -> Scalar {
        let (value, wide) = (self.promote(value), Kind::Int(kind.width()));
        let value = self.held(value);
        let opcode = format!("cvt.{rounding}i.{}.f{}", sign.ty(kind), value.kind.bits());
        let whole = self.op(wide, opcode, &[value]);
        if !saturates {
            return self.unsigned(whole, kind);
        }
        let (is_nan, nearest) =
            (self.relate("nan", value, value), self.saturate(sign, whole, sign, kind));
        self.select(is_nan, kind.constant(0), nearest)
    }
}
