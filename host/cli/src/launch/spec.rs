//! Kernel arguments as users type them.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use bbprof_counters::Scalar;
use bbprof_record::Value;
use half::f16;
use rand::{Rng, RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::array::{Array, SCALARS, Shape};
use super::npy;

/// One argument.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Spec {
    /// `u32:7`, `f32:1,2`
    Number(Array),
    /// `f32[64x64]:random`
    Buffer(Shape, Fill),
    /// `@data.npy`
    File(PathBuf),
    /// `local:1024`
    Local(usize),
    /// `null`
    Null,
}

/// What a new buffer holds.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fill {
    /// One element, repeated.
    Value(Vec<u8>),
    /// 0, 1, 2 and so on.
    Iota,
    /// Integers of the type's whole range, or floats from 0 up to 1.
    Random,
}

/// Reads `1024`, `1024,768` or `1024x768`.
pub(super) fn sizes(text: &str) -> Result<Vec<usize>> {
    let size = |part: &str| {
        // 4,096 must not pass for 4 by 96.
        ensure!(
            !(text.contains(',') && part.starts_with('0') && part.len() > 1),
            "a comma separates dimensions: write thousands as 4096 or 4_096"
        );
        let size = part.trim().replace('_', "").parse().ok().filter(|&size| size > 0);
        size.with_context(|| format!("{part:?} is not a size: expected a whole number from 1"))
    };
    let sizes: Vec<usize> = text.split([',', 'x', 'X', '×']).map(size).collect::<Result<_>>()?;
    let total = sizes.iter().try_fold(1usize, |total, &size| total.checked_mul(size));
    ensure!(total.is_some_and(|total| total < 1 << 60), "{text:?} is too large");
    Ok(sizes)
}

fn scalar(name: &str) -> Result<Scalar> {
    let known = SCALARS.into_iter().find(|scalar| scalar.to_string().eq_ignore_ascii_case(name));
    known.with_context(|| {
        format!("{name:?} is not a type: expected u8 to u64, i8 to i64, f16, f32 or f64")
    })
}

/// The bytes of `integer` or of `float`, whichever suits `scalar`, padded to eight.
fn encode(scalar: Scalar, integer: u64, float: f64) -> [u8; 8] {
    u64::to_le_bytes(match scalar {
        Scalar::F16 => f16::from_f64(float).to_bits().into(),
        Scalar::F32 => (float as f32).to_bits().into(),
        Scalar::F64 => float.to_bits(),
        _ => integer,
    })
}

fn number(scalar: Scalar, text: &str) -> Result<Vec<u8>> {
    let (text, bits) = (text.trim(), 8 * scalar.size());
    let wrong = || format!("{text:?} is not a value of type {scalar}");
    let bytes = if scalar.is_float() {
        let value: f64 = text.parse().ok().with_context(wrong)?;
        let bytes = encode(scalar, 0, value);
        let overflows = bytes == encode(scalar, 0, f64::INFINITY.copysign(value));
        ensure!(!overflows || text.to_lowercase().contains("inf"), wrong());
        bytes
    } else {
        let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
        let is_signed = matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64);
        let lowest = if is_signed { -(1i128 << (bits - 1)) } else { 0 };
        let value = i128::from_str_radix(digits, radix).ok();
        let value = value.filter(|value| (lowest..lowest + (1 << bits)).contains(value));
        encode(scalar, value.with_context(wrong)? as u64, 0.0)
    };
    Ok(bytes[..scalar.size()].to_vec())
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Self::File(path.into()));
        }
        let (head, value) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b)));
        let buffer = head.strip_suffix(']').and_then(|head| head.split_once('['));
        Ok(match (buffer, head, value) {
            (None, "null", None) => Self::Null,
            (None, "local", Some(bytes)) => Self::Local(sizes(bytes)?.iter().product()),
            (None, name, Some(lanes)) => {
                let scalar = scalar(name)?;
                let lanes = lanes.split(',').map(|lane| number(scalar, lane));
                let lanes = lanes.collect::<Result<Vec<_>>>()?;
                let shape = Shape { scalar, sizes: vec![lanes.len()] };
                Self::Number(Array { shape, bytes: lanes.concat() })
            }
            (Some((name, extent)), _, fill) => {
                let shape = Shape { scalar: scalar(name)?, sizes: sizes(extent)? };
                let fill = match fill {
                    Some("iota") => Fill::Iota,
                    Some("random") => Fill::Random,
                    value => Fill::Value(number(shape.scalar, value.unwrap_or("0"))?),
                };
                Self::Buffer(shape, fill)
            }
            (None, _, None) => {
                bail!("expected u32:7, f32[4096], f32[4096]:random, @data.npy, local:1024 or null")
            }
        })
    }
}

impl Spec {
    pub(super) fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// The argument, with its shape if it is an array. Random contents differ by `seed`, and are
    /// the same in every run.
    pub(super) fn value(&self, seed: u64) -> Result<(Value, Option<Shape>)> {
        let Array { shape, bytes } = match self {
            Self::Buffer(shape, fill) => fill.array(shape.clone(), seed)?,
            Self::File(path) => npy::read(path)?,
            Self::Number(Array { shape, bytes }) => {
                return Ok((Value::Number(shape.scalar, bytes.clone()), None));
            }
            Self::Local(bytes) => return Ok((Value::Local(*bytes), None)),
            Self::Null => return Ok((Value::Null, None)),
        };
        Ok((Value::Buffer(shape.scalar, bytes), Some(shape)))
    }
}

impl Fill {
    fn array(&self, shape: Shape, seed: u64) -> Result<Array> {
        let (scalar, count) = (shape.scalar, shape.sizes.iter().product::<usize>());
        let mut bytes = Vec::new();
        let size = count * scalar.size();
        bytes
            .try_reserve_exact(size)
            .ok()
            .with_context(|| format!("no memory for {size} bytes"))?;
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        for index in 0..count as u64 {
            let element = match self {
                Fill::Value(value) => &value[..],
                Fill::Iota => &encode(scalar, index, index as f64),
                Fill::Random => &encode(scalar, random.next_u64(), random.random::<f32>().into()),
            };
            bytes.extend(&element[..scalar.size()]);
        }
        Ok(Array { shape, bytes })
    }
}
