//! Takes out what has no meaning, so that the grammar need not mention it.

use memchr::{memchr, memchr3, memmem};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// DOS ended text with this, and ptxas takes it for a space.
const CONTROL_Z: u8 = 0x1a;

/// The length of the comment that `bytes` start with, if they start with a whole one. The line
/// markers that the C preprocessor leaves, `# 3 "a.ptx"` and `#line 3 "a.ptx"`, are comments too.
fn comment(bytes: &[u8]) -> Option<usize> {
    let line = || memchr(b'\n', bytes).unwrap_or(bytes.len());
    match bytes {
        [b'/', b'/', ..] => Some(line()),
        [b'#', rest @ ..] => {
            let rest = rest.trim_ascii_start();
            (rest.starts_with(b"line") || rest.first()?.is_ascii_digit()).then(line)
        }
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
/// To ptxas a backslash escapes nothing, so a Windows path may end in one.
pub(super) fn string(bytes: &[u8]) -> usize {
    match bytes.iter().skip(1).position(|byte| b"\"\n".contains(byte)) {
        Some(inside) => 1 + inside + usize::from(bytes[1 + inside] == b'"'),
        None => bytes.len(),
    }
}

/// A copy of the same length, with spaces for comments, form feeds, the byte-order mark and
/// trailing NULs, and DEL, which no token has, for each other byte that is not ASCII.
pub(super) fn blank(bytes: &[u8]) -> String {
    let plain = |&byte: &u8| if matches!(byte, 0x0c | CONTROL_Z) { b' ' } else { byte.min(0x7f) };
    let mut code: Vec<u8> = bytes.iter().map(plain).collect();
    let mut at = bytes.len() - skip_leading(bytes).len();
    code[..at].fill(b' ');
    while let Some(found) = memchr3(b'/', b'#', b'"', &bytes[at..]) {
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
