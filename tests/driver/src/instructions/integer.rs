//! Integer arithmetic. A result is cut to its register when it is written.

use super::{Decoder, Operation, Refusal, Result};
use crate::syntax::Type;

pub(super) fn decode(decoder: &mut Decoder, ty: Type) -> Result<Operation> {
    let number = move |bits| ty.integer(bits);
    let high = move |a, b| (number(a).wrapping_mul(number(b)) >> ty.bits) as u64;
    let wide = move |a, b| ty.extend(a).wrapping_mul(ty.extend(b));
    match (decoder.name, decoder.one_of(&["lo", "hi", "wide"])) {
        ("add", None) => decoder.map(ty, |[a, b]| a.wrapping_add(b)),
        ("sub", None) => decoder.map(ty, |[a, b]| a.wrapping_sub(b)),
        ("mul", Some("hi")) => decoder.map(ty, move |[a, b]| high(a, b)),
        ("mul", Some(_)) => decoder.map(ty, move |[a, b]| wide(a, b)),
        ("mad", Some("hi")) => decoder.map(ty, move |[a, b, c]| high(a, b).wrapping_add(c)),
        ("mad", Some(_)) => decoder.map(ty, move |[a, b, c]| wide(a, b).wrapping_add(c)),
        // What a division by zero gives is up to the machine, and it does not trap.
        ("div", None) => {
            decoder.map(ty, move |[a, b]| number(a).checked_div(number(b)).unwrap_or(-1) as u64)
        }
        ("rem", None) => {
            decoder.map(ty, move |[a, b]| number(a).checked_rem(number(b)).unwrap_or(-1) as u64)
        }
        ("neg", None) => decoder.map(ty, |[a]| a.wrapping_neg()),
        ("abs", None) => decoder.map(ty, move |[a]| number(a).unsigned_abs() as u64),
        ("min", None) => decoder.map(ty, move |[a, b]| number(a).min(number(b)) as u64),
        ("max", None) => decoder.map(ty, move |[a, b]| number(a).max(number(b)) as u64),
        _ => Err(Refusal::Unknown),
    }
}
