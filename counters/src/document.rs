//! The envelope that maps and profiles share: JSON with a kind and a format version.

use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{FileError, limits};

/// Says what is wrong with a file whose parts do not agree.
pub(crate) type Check = Result<(), &'static str>;

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(crate) trait Document: Serialize + DeserializeOwned {
    const KIND: &'static str;
    const FORMAT: u32;
    /// Where users get such a file.
    const ORIGIN: &'static str;

    /// Checks every id, so that code which indexes with them cannot panic.
    fn check(&self) -> Check;
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    bbprof: &'static str,
    format: u32,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Deserialize)]
struct Header {
    bbprof: String,
    format: u32,
}

pub(crate) fn write<T: Document>(body: &T, mut out: impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut out, &Envelope { bbprof: T::KIND, format: T::FORMAT, body })?;
    out.write_all(b"\n")
}

pub(crate) fn read<T: Document>(bytes: &[u8]) -> Result<T, FileError> {
    if bytes.len() > limits::DOCUMENT_BYTES {
        return Err(FileError::TooLarge);
    }
    let other = |found: String| FileError::Kind { expected: T::KIND, found, help: T::ORIGIN };
    let damaged = |cause: String| FileError::Damaged { kind: T::KIND, cause, help: T::ORIGIN };
    let text = str::from_utf8(bytes).map_err(|_| other("a file that is not UTF-8 text".into()))?;
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\0');
    let header: Header = serde_json::from_str(text).map_err(|error| {
        if text.trim().is_empty() {
            other("an empty file".into())
        } else if text.trim_start().starts_with('{') && !error.is_data() {
            damaged(error.to_string())
        } else {
            other("some other file".into())
        }
    })?;
    if header.bbprof != T::KIND {
        return Err(other(format!("a {}", header.bbprof.escape_debug())));
    }
    if header.format > T::FORMAT {
        return Err(FileError::Newer { kind: T::KIND, found: header.format, newest: T::FORMAT });
    }
    let body: T = serde_json::from_str(text).map_err(|error| damaged(error.to_string()))?;
    body.check().map_err(|cause| damaged(cause.into()))?;
    Ok(body)
}
