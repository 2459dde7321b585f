//! `atom` and `red`. The lanes of a warp take their turns in order.

use super::float::{Format, NEAREST};
use super::memory::ordering;
use super::{Decoder, Operation, Refusal, Result};
use crate::memory::{number, put_number};
use crate::program::Source;
use crate::syntax::Type;

/// Joins two values. `redux` has these too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combiner {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Combiner {
    pub(super) fn named(modifier: &str) -> Option<Self> {
        Some(match modifier {
            "add" => Self::Add,
            "min" => Self::Min,
            "max" => Self::Max,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            _ => return None,
        })
    }

    pub(super) fn apply(self, ty: Type, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => ty.integer(a).min(ty.integer(b)) as u64,
            Self::Max => ty.integer(a).max(ty.integer(b)) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let ty = decoder.ty()?;
    let format = Format { ty, flushes: true };
    match (decoder.modifier(Combiner::named), ty.is_float()) {
        (Some(combiner), false) => update(decoder, ty, move |old, [b]| combiner.apply(ty, old, b)),
        (Some(Combiner::Add), true) => update(decoder, ty, move |old, [b]| {
            format.rounded(format.value(old) + format.value(b), NEAREST)
        }),
        (None, false) if decoder.flag("exch") => update(decoder, ty, |_, [new]| new),
        (None, false) if decoder.flag("cas") => {
            update(
                decoder,
                ty,
                move |old, [expected, new]| {
                    if old == expected & ty.mask() { new } else { old }
                },
            )
        }
        _ => Err(Refusal::Unknown),
    }
}

fn update<const N: usize>(
    decoder: &mut Decoder,
    ty: Type,
    function: impl Fn(u64, [u64; N]) -> u64 + Send + Sync + 'static,
) -> Result<Operation> {
    ordering(decoder);
    let (space, result) = (decoder.space(), (decoder.name == "atom").then(|| decoder.result()));
    let (result, address) = (result.transpose()?, decoder.address(space)?);
    let sources: [Source; N] = decoder.sources(ty)?;
    let operation = Operation::plain(move |threads| {
        let (bases, rows) = (threads.read(address.base), sources.map(|one| threads.read(one)));
        for lane in threads.lanes {
            let start = bases[lane].wrapping_add(address.offset);
            let bytes = threads.spaces.access(lane, space, start, ty.bytes())?;
            let old = number(bytes);
            put_number(bytes, function(old, std::array::from_fn(|at| rows[at][lane])));
            if let Some(result) = result {
                threads.registers[result.number][lane] = old;
            }
        }
        Ok(())
    });
    Ok(operation.polling_if(result.is_some()))
}
