//! Takes out what has no meaning, so that the grammar need not mention it.

use memchr::{memchr, memchr2, memmem};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The length of the comment that `bytes` start with, if they start with a whole one.
fn comment(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'/', b'/', ..] => Some(memchr(b'\n', bytes).unwrap_or(bytes.len())),
        [b'/', b'*', rest @ ..] => Some(memmem::find(rest, b"*/")? + 4),
        _ => None,
    }
}

/// `bytes` from their first token on.
pub(crate) fn skip_leading(bytes: &[u8]) -> &[u8] {
    let mut rest = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii_start();
    while let Some(length) = comment(rest) {
        rest = rest[length..].trim_ascii_start();
    }
    rest
}

/// The length of the string that `bytes` start with. One that is not closed ends with its line.
pub(super) fn string(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\n' => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    bytes.len()
}

/// A copy of the same length, with spaces for comments, the byte-order mark and trailing NULs, and
/// DEL, which no token has, for each other byte that is not ASCII.
pub(super) fn blank(bytes: &[u8]) -> String {
    let mut code: Vec<u8> = bytes.iter().map(|&byte| byte.min(0x7f)).collect();
    let mut at = bytes.len() - skip_leading(bytes).len();
    code[..at].fill(b' ');
    while let Some(found) = memchr2(b'/', b'"', &bytes[at..]) {
        at += found;
        at += match comment(&bytes[at..]) {
            Some(length) => {
                code[at..at + length].fill(b' ');
                length
            }
            None if bytes[at] == b'"' => string(&bytes[at..]),
            // The grammar stops at a comment that is never closed.
            None if bytes[at..].starts_with(b"/*") => break,
            None => 1,
        };
    }
    let padding =
        code.iter_mut().rev().take_while(|byte| **byte == 0 || byte.is_ascii_whitespace());
    padding.for_each(|byte| *byte = b' ');
    String::from_utf8(code).unwrap_or_default()
}
