//! Splits text into words, numbers, strings and single marks.

use super::Literal;
use crate::error::LoadError;

pub(super) type Result<T> = std::result::Result<T, LoadError>;

pub(super) struct Tokens<'a> {
    /// The next token, which is empty at the end.
    pub(super) next: &'a str,
    /// Its line.
    pub(super) line: u32,
    rest: &'a str,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%".contains(&byte)
}

/// The length of the space or the comment that `text` starts with.
fn blank(text: &str) -> usize {
    match text.as_bytes() {
        [b'/', b'/', ..] => text.find('\n').unwrap_or(text.len()),
        [b'/', b'*', ..] => text[2..].find("*/").map_or(text.len(), |end| end + 4),
        _ => text.len() - text.trim_ascii_start().len(),
    }
}

/// The length of the token that `text` starts with. A directive ends at a dot; a name does not.
fn token(text: &str) -> usize {
    let (bytes, mut end) = (text.as_bytes(), 1);
    match bytes.first() {
        Some(b'"') => {
            while let Some(&byte) = bytes.get(end).filter(|&&byte| byte != b'"') {
                end += if byte == b'\\' { 2 } else { 1 };
            }
            (end + 1).min(text.len())
        }
        Some(b'.') => 1 + bytes[1..].iter().take_while(|&&byte| is_in_name(byte)).count(),
        Some(&first) if is_in_name(first) => loop {
            match bytes[end..] {
                [b':', b':', ..] => end += 2,
                [byte, ..] if is_in_name(byte) || byte == b'.' => end += 1,
                _ => break end,
            }
        },
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut tokens = Self { next: "", line: 1, rest: text };
        tokens.take();
        tokens
    }

    pub(super) fn take(&mut self) -> &'a str {
        while let length @ 1.. = blank(self.rest) {
            self.line += self.rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = &self.rest[length..];
        }
        let taken = self.next;
        (self.next, self.rest) = self.rest.split_at(token(self.rest));
        taken
    }

    /// Takes the next token if it is `token`.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        (self.next == token).then(|| self.take()).is_some()
    }

    pub(super) fn unexpected(&self, expected: &'static str) -> LoadError {
        LoadError::Syntax { line: self.line, expected, found: self.next.into() }
    }

    /// Takes the next token if `read` makes something of it.
    pub(super) fn read<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.next).inspect(|_| _ = self.take())
    }

    pub(super) fn expect(&mut self, token: &'static str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(token)) }
    }

    pub(super) fn is_at_number(&self) -> bool {
        self.next.starts_with(|first: char| first.is_ascii_digit())
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        let is_name = self.next.bytes().next().is_some_and(is_in_name) && !self.is_at_number();
        if is_name { Ok(self.take()) } else { Err(self.unexpected("a name")) }
    }

    pub(super) fn literal(&mut self) -> Result<Literal> {
        let is_negative = self.eat("-");
        let literal = self.read(Literal::parse).ok_or_else(|| self.unexpected("a number"))?;
        Ok(if is_negative { literal.negated() } else { literal })
    }

    pub(super) fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(self.unexpected("an integer before this")),
        }
    }

    /// One or more of `item`, with commas between them.
    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of `item`, and then `end`.
    pub(super) fn list<T>(
        &mut self,
        end: &'static str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = if self.next == end { Vec::new() } else { self.separated(item)? };
        self.expect(end).map(|()| items)
    }

    pub(super) fn skip_past(&mut self, end: &'static str) -> Result<()> {
        while !self.next.is_empty() && self.next != end {
            self.take();
        }
        self.expect(end)
    }
}
