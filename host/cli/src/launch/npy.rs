//! Buffers from and to NumPy files. Their header is a Python literal, but a general parser of those
//! takes exponential time on nested brackets, so only the three fields are looked for.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bbprof_counters::{Scalar, limits};
use regex_lite::Regex;

use super::array::{Array, SCALARS, Shape};
use crate::files;

const MAGIC: &[u8] = b"\x93NUMPY";
/// As many as NumPy allows.
const MOST_DIMENSIONS: usize = 64;
const SAVE: &str = "help: write one array of numbers with `numpy.save`";

/// The array in `path`, little-endian and in row-major order, however the file has it.
pub(super) fn read(path: &Path) -> Result<Array> {
    let file = files::read(path, limits::ARGUMENT_BYTES)?;
    parse(&file).with_context(|| path.display().to_string())
}

/// The header and the data of `file`.
fn split(file: &[u8]) -> Result<(&str, &[u8])> {
    let rest =
        file.strip_prefix(MAGIC).with_context(|| format!("this is not a .npy file\n{SAVE}"))?;
    let parts = match *rest {
        [1, _, a, b, ref rest @ ..] => rest.split_at_checked(u16::from_le_bytes([a, b]).into()),
        [2 | 3, _, a, b, c, d, ref rest @ ..] => {
            rest.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)
        }
        _ => None,
    };
    let parts = parts.and_then(|(header, data)| Some((str::from_utf8(header).ok()?, data)));
    parts.with_context(|| format!("its header is truncated, or of an unknown version\n{SAVE}"))
}

fn parse(file: &[u8]) -> Result<Array> {
    let (header, rest) = split(file)?;
    let field = |name: &str, value: &str| {
        let found = Regex::new(&format!(r#"['"]{name}['"]\s*:\s*{value}"#))?.captures(header);
        let found = found.and_then(|found| found.get(1)).map(|value| value.as_str());
        found.with_context(|| format!("its header has no plain {name:?}\n{SAVE}"))
    };
    let ty = field("descr", r#"['"]?([^'",]*)"#)?;
    let name = ty.trim_start_matches(['<', '>', '=', '|']);
    let (name, parts) = match name {
        "b1" => ("u1", 1),
        "c8" => ("f4", 2),
        "c16" => ("f8", 2),
        _ => (name, 1),
    };
    let scalar = SCALARS.into_iter().find(|&scalar| type_name(scalar) == name);
    let ty = if ty.starts_with('[') { "of records" } else { ty };
    let scalar =
        scalar.with_context(|| format!("a buffer cannot hold the type {ty:.20}\n{SAVE}"))?;

    // Python 2 put an L after each size.
    let sizes = field("shape", r"\(([\d\sL,]*)\)")?.split(|c: char| !c.is_ascii_digit());
    let sizes =
        sizes.filter(|size| !size.is_empty()).map(|size| size.parse().unwrap_or(usize::MAX));
    let (mut sizes, element) = (Vec::from_iter(sizes), scalar.size() * parts);
    ensure!(sizes.len() <= MOST_DIMENSIONS, "the array has over {MOST_DIMENSIONS} dimensions");
    let total = sizes.iter().try_fold(element, |total, &size| total.checked_mul(size));
    let data = total.and_then(|total| rest.get(..total));
    let data = data.context("the file is truncated\nhelp: copy or save it again")?;
    ensure!(!data.is_empty(), "the array is empty\nhelp: pass `null` for a pointer to nothing");
    let mut bytes = match field("fortran_order", "(True|False)")? {
        "True" => row_major(data, element, &sizes),
        _ => data.to_vec(),
    };
    if ty.starts_with('>') {
        bytes.chunks_mut(scalar.size()).for_each(<[u8]>::reverse);
    }
    sizes.extend((parts == 2).then_some(2));
    Ok(Array { shape: Shape { scalar, sizes }, bytes })
}

/// NumPy's name for `scalar`, such as `f4`.
fn type_name(scalar: Scalar) -> String {
    format!("{:.1}{}", scalar.to_string(), scalar.size())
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

pub(super) fn write(mut out: impl Write, shape: &Shape, bytes: &[u8]) -> io::Result<()> {
    let sizes: String = shape.sizes.iter().map(|size| format!("{size},")).collect();
    let ty = type_name(shape.scalar);
    let header = format!("{{'descr': '<{ty}', 'fortran_order': False, 'shape': ({sizes}), }}");
    // The data starts at a multiple of 64 bytes.
    let start = MAGIC.len() + 4;
    let length = (start + header.len() + 1).next_multiple_of(64) - start;
    let stated = u16::try_from(length).map_err(io::Error::other)?.to_le_bytes();
    out.write_all(&[MAGIC, &[1, 0], &stated].concat())?;
    writeln!(out, "{header:<0$}", length - 1)?;
    out.write_all(bytes)
}
