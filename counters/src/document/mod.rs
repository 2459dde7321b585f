//! The envelope that maps, profiles and measurements share: JSON with a kind and a format version.

mod header;
#[cfg(feature = "schema")]
mod schema;
mod unknown;

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "schema")]
pub(crate) use schema::schema;
pub(crate) use unknown::{UnknownFields, parse};

use crate::{FileError, limits};

/// Says what is wrong with a file whose parts do not agree.
pub(crate) type Check = Result<(), &'static str>;

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Check {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(crate) trait Document: DeserializeOwned {
    const KIND: &'static str;
    const FORMAT: u32;
    /// Where users get such a file.
    const ORIGIN: &'static str;

    /// Checks every id, so that code which indexes with them cannot panic.
    fn check(&self) -> Check;

    /// What the file had that this release does not know.
    fn unknown(&self) -> UnknownFields;
    fn set_unknown(&mut self, fields: UnknownFields);
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    bbprof: &'static str,
    format: u32,
    #[serde(flatten)]
    body: &'a T,
}

/// Writes `body`, which is the stored form of `document`.
pub(crate) fn write<T: Document>(
    document: &T,
    body: &impl Serialize,
    mut out: impl Write,
) -> io::Result<()> {
    let fields = Vec::from_iter(document.unknown().0);
    if !fields.is_empty() {
        let error = FileError::UnknownFields { kind: T::KIND, fields };
        return Err(io::Error::new(io::ErrorKind::InvalidData, error));
    }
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
    let (kind, format) = header::read(text).map_err(|error| {
        if text.trim().is_empty() {
            other("an empty file".into())
        } else if text.trim_start().starts_with('{') && !error.is_data() {
            damaged(error.to_string())
        } else {
            other("some other file".into())
        }
    })?;
    if kind != T::KIND {
        return Err(other(format!("a {}", kind.escape_debug())));
    }
    if format > T::FORMAT {
        return Err(FileError::Newer { kind: T::KIND, found: format, newest: T::FORMAT });
    }
    let (mut body, mut fields) = parse::<T>(text.as_bytes()).map_err(|error| {
        let newer = |what| FileError::UnknownValue { kind: T::KIND, what };
        unknown::value(&error).map_or_else(|| damaged(error.to_string()), newer)
    })?;
    fields.0.retain(|field| !["bbprof", "format"].contains(&field.as_str()));
    body.set_unknown(fields);
    body.check().map_err(|cause| damaged(cause.into()))?;
    Ok(body)
}
