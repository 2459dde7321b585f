//! Buffers from and to NumPy files.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bbprof_counters::{Scalar, limits};
use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::spec::{Array, SCALARS, Shape};
use crate::files;

/// The array in `path`, little-endian and in row-major order, however the file has it.
pub(super) fn read(path: &Path) -> Result<Array> {
    let file = files::read(path, limits::ARGUMENT_BYTES)?;
    parse(&file).with_context(|| path.display().to_string())
}

fn parse(mut rest: &[u8]) -> Result<Array> {
    const SAVE: &str = "help: write one array of numbers with `numpy.save`";
    let header = NpyHeader::from_reader(&mut rest)
        .map_err(|cause| anyhow::anyhow!("this is not a .npy file ({cause})\n{SAVE}"))?;
    let unusable = || format!("a buffer cannot hold the type {}\n{SAVE}", header.dtype().descr());
    let DType::Plain(ty) = header.dtype() else { bail!(unusable()) };
    let (letter, parts) = match ty.type_char() {
        TypeChar::Bool | TypeChar::Uint => ('u', 1),
        TypeChar::Int => ('i', 1),
        TypeChar::Float => ('f', 1),
        TypeChar::Complex => ('f', 2),
        _ => bail!(unusable()),
    };
    let name = format!("{letter}{}", ty.size_field().saturating_mul(8) / parts);
    let scalar = SCALARS.into_iter().find(|scalar| scalar.to_string() == name);
    let scalar = scalar.with_context(unusable)?;

    let mut sizes: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let element = scalar.size() * parts as usize;
    let total = sizes.iter().try_fold(element, |total, &size| total.checked_mul(size));
    let data = total.and_then(|total| rest.get(..total));
    let data = data.context("the file is truncated\nhelp: copy or save it again")?;
    ensure!(!data.is_empty(), "the array is empty\nhelp: pass `null` for a pointer to nothing");
    let mut bytes = match header.order() {
        Order::C => data.to_vec(),
        Order::Fortran => row_major(data, element, &sizes),
    };
    if ty.endianness() == Endianness::Big {
        bytes.chunks_mut(scalar.size()).for_each(<[u8]>::reverse);
    }
    sizes.extend((parts == 2).then_some(2));
    Ok(Array { shape: Shape { scalar, sizes }, bytes })
}

/// Reorders `data`, in which the first index changes fastest, so that the last one does.
fn row_major(data: &[u8], element: usize, sizes: &[usize]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(data.len());
    for mut position in 0..data.len() / element {
        let mut source = 0;
        for &size in sizes.iter().rev() {
            (source, position) = (source * size + position % size, position / size);
        }
        bytes.extend(&data[source * element..][..element]);
    }
    bytes
}

pub(super) fn write(out: impl Write, shape: &Shape, bytes: &[u8]) -> io::Result<()> {
    let sizes: Vec<u64> = shape.sizes.iter().map(|&size| size as u64).collect();
    macro_rules! write_as {
        ($ty:ty) => {{
            let options = WriteOptions::<$ty>::new().default_dtype().shape(&sizes);
            let mut writer = options.writer(out).begin_nd()?;
            writer.extend(bytes.as_chunks().0.iter().map(|bytes| <$ty>::from_le_bytes(*bytes)))?;
            writer.finish()
        }};
    }
    match shape.scalar {
        Scalar::U8 => write_as!(u8),
        Scalar::U16 => write_as!(u16),
        Scalar::U32 => write_as!(u32),
        Scalar::U64 => write_as!(u64),
        Scalar::I8 => write_as!(i8),
        Scalar::I16 => write_as!(i16),
        Scalar::I32 => write_as!(i32),
        Scalar::I64 => write_as!(i64),
        Scalar::F16 => write_as!(f16),
        Scalar::F32 => write_as!(f32),
        Scalar::F64 => write_as!(f64),
    }
}
