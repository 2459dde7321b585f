//! Takes apart short pieces of C, such as directives and the names of types.

use std::fmt::Write;

pub(crate) fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The name or number that `text` starts with, and the rest, both trimmed.
pub(crate) fn first_name(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (name, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    (name, rest.trim_start())
}

pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_name(c)).filter(|name| !name.is_empty())
}

/// The names in the operands of `typeof` in `text` that are no members, each with its place.
pub(crate) fn in_typeof(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut end) = (Vec::new(), 0);
    for name in names(text) {
        let at = name.as_ptr().addr() - text.as_ptr().addr();
        let before = text[..at].trim_end();
        if name.trim_matches('_').starts_with("typeof") {
            let after = bracketed(text[at + name.len()..].trim_start(), '(');
            end = end.max(after.map_or(0, |(_, after)| text.len() - after.len()));
        } else if at < end && !before.ends_with('.') && !before.ends_with("->") {
            found.push((at, name));
        }
    }
    found
}

/// The characters of `text` outside literals, each with the number of brackets that are open before it.
fn with_depths(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut depth, mut quote, mut is_escaped) = (0usize, None, false);
    text.char_indices().filter_map(move |(at, c)| {
        let before = depth;
        match (quote, c) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '"' | '\'') => quote = Some(c),
            (None, _) => {
                depth = (depth + usize::from("([{".contains(c)))
                    .saturating_sub(usize::from(")]}".contains(c)));
                return Some((at, c, before));
            }
        }
        None
    })
}

/// What is inside the bracket that `text` starts with, and what follows its partner.
pub(crate) fn bracketed(text: &str, open: char) -> Option<(&str, &str)> {
    let mut all = with_depths(text.starts_with(open).then_some(text)?);
    let (end, ..) = all.find(|&(_, c, depth)| depth == 1 && ")]}".contains(c))?;
    Some((text[1..end].trim(), text[end + 1..].trim_start()))
}

/// The parts of `text` between each `separator` that is in no bracket, and is not the colon of a `?`.
pub(crate) fn split(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start, mut questions) = (Vec::new(), 0, 0);
    for (at, c, _) in with_depths(text).filter(|&(.., depth)| depth == 0) {
        match c {
            '?' => questions += 1,
            ':' if questions > 0 => questions -= 1,
            _ if c == separator => {
                parts.push(text[std::mem::replace(&mut start, at + 1)..at].trim())
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

/// The value of sums and differences of numbers.
pub(crate) fn constant(text: &str) -> Option<i64> {
    let value = |one: &&str| match bracketed(one, '(') {
        Some((inside, "")) => constant(inside),
        _ => one.parse().ok(),
    };
    split(text, '+').into_iter().try_fold(0i64, |sum, term| {
        let parts = split(term, '-');
        let first = sum.checked_add(value(parts.first()?)?)?;
        parts[1..].iter().try_fold(first, |sum, less| sum.checked_sub(value(less)?))
    })
}

/// `bytes` as a string literal.
pub(crate) fn literal(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if !b"\"\\?".contains(&byte) => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}

/// The text that the inside of a string literal stands for, as clang writes the names of files.
pub(crate) fn unescaped(literal: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), literal);
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend(before.bytes());
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.or(after.bytes().next()));
        rest = after.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    String::from_utf8_lossy(&bytes).into_owned() + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_literals_and_conditions_hold_together() {
        assert_eq!(split("a[f(1, 2)], ',' , \"\\\",\"", ','), ["a[f(1, 2)]", "','", "\"\\\",\""]);
        assert_eq!(split("a ? b : c : d", ':'), ["a ? b : c", "d"]);
        assert_eq!(["(4 - 1) + 2 - (1)", "n", "-"].map(constant), [Some(4), None, None]);
        assert_eq!(bracketed("(a(')')) b", '('), Some(("a(')')", "b")));
        assert_eq!(unescaped(literal("é\"\\?").trim_matches('"')), "é\"\\?");
    }
}
