//! `setp`

use std::cmp::Ordering;

use super::float::Format;
use super::{Decoder, Operation, Refusal, Result};

// A relation is the set of outcomes for which it holds.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

fn relation(modifier: &str) -> Option<u64> {
    Some(match modifier {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => relation(modifier.strip_suffix('u')?)? | UNORDERED,
    })
}

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let (ty, relation) = (decoder.ty()?, decoder.modifier(relation).ok_or(Refusal::Unknown)?);
    let holds = move |ordering: Option<Ordering>| {
        let outcome = ordering.map_or(UNORDERED, |ordering| 1 << (ordering as i8 + 1));
        u64::from(relation & outcome != 0)
    };
    if ty.is_float() {
        let format = Format { ty, flushes: decoder.flag("ftz") };
        decoder.map(ty, move |[a, b]| holds(format.value(a).partial_cmp(&format.value(b))))
    } else {
        // With its sign flipped, a signed number orders as an unsigned one.
        let sign = if ty.is_signed() { ty.sign_bit() } else { 0 };
        let key = move |bits: u64| (bits ^ sign) & ty.mask();
        decoder.map(ty, move |[a, b]| holds(Some(key(a).cmp(&key(b)))))
    }
}
