//! A rewrite is a list of edits over the original, applied once.

use super::{Span, comments};

/// Appends one line of PTX to a string, or several, each formatted as by `format!`.
macro_rules! emit {
    ($out:expr, $($line:literal),+ $(,)?) => {{
        use std::fmt::Write;
        $(let _ = write!($out, "\n\t{}", format_args!($line));)+
    }};
    ($out:expr, $line:literal, $($argument:expr),+ $(,)?) => {{
        use std::fmt::Write;
        let _ = write!($out, "\n\t{}", format_args!($line, $($argument),+));
    }};
}
pub(crate) use emit;

/// Edits at one place apply in the order that they were made.
#[derive(Default)]
pub(crate) struct Edits(Vec<(Span, String)>);

impl Edits {
    pub(crate) fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    pub(crate) fn insert(&mut self, at: u32, text: impl Into<String>) {
        let text = text.into();
        if !text.is_empty() {
            self.0.push((Span::empty(at), text));
        }
    }

    /// Puts `lines` ahead of the statement at `span`.
    pub(crate) fn before(&mut self, span: Span, lines: &str) {
        if !lines.is_empty() {
            self.insert(span.start, format!("{}\n\t", lines.trim_start()));
        }
    }

    /// The edited text. NVIDIA's compilers stop at a NUL and refuse all that is not ASCII, even in
    /// a comment, so neither is passed on.
    pub(crate) fn apply(mut self, original: &[u8]) -> String {
        self.0.sort_by_key(|(span, _)| (span.start, span.end));
        let added: usize = self.0.iter().map(|(_, text)| text.len()).sum();
        let mut out = Vec::with_capacity(original.len() + added);
        let unmarked = original.strip_prefix(comments::BYTE_ORDER_MARK).unwrap_or(original);
        let mut done = original.len() - unmarked.len();
        for (span, text) in self.0 {
            out.extend(&original[done..done.max(span.start as usize)]);
            out.extend(text.bytes());
            done = done.max(span.end as usize);
        }
        out.extend(&original[done..]);
        let kept = out.iter().rposition(|&byte| byte != 0 && !byte.is_ascii_whitespace());
        out.truncate(kept.map_or(0, |last| last + 1));
        out.push(b'\n');
        for byte in &mut out {
            *byte = if *byte == 0 || !byte.is_ascii() { b'?' } else { *byte };
        }
        String::from_utf8(out).unwrap_or_default()
    }
}
