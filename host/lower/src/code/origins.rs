//! Forms that ptxas optimises well, made from what a register was set from.
//!
//! These take only values of the module. Their operands are never assigned again, as a variable's
//! or a loop's register is.

use super::{Code, Sign};
use crate::value::{Kind, Operand, Scalar, U32, U64};

#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// A word, extended to 64 bits.
    Extension(Sign, Scalar),
    /// Whether two registers or constants are equal.
    Equality([Scalar; 2]),
}

impl Code {
    pub(super) fn note(&mut self, result: Scalar, origin: Origin) -> Scalar {
        if let Operand::Register(number) = result.operand {
            self.origins.insert(number, origin);
        }
        result
    }

    fn origin(&self, value: Scalar) -> Option<Origin> {
        let Operand::Register(number) = value.operand else { return None };
        self.origins.get(&number).copied()
    }

    /// `index * size`. With a word for an index, that and the add that follows are one instruction.
    pub(crate) fn scale(&mut self, index: Scalar, size: u64) -> Scalar {
        match self.origin(index) {
            Some(Origin::Extension(sign, word))
                if index.kind == U64 && (2..1 << 31).contains(&size) =>
            {
                self.op(U64, format_args!("mul.wide.{}", sign.ty(U32)), &[word, U32.constant(size)])
            }
            _ => self.multiply(index, index.kind.constant(size)),
        }
    }

    /// The opposite of `condition`, if that is an equality. ptxas unrolls a loop that goes on while
    /// its counter differs from a bound, but not one that goes on unless they are equal.
    pub(crate) fn inequality(&mut self, condition: Scalar) -> Option<Scalar> {
        let Origin::Equality(operands) = self.origin(condition)? else { return None };
        Some(self.op(Kind::Bool, format_args!("setp.ne.s{}", operands[0].kind.width()), &operands))
    }
}
