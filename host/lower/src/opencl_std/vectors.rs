//! Loads and stores of vectors and halves, and shuffles.

use bbprof_spirv_rw::Inst;
use spirv::{Op, OpenclStd100Op as Std};

use super::FIRST;
use crate::body::Body;
use crate::code::Rounding;
use crate::error::{Result, mistyped};
use crate::families::{Access, pick};
use crate::types::row;
use crate::value::{F16, Kind, Part, Pointer, Value, value};

impl Body<'_, '_> {
    pub(super) fn vectors(&mut self, function: Std, inst: Inst) -> Result<Option<Value>> {
        let is_aligned =
            matches!(function, Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r);
        let rounding = match function {
            Std::shuffle => return self.shuffle(inst, 1).map(Some),
            Std::shuffle2 => return self.shuffle(inst, 2).map(Some),
            Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn => {
                let (kind, count) =
                    (self.source.lane(inst.id(0))?, self.source.ty(inst.id(0))?.count);
                let stored = if function == Std::vloadn { kind } else { F16 };
                let (place, access) = self.vector_at(inst, FIRST, stored, count, is_aligned)?;
                let lanes = self.load(place, &row(stored, count as usize), access)?;
                let lanes = self.materialise_all(&lanes)?.into_iter();
                return Ok(Some(value(
                    lanes.map(|lane| self.code.convert(lane, kind, Rounding::NEAREST)),
                )));
            }
            Std::vstoren | Std::vstore_half | Std::vstore_halfn | Std::vstorea_halfn => {
                Rounding::NEAREST
            }
            Std::vstore_half_r | Std::vstore_halfn_r | Std::vstorea_halfn_r => {
                Rounding::new(inst.word(FIRST + 3)).ok_or_else(mistyped)?
            }
            _ => return Ok(None),
        };
        let lanes = self.scalars(inst.id(FIRST))?;
        let kind =
            if function == Std::vstoren { lanes.first().ok_or_else(mistyped)?.kind } else { F16 };
        let (place, access) =
            self.vector_at(inst, FIRST + 1, kind, lanes.len() as u64, is_aligned)?;
        let stored = value(lanes.into_iter().map(|lane| self.code.convert(lane, kind, rounding)));
        self.store(place, &row(kind, stored.len()), &stored, access)?;
        Ok(Some(value([])))
    }

    /// The vector that the offset at operand `first` and the pointer after it name.
    fn vector_at(
        &mut self,
        inst: Inst,
        first: usize,
        lane: Kind,
        count: u64,
        is_aligned: bool,
    ) -> Result<(Pointer, Access)> {
        let size = lane.bytes() * if is_aligned { count.next_power_of_two() } else { count };
        let (offset, start) = (self.scalar(inst.id(first))?, self.pointer(inst.id(first + 1))?);
        let alignment = if is_aligned { size } else { lane.bytes() };
        Ok((self.advance(start, offset, size)?, alignment.into()))
    }

    fn shuffle(&mut self, inst: Inst, inputs: usize) -> Result<Value> {
        let mut lanes = Vec::new();
        for n in 0..inputs {
            lanes.extend(self.scalars(inst.id(FIRST + n))?);
        }
        let mask = self.scalars(inst.id(FIRST + inputs))?.into_iter();
        let chosen = mask.map(|index| {
            let index = self.code.by(Op::BitwiseAnd, index, (lanes.len() as u64).saturating_sub(1));
            pick(&mut self.code, &lanes, index).map(Part::Scalar)
        });
        chosen.collect()
    }
}
