//! Operations on integers and booleans. Those on constants give constants.

use bbprof_spirv_rw::fold;
use spirv::Op;

use super::origins::Origin;
use super::{Code, Sign};
use crate::value::{Kind, Scalar, U8, U32, U64};

pub(crate) fn signed(bits: u64, kind: Kind) -> i64 {
    let spare = 64 - kind.bits();
    (bits << spare) as i64 >> spare
}

impl Code {
    /// `value` as a `kind`, extended or cut short.
    pub(crate) fn resize(&mut self, sign: Sign, value: Scalar, kind: Kind) -> Scalar {
        let (from, to) = (value.kind.bits(), kind.bits());
        match value.known() {
            Some(bits) if sign == Sign::Signed => kind.constant(signed(bits, value.kind) as u64),
            Some(bits) => kind.constant(bits),
            None if from == to => value.cast(kind),
            None if to < from => {
                self.op(kind, format_args!("cvt.u{}.u{to}", kind.width()), &[value])
            }
            None if (from, to) == (32, 64) => {
                let opcode = format!("cvt.{}.{}", sign.ty(kind), sign.ty(value.kind));
                let wide = self.op(kind, opcode, &[value]);
                self.note(wide, Origin::Extension(sign, value))
            }
            None if sign == Sign::Signed => {
                let wide = self.op(kind, format_args!("cvt.s{}.s{from}", kind.width()), &[value]);
                self.wrap(wide)
            }
            None if to <= 32 => value.cast(kind),
            None => self.op(kind, "cvt.u64.u32", &[value]),
        }
    }

    pub(crate) fn unsigned(&mut self, value: Scalar, kind: Kind) -> Scalar {
        self.resize(Sign::Unsigned, value, kind)
    }

    /// `value`, extended to fill its register.
    pub(crate) fn widen(&mut self, sign: Sign, value: Scalar) -> Scalar {
        self.resize(sign, value, Kind::Int(value.kind.width()))
    }

    /// Clears what a narrow result has left in the rest of its register.
    fn wrap(&mut self, value: Scalar) -> Scalar {
        match value.kind.bits() {
            8 | 16 => self.unsigned(value.cast(U32), value.kind),
            _ => value,
        }
    }

    /// The instruction `name` of two numbers, for which their signs matter.
    pub(crate) fn with_sign(&mut self, name: &str, sign: Sign, a: Scalar, b: Scalar) -> Scalar {
        let operands = [a, b].map(|operand| self.widen(sign, operand));
        let result = self.op(a.kind, format_args!("{name}.{}", sign.ty(a.kind)), &operands);
        if sign == Sign::Signed { self.wrap(result) } else { result }
    }

    /// The arithmetic, bitwise or shifting `op`, and for booleans the bitwise ones.
    pub(crate) fn binary(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        let (kind, width) = (a.kind, a.kind.width());
        if let Some(bits) = a.known().zip(b.known()).and_then(|(a, b)| fold(op, kind.bits(), a, b))
        {
            return kind.constant(bits);
        }
        let commutes =
            matches!(op, Op::IAdd | Op::IMul | Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor);
        let (a, b) = if commutes && a.known().is_some() { (b, a) } else { (a, b) };
        let bits = if kind == Kind::Bool { "pred".into() } else { format!("b{width}") };
        let (opcode, spills) = match (op, b.known()) {
            (Op::IMul | Op::BitwiseAnd, Some(0)) => return b,
            (Op::UDiv | Op::UMod | Op::SDiv | Op::SRem, Some(0)) => return b,
            (_, Some(0)) | (Op::IMul | Op::UDiv, Some(1)) => return a,
            (Op::BitwiseAnd, Some(mask)) if mask == kind.mask() => return a,
            (Op::UDiv, _) => return self.with_sign("div", Sign::Unsigned, a, b),
            (Op::UMod, _) => return self.with_sign("rem", Sign::Unsigned, a, b),
            (Op::SDiv, _) => return self.with_sign("div", Sign::Signed, a, b),
            (Op::SRem, _) => return self.with_sign("rem", Sign::Signed, a, b),
            (Op::IAdd, _) => (format!("add.s{width}"), true),
            (Op::ISub, _) => (format!("sub.s{width}"), true),
            (Op::IMul, _) => (format!("mul.lo.s{width}"), true),
            (Op::BitwiseAnd, _) => (format!("and.{bits}"), false),
            (Op::BitwiseOr, _) => (format!("or.{bits}"), false),
            (Op::BitwiseXor, _) => (format!("xor.{bits}"), false),
            _ => return self.shift(op, a, b),
        };
        let result = self.op(kind, opcode, &[a, b]);
        if spills { self.wrap(result) } else { result }
    }

