//! Conversions between numbers, with their rounding and saturation, and casts of bits.

use bbprof_spirv_rw::Inst;
use spirv::{Decoration, Op};

use crate::body::Body;
use crate::code::{Rounding, Sign};
use crate::error::{Result, mistyped};
use crate::value::{Kind, Part, Value, value};

impl Body<'_, '_> {
    pub(super) fn conversion(&mut self, op: Op, inst: Inst) -> Result<Option<Value>> {
        use Sign::{Signed, Unsigned};
        let (from, to) = match op {
            Op::Bitcast => return self.bitcast(inst).map(Some),
            Op::SConvert | Op::ConvertFToS | Op::ConvertSToF | Op::FConvert => (Signed, Signed),
            Op::UConvert | Op::ConvertFToU | Op::ConvertUToF => (Unsigned, Unsigned),
            Op::ConvertPtrToU | Op::ConvertUToPtr => (Unsigned, Unsigned),
            Op::SatConvertSToU => (Signed, Unsigned),
            Op::SatConvertUToS => (Unsigned, Signed),
            _ => return Ok(None),
        };
        let kind = self.source.lane(inst.id(0))?;
        let saturates = from != to
            || self.source.decoration(inst.id(1), Decoration::SaturatedConversion).is_some();
        let is_truncating = matches!(op, Op::ConvertFToS | Op::ConvertFToU);
        let rounding =
            self.rounding(inst, if is_truncating { Rounding::TO_ZERO } else { Rounding::NEAREST })?;
        let converted = self.map(inst, |code, [a]| match op {
            Op::FConvert => code.convert(a, kind, rounding),
            Op::ConvertSToF | Op::ConvertUToF => code.integer_to_float(from, a, kind, rounding),
            _ if is_truncating => code.float_to_integer(to, a, kind, rounding, saturates),
            _ if saturates => code.saturate(from, a, to, kind),
            _ => code.resize(from, a, kind),
        });
        converted.map(Some)
    }

    /// The rounding that `inst` is decorated with, or else `usual`.
    pub(super) fn rounding(&self, inst: Inst, usual: Rounding) -> Result<Rounding> {
        let mode = self.source.decoration(inst.id(1), Decoration::FPRoundingMode);
        mode.map_or(Some(usual), Rounding::new).ok_or_else(mistyped)
    }

    fn bitcast(&mut self, inst: Inst) -> Result<Value> {
        let (kind, operand) = (self.source.lane(inst.id(0))?, self.value(inst.id(2))?);
        if let (Kind::Pointer(_), [Part::Pointer(_)]) = (kind, &operand[..]) {
            return Ok(operand);
        }
        let lanes = self.materialise_all(&operand)?;
        let (from, to) = (lanes.first().ok_or_else(mistyped)?.kind.bytes(), kind.bytes());
        let mut cast = Vec::new();
        for pieces in lanes.chunks(to.div_ceil(from) as usize) {
            match pieces {
                &[whole] => {
                    cast.extend((0..from / to).map(|at| self.code.slice(whole, at * to, kind)))
                }
                _ => cast.push(self.code.join(pieces, kind.stored()).cast(kind)),
            }
        }
        Ok(value(cast))
    }
}
