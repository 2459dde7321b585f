//! Keeps users' text from being obeyed by whatever shows it.

use std::io::{self, Write};

/// Whether `c` is a control character, or changes the direction of text.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Passes on what a JSON serialiser writes, as [`inert_json`] has it.
pub struct InertJson<W>(pub W);

impl<W: Write> Write for InertJson<W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        self.write_all(piece).map(|()| piece.len())
    }

    #[inline]
    fn write_all(&mut self, piece: &[u8]) -> io::Result<()> {
        match piece.iter().all(|&byte| byte <= b'~') {
            true => self.0.write_all(piece),
            // A piece of a string is never cut inside a character.
            false => self.0.write_all(inert(&String::from_utf8_lossy(piece)).as_bytes()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The same JSON, safe to show in a terminal: JSON lets some control characters stand in strings.
pub fn inert_json(json: &str) -> String {
    inert(json) + "\n"
}

fn inert(json: &str) -> String {
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c > '~' && is_terminal_control(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `text` on one line, with whatever could steer a terminal spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_terminal_control(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// `line` with spaces for its tabs.
pub fn expand_tabs(line: &str) -> String {
    let (mut expanded, mut column) = (String::new(), 0);
    for c in line.chars() {
        let (shown, width) = if c == '\t' { (' ', 4 - column % 4) } else { (c, 1) };
        expanded.extend(std::iter::repeat_n(shown, width));
        column += width;
    }
    expanded
}
