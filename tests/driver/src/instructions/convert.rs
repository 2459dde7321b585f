//! `cvt`

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, Round};

use super::float::{Format, NEAREST, rounding};
use super::{Decoder, Operation, Refusal, Result};

pub(super) fn decode(decoder: &mut Decoder) -> Result<Operation> {
    let (to, from, flushes) = (decoder.ty()?, decoder.ty()?, decoder.flag("ftz"));
    let (source, result) = (Format { ty: from, flushes }, Format { ty: to, flushes });
    match (from.is_float(), to.is_float()) {
        (false, false) if decoder.flag("sat") => {
            decoder.map(from, move |[a]| to.saturate(from.integer(a)))
        }
        (false, false) => decoder.map(from, move |[a]| to.extend(from.extend(a))),
        (false, true) => {
            let rounding = decoder.modifier(rounding).ok_or(Refusal::Unknown)?;
            let convert = match to.bits {
                16 => from_integer::<Half>,
                32 => from_integer::<Single>,
                _ => from_integer::<Double>,
            };
            decoder.map(from, move |[a]| convert(from.integer(a), rounding))
        }
        (true, false) => {
            let whole = decoder.modifier(whole).ok_or(Refusal::Unknown)?;
            let of_nan = if from.bits == 64 || to.bits == 64 { to.sign_bit() } else { 0 };
            decoder.map(from, move |[a]| match source.value(a) {
                value if value.is_nan() => to.extend(of_nan),
                value => to.saturate(whole(value) as i128),
            })
        }
        (true, true) => {
            let whole = decoder.modifier(whole).unwrap_or(|value| value);
            let rounding = decoder.modifier(rounding).unwrap_or(NEAREST);
            decoder.map(from, move |[a]| result.rounded(whole(source.value(a)), rounding))
        }
    }
}

fn from_integer<F: Float>(value: i128, rounding: Round) -> u64 {
    F::from_i128_r(value, rounding).value.to_bits() as u64
}

fn whole(modifier: &str) -> Option<fn(f64) -> f64> {
    match modifier {
        "rni" => Some(f64::round_ties_even),
        "rzi" => Some(f64::trunc),
        "rmi" => Some(f64::floor),
        "rpi" => Some(f64::ceil),
        _ => None,
    }
}