    fn shift(&mut self, op: Op, value: Scalar, count: Scalar) -> Scalar {
        let (kind, count) = (value.kind, self.unsigned(count, U32));
        let (name, operand) = match op {
            Op::ShiftLeftLogical => ("shl.b", value),
            Op::ShiftRightLogical => ("shr.u", value),
            _ => ("shr.s", self.widen(Sign::Signed, value)),
        };
        let result = self.op(kind, format_args!("{name}{}", kind.width()), &[operand, count]);
        if op == Op::ShiftRightLogical { result } else { self.wrap(result) }
    }

    /// `op` of `a` and a constant.
    pub(crate) fn by(&mut self, op: Op, a: Scalar, constant: u64) -> Scalar {
        self.binary(op, a, a.kind.constant(constant))
    }

    pub(crate) fn add(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::IAdd, a, b)
    }

    pub(crate) fn subtract(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::ISub, a, b)
    }

    pub(crate) fn multiply(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::IMul, a, b)
    }

    /// `a * b + c`.
    pub(crate) fn multiply_add(&mut self, a: Scalar, b: Scalar, c: Scalar) -> Scalar {
        let product = self.multiply(a, b);
        self.add(product, c)
    }

    pub(crate) fn divide_up(&mut self, a: Scalar, b: Scalar) -> Scalar {
        let spare = self.by(Op::ISub, b, 1);
        let padded = self.add(a, spare);
        self.binary(Op::UDiv, padded, b)
    }

    pub(crate) fn and(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::BitwiseAnd, a, b)
    }

    pub(crate) fn or(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::BitwiseOr, a, b)
    }

    pub(crate) fn xor(&mut self, a: Scalar, b: Scalar) -> Scalar {
        self.binary(Op::BitwiseXor, a, b)
    }

    pub(crate) fn not(&mut self, value: Scalar) -> Scalar {
        match (value.kind, value.known()) {
            (Kind::Bool, None) => self.op(Kind::Bool, "not.pred", &[value]),
            _ => self.by(Op::BitwiseXor, value, u64::MAX),
        }
    }

    /// The upper half of a product.
    pub(crate) fn multiply_high(&mut self, sign: Sign, a: Scalar, b: Scalar) -> Scalar {
        if a.kind.bits() >= 32 {
            return self.with_sign("mul.hi", sign, a, b);
        }
        let [x, y] = [a, b].map(|operand| self.widen(sign, operand));
        let product = self.multiply(x, y);
        let upper = self.by(Op::ShiftRightLogical, product, a.kind.bits().into());
        self.unsigned(upper, a.kind)
    }

    /// The comparison `op`, which is one of SPIR-V's for integers.
    pub(crate) fn compare(&mut self, op: Op, a: Scalar, b: Scalar) -> Scalar {
        if let Some(bit) = a.known().zip(b.known()).and_then(|(x, y)| fold(op, a.kind.bits(), x, y))
        {
            return Kind::Bool.constant(bit);
        }
        let (relation, sign) = match op {
            Op::IEqual => ("eq", Sign::Unsigned),
            Op::INotEqual => ("ne", Sign::Unsigned),
            Op::ULessThan | Op::SLessThan => ("lt", Sign::of(op == Op::SLessThan)),
            Op::UGreaterThan | Op::SGreaterThan => ("gt", Sign::of(op == Op::SGreaterThan)),
            Op::ULessThanEqual | Op::SLessThanEqual => ("le", Sign::of(op == Op::SLessThanEqual)),
            _ => ("ge", Sign::of(op == Op::SGreaterThanEqual)),
        };
        let operands = [a, b].map(|operand| self.widen(sign, operand));
        let holds =
            self.op(Kind::Bool, format_args!("setp.{relation}.{}", sign.ty(a.kind)), &operands);
        if op == Op::IEqual { self.note(holds, Origin::Equality(operands)) } else { holds }
    }

    pub(crate) fn less(&mut self, sign: Sign, a: Scalar, b: Scalar) -> Scalar {
        self.compare(if sign == Sign::Signed { Op::SLessThan } else { Op::ULessThan }, a, b)
    }

    pub(crate) fn equals(&mut self, a: Scalar, constant: u64) -> Scalar {
        self.compare(Op::IEqual, a, a.kind.constant(constant))
    }

    /// Whether the top bit is set.
    pub(crate) fn is_negative(&mut self, value: Scalar) -> Scalar {
        self.less(Sign::Signed, value.as_int(), value.as_int().kind.constant(0))
    }

    pub(crate) fn select(&mut self, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar {
        match condition.known() {
            Some(0) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None if yes.kind == Kind::Bool => {
                let otherwise = self.not(condition);
                let (yes, no) = (self.and(condition, yes), self.and(otherwise, no));
                self.or(yes, no)
            }
            None => {
                self.op(yes.kind, format_args!("selp.b{}", yes.kind.width()), &[yes, no, condition])
            }
        }
    }

    /// 1 where `condition` holds, and 0 elsewhere.
    pub(crate) fn count_if(&mut self, condition: Scalar, kind: Kind) -> Scalar {
        self.select(condition, kind.constant(1), kind.constant(0))
    }

    /// The `kind` that is nearest to `value`. Each has its sign.
    pub(crate) fn saturate(&mut self, from: Sign, value: Scalar, to: Sign, kind: Kind) -> Scalar {
        let (own, wanted, mut value) = (from.range(value.kind), to.range(kind), value);
        if own.0 < wanted.0 {
            value = self.with_sign("max", from, value, value.kind.constant(wanted.0 as u64));
        }
        if own.1 > wanted.1 {
            value = self.with_sign("min", from, value, value.kind.constant(wanted.1 as u64));
        }
        self.resize(from, value, kind)
    }

    /// The integer that `value` is in memory.
    #[allow(clippy::wrong_self_convention, reason = "it converts its argument")]
    pub(crate) fn to_stored(&mut self, value: Scalar) -> Scalar {
        if value.kind == Kind::Bool { self.count_if(value, U8) } else { value.as_int() }
    }

    /// The `kind` that `bits` are in memory.
    pub(crate) fn restore(&mut self, bits: Scalar, kind: Kind) -> Scalar {
        match kind {
            Kind::Bool => self.compare(Op::INotEqual, bits, bits.kind.constant(0)),
            _ => bits.cast(kind),
        }
    }

    /// The `kind` that starts `byte` bytes into `value`.
    pub(crate) fn slice(&mut self, value: Scalar, byte: u64, kind: Kind) -> Scalar {
        let shifted = self.by(Op::ShiftRightLogical, value.as_int(), 8 * byte);
        self.unsigned(shifted, kind)
    }

    /// The integer `kind` that consists of `pieces`, the lowest first.
    pub(crate) fn join(&mut self, pieces: &[Scalar], kind: Kind) -> Scalar {
        if let &[lower, upper] = pieces
            && (lower.kind.bits(), kind) == (32, U64)
            && lower.known().is_none()
        {
            return self.compute(
                U64,
                "mov.b64",
                format!("{{{}, {}}}", lower.as_int(), upper.as_int()),
            );
        }
        let (mut whole, mut bits) = (kind.constant(0), 0);
        for piece in pieces {
            let wide = self.unsigned(piece.as_int(), kind);
            let shifted = self.by(Op::ShiftLeftLogical, wide, bits);
            (whole, bits) = (self.or(whole, shifted), bits + u64::from(piece.kind.bits()));
        }
        whole
    }
}
