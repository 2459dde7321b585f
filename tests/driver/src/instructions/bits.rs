//! Logic, shifts and bit fields.

use super::{Decoder, Operation, Refusal, Result};
use crate::syntax::Type;

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let ty = decoder.ty()?;
    let (mask, spare) = (ty.mask(), 64 - ty.bits);
    match decoder.name {
        "and" => decoder.map(ty, |[a, b]| a & b),
        "or" => decoder.map(ty, |[a, b]| a | b),
        "xor" => decoder.map(ty, |[a, b]| a ^ b),
        "not" => decoder.map(ty, |[a]| !a),
        "cnot" => decoder.map(ty, move |[a]| (a & mask == 0).into()),
        "shl" => decoder.map(ty, |[a, by]| a.unbounded_shl(by as u32)),
        "shr" if ty.is_signed() => {
            decoder.map(ty, move |[a, by]| (ty.extend(a) as i64).unbounded_shr(by as u32) as u64)
        }
        "shr" => decoder.map(ty, move |[a, by]| (a & mask).unbounded_shr(by as u32)),
        "shf" => funnel_shift(decoder),
        "popc" => decoder.map(ty, move |[a]| (a & mask).count_ones().into()),
        "clz" => decoder.map(ty, move |[a]| ((a & mask).leading_zeros() - spare).into()),
        "brev" => decoder.map(ty, move |[a]| a.reverse_bits() >> spare),
        "bfe" => {
            decoder.map(ty, move |[a, start, length]| extract(ty, a, start as u8, length as u8))
        }
        "bfi" => decoder.map(ty, |[field, into, start, length]| {
            let place = ones(start as u8, length as u8);
            into & !place | field.unbounded_shl((start as u8).into()) & place
        }),
        "bmsk" => {
            let amount = amount(decoder)?;
            decoder.map(ty, move |[start, length]| ones(amount(start), amount(length)))
        }
        "prmt" => decoder.map(ty, |[low, high, selectors]| permute(joined(low, high), selectors)),
        _ => Err(Refusal::Unknown),
    }
}

fn ones(start: u8, length: u8) -> u64 {
    (!u64::MAX.unbounded_shl(length.into())).unbounded_shl(start.into())
}

fn joined(low: u64, high: u64) -> u64 {
    high << 32 | low & Type::U32.mask()
}

/// How a number of bits is brought into range.
fn amount(decoder: &mut Decoder) -> Result<fn(u64) -> u8> {
    Ok(match decoder.require(&["clamp", "wrap"])? {
        "clamp" => |bits| (bits as u32).min(32) as u8,
        _ => |bits| bits as u8 % 32,
    })
}

fn funnel_shift(decoder: &mut Decoder) -> Result<Operation> {
    let (is_left, amount) = (decoder.require(&["l", "r"])? == "l", amount(decoder)?);
    decoder.map(Type::U32, move |[low, high, by]| match is_left {
        true => joined(low, high) << amount(by) >> 32,
        false => joined(low, high) >> amount(by),
    })
}

fn extract(ty: Type, value: u64, start: u8, length: u8) -> u64 {
    let field = ty.integer(value).unbounded_shr(start.into()) as u64;
    if length == 0 { 0 } else { Type { bits: u32::from(length).min(64), ..ty }.extend(field) }
}

/// Each selector picks one of eight bytes, or with its top bit set, that byte's sign.
fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |at: u64| {
        let selector = selectors >> (4 * at);
        let byte = bytes.to_le_bytes()[selector as usize & 7];
        if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    };
    u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
}
