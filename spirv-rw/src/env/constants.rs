//! Specialisation: the values that constants have, and giving them others.

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

use crate::edit::Section;
use crate::{Error, Id, Index, Inst, Module, fold};

/// The integer and Boolean constants of 32 bits whose values follow from the defaults.
#[derive(Debug, Default)]
pub(crate) struct Constants(FxHashMap<Id, u32>);

impl Constants {
    pub(crate) fn new(index: &Index) -> Self {
        let mut all = Self::default();
        for inst in index.section(Section::Globals) {
            all.value_of(index, inst).map(|value| all.0.insert(inst.id(1), value));
        }
        all
    }

    pub(crate) fn get(&self, id: Id) -> Option<u32> {
        self.0.get(&id).copied()
    }

    fn value_of(&self, index: &Index, inst: Inst) -> Option<u32> {
        let operand = |n: usize| self.get(inst.id(3 + n));
        match inst.op()? {
            Op::Constant | Op::SpecConstant => return (inst.word(3) == 0).then(|| inst.word(2)),
            Op::ConstantTrue | Op::SpecConstantTrue => return Some(1),
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => return Some(0),
            Op::SpecConstantOp => {}
            _ => return None,
        }
        let op = Op::from_u32(inst.word(2))?;
        match op {
            Op::CompositeExtract => {
                let whole =
                    index.definition(inst.id(3)).filter(|own| !own.is(Op::SpecConstantOp))?;
                self.get(whole.id((inst.word(4) as usize).checked_add(2)?))
            }
            Op::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
            Op::LogicalNot => Some((operand(0)? == 0).into()),
            _ => fold(op, 32, operand(0)?.into(), operand(1)?.into()).map(|bits| bits as u32),
        }
    }
}

impl Module {
    /// This module with `values`, by id, as the defaults of its specialisation constants. It also
    /// gives each that it has used as `NAME=VALUE`, or with its id for a name.
    pub fn specialised(&self, values: &[(u32, Vec<u8>)]) -> Result<(Self, Vec<String>), Error> {
        let (index, mut module, mut used) = (Index::of_any(self)?, self.clone(), Vec::new());
        for inst in index.section(Section::Globals) {
            let is_flag = inst.is(Op::SpecConstantTrue) || inst.is(Op::SpecConstantFalse);
            let id = index.decoration(inst.id(1), Decoration::SpecId).map(|own| own.word(2));
            let given = values.iter().find(|own| Some(own.0) == id);
            let Some((id, bytes)) = given.filter(|_| is_flag || inst.is(Op::SpecConstant)) else {
                continue;
            };
            let bits = bytes.iter().take(8).rfold(0u64, |sum, &byte| sum << 8 | u64::from(byte));
            let (start, ty) = (self.start(inst.at), index.definition(inst.id(0)));
            let (word, shown) = match ty.and_then(|ty| Some((ty.op()?, ty.word(1), ty.word(2)))) {
                _ if is_flag => {
                    let op = if bits != 0 { Op::SpecConstantTrue } else { Op::SpecConstantFalse };
                    module.words[start] = module.words[start] & !0xffff | op as u32;
                    (0, (bits != 0).to_string())
                }
                Some((Op::TypeInt, width @ 1..=64, 1)) => {
                    let value = (bits << (64 - width)).cast_signed() >> (64 - width);
                    (value.cast_unsigned(), value.to_string())
                }
                Some((Op::TypeFloat, 32, _)) => (bits, f32::from_bits(bits as u32).to_string()),
                Some((Op::TypeFloat, 64, _)) => (bits, f64::from_bits(bits).to_string()),
                _ => (bits, bits.to_string()),
            };
            let literals = module.words[start..self.start(inst.at + 1)].iter_mut().skip(3);
            literals.zip([word as u32, (word >> 32) as u32]).for_each(|(own, new)| *own = new);
            let name = index.name(inst.id(1)).filter(|name| !name.is_empty());
            used.push(format!("{}={shown}", name.unwrap_or_else(|| format!("#{id}"))));
        }
        Ok((module, used))
    }
}
