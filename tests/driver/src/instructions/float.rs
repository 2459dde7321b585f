//! Floating-point arithmetic. An approximate instruction gives the host's nearest result.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::{Decoder, Operation, Refusal, Result};
use crate::syntax::Type;

/// A float type, and whether the instruction takes its subnormal numbers for zero.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub(super) ty: Type,
    pub(super) flushes: bool,
}

impl Format {
    fn flush(self, bits: u64) -> u64 {
        let is_flushed = self.flushes && self.ty.bits == 32 && bits & 0x7f80_0000 == 0;
        bits & if is_flushed { self.ty.sign_bit() } else { self.ty.mask() }
    }

    /// A double holds every value of every format.
    pub(super) fn value(self, bits: u64) -> f64 {
        match self.ty.bits {
            16 => {
                let wide: Double =
                    Half::from_bits(self.flush(bits).into()).convert(&mut false).value;
                f64::from_bits(wide.to_bits() as u64)
            }
            32 => f32::from_bits(self.flush(bits) as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub(super) fn rounded(self, value: f64, rounding: Round) -> u64 {
        fn narrow<F: Float>(value: f64, rounding: Round) -> u64
        where
            Double: FloatConvert<F>,
        {
            let wide = Double::from_bits(value.to_bits().into());
            wide.convert_r(rounding, &mut false).value.to_bits() as u64
        }
        self.flush(match self.ty.bits {
            64 => value.to_bits(),
            // Only doubles keep the payload of a NaN.
            _ if value.is_nan() => self.ty.sign_bit() - 1,
            16 => narrow::<Half>(value, rounding),
            _ if rounding == NEAREST => (value as f32).to_bits().into(),
            _ => narrow::<Single>(value, rounding),
        })
    }
}

pub(super) const NEAREST: Round = Round::NearestTiesToEven;

pub(super) fn rounding(modifier: &str) -> Option<Round> {
    match modifier {
        "rn" => Some(NEAREST),
        "rz" => Some(Round::TowardZero),
        "rm" => Some(Round::TowardNegative),
        "rp" => Some(Round::TowardPositive),
        _ => None,
    }
}

/// The operations that every rounding applies to.
#[derive(Clone, Copy)]
enum Basic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Fused,
}

impl Basic {
    fn in_software<F: Float>(self, operands: [u64; 3], rounding: Round) -> u64 {
        let [a, b, c] = operands.map(|bits| F::from_bits(bits.into()));
        let result = match self {
            Self::Add => a.add_r(b, rounding),
            Self::Subtract => a.sub_r(b, rounding),
            Self::Multiply => a.mul_r(b, rounding),
            Self::Divide => a.div_r(b, rounding),
            Self::Fused => a.mul_add_r(b, c, rounding),
        };
        result.value.to_bits() as u64
    }

    /// A double has over twice the precision of the narrower formats, so rounding to it first
    /// changes no result to the nearest, except a fused one.
    fn apply(self, format: Format, rounding: Round, operands: [u64; 3]) -> u64 {
        let ([a, b, c], bits) = (operands.map(|bits| format.value(bits)), format.ty.bits);
        let flushed = || operands.map(|bits| format.flush(bits));
        let value = match (self, rounding, bits) {
            (Self::Add, NEAREST, _) => a + b,
            (Self::Subtract, NEAREST, _) => a - b,
            (Self::Multiply, NEAREST, _) => a * b,
            (Self::Divide, NEAREST, _) => a / b,
            (Self::Fused, NEAREST, 64) => a.mul_add(b, c),
            (Self::Fused, NEAREST, 32) => (a as f32).mul_add(b as f32, c as f32).into(),
            (_, _, 16) => format.value(self.in_software::<Half>(flushed(), rounding)),
            (_, _, 32) => format.value(self.in_software::<Single>(flushed(), rounding)),
            _ => format.value(self.in_software::<Double>(flushed(), rounding)),
        };
        format.rounded(value, NEAREST)
    }
}

pub(super) fn decode(decoder: &mut Decoder, ty: Type) -> Result<Operation> {
    let format = Format { ty, flushes: decoder.flag("ftz") };
    decoder.one_of(&["approx", "full"]);
    let basic = match decoder.name {
        "add" => Basic::Add,
        "sub" => Basic::Subtract,
        "mul" => Basic::Multiply,
        "div" => Basic::Divide,
        "fma" | "mad" => Basic::Fused,
        "neg" => return decoder.map(ty, move |[a]| format.flush(a) ^ ty.sign_bit()),
        "abs" => return decoder.map(ty, move |[a]| format.flush(a) & !ty.sign_bit()),
        "min" | "max" => return extreme(decoder, format),
        _ => return function(decoder, format),
    };
    let rounding = decoder.modifier(rounding).unwrap_or(NEAREST);
    match basic {
        Basic::Fused => decoder.map(ty, move |operands| basic.apply(format, rounding, operands)),
        _ => decoder.map(ty, move |[a, b]| basic.apply(format, rounding, [a, b, 0])),
    }
}

/// A NaN loses to a number, and -0 is below +0.
fn extreme(decoder: &mut Decoder, format: Format) -> Result<Operation> {
    let wants_least = decoder.name == "min";
    decoder.map(format.ty, move |operands: [u64; 2]| {
        let [a, b] = operands.map(|bits| format.value(bits));
        let is_first = b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() == wants_least;
        format.rounded(if is_first { a } else { b }, NEAREST)
    })
}

fn function(decoder: &mut Decoder, format: Format) -> Result<Operation> {
    decoder.flag("rn");
    let function: fn(f64) -> f64 = match decoder.name {
        "sqrt" => f64::sqrt,
        "rcp" => f64::recip,
        "rsqrt" => |x| x.sqrt().recip(),
        "ex2" => f64::exp2,
        "lg2" => f64::log2,
        "sin" => f64::sin,
        "cos" => f64::cos,
        _ => return Err(Refusal::Unknown),
    };
    decoder.map(format.ty, move |[a]| format.rounded(function(format.value(a)), NEAREST))
}
