//! Compresses the JSON of a listing.
//!
//! Ids and register numbers climb all through a module, which hides from zlib that its functions
//! are much alike. So each number first becomes its difference from the last one that came after
//! the same text. That about halves the result for real code.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::limits;

/// Stands on both sides of a difference. JSON cannot hold this byte.
const MARK: u8 = 1;
/// A longer number is taken in parts.
const DIGITS: usize = 9;
const LEVEL: u8 = 6;

/// The whole `kernels`, `functions` and `locations` of a listing, as compressed JSON.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Packed {
    /// The size that `data` inflates to.
    bytes: u64,
    /// A zlib stream, in base64.
    data: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum UnpackError {
    #[error("its packed code is past the limit of {} bytes", limits::DOCUMENT_BYTES)]
    TooLarge,
    #[error("its packed code does not unpack")]
    Garbled,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Packed {
    pub(super) fn new(json: &[u8]) -> Self {
        let text = to_differences(json);
        let data = STANDARD.encode(miniz_oxide::deflate::compress_to_vec_zlib(&text, LEVEL));
        Self { bytes: text.len() as u64, data }
    }

    pub(super) fn json(&self) -> Result<Vec<u8>, UnpackError> {
        if self.bytes > limits::DOCUMENT_BYTES as u64 {
            return Err(UnpackError::TooLarge);
        }
        let (stream, bytes) = (STANDARD.decode(&self.data).ok(), self.bytes as usize);
        let text = stream.and_then(|stream| {
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&stream, bytes).ok()
        });
        from_differences(&text.filter(|text| text.len() == bytes).ok_or(UnpackError::Garbled)?)
    }
}

fn to_differences(mut json: &[u8]) -> Vec<u8> {
    let (mut out, mut last) = (Vec::with_capacity(json.len()), FxHashMap::default());
    while let Some(start) = json.iter().position(|byte| (b'1'..=b'9').contains(byte)) {
        let (text, rest) = json.split_at(start);
        let digits = rest.iter().take(DIGITS).take_while(|byte| byte.is_ascii_digit());
        let number = digits.clone().fold(0, |all, digit| all * 10 + i64::from(digit - b'0'));
        out.extend(text);
        out.push(MARK);
        _ = write!(out, "{}", number - last.insert(text, number).unwrap_or(0));
        out.push(MARK);
        json = &rest[digits.count()..];
    }
    out.extend(json);
    out
}

fn from_differences(marked: &[u8]) -> Result<Vec<u8>, UnpackError> {
    let (mut out, mut last) = (Vec::with_capacity(marked.len()), FxHashMap::<_, i64>::default());
    let mut parts = marked.split(|&byte| byte == MARK);
    while let Some(text) = parts.next() {
        out.extend(text);
        let Some(difference) = parts.next() else { break };
        let number = last.entry(text).or_default();
        let difference = str::from_utf8(difference).ok().and_then(|text| text.parse().ok());
        *number = difference.and_then(|d| number.checked_add(d)).ok_or(UnpackError::Garbled)?;
        _ = write!(out, "{number}");
        if out.len() > limits::DOCUMENT_BYTES {
            return Err(UnpackError::TooLarge);
        }
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_follows_the_last_after_the_same_text() {
        let marked = to_differences(b"%r10 %r12 %r11, 0");
        assert_eq!(marked, b"%r\x0110\x01 %r\x0112\x01 %r\x01-1\x01, 0");
    }

    #[test]
    fn any_digits_come_back() {
        for text in ["", "7", "0f3F800000 007 -0.50", "123456789012345678900000000001", "1 1 1"] {
            assert_eq!(Packed::new(text.as_bytes()).json().unwrap(), text.as_bytes());
        }
    }
}
