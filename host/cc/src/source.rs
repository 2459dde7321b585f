//! The preprocessed text of one file, where its lines came from, and edits of it.

use std::fmt::Write;

use crate::error::{Error, Place};
use crate::words::{first_name, literal, unescaped};

/// Bytes of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn holds(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Text in place of a span. Where several start together, or one holds another, the first stands.
pub(crate) type Edit = (Span, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standard {
    OpenAcc,
    OpenMp,
}

pub(crate) struct Pragma {
    pub(crate) span: Span,
    pub(crate) standard: Standard,
    /// From after `acc` or `omp`.
    pub(crate) text: String,
}

pub(crate) struct Source {
    pub(crate) text: String,
    pub(crate) pragmas: Vec<Pragma>,
    files: Vec<String>,
    /// The start of each line, with its file and its number there.
    lines: Vec<(usize, usize, usize)>,
}

impl Source {
    pub(crate) fn new(preprocessed: &[u8]) -> Self {
        let mut whole = String::new();
        // After preprocessing, other bytes than UTF-8's can only be in literals.
        for chunk in preprocessed.utf8_chunks() {
            whole += chunk.valid();
            chunk.invalid().iter().for_each(|byte| _ = write!(whole, "\\{byte:03o}"));
        }
        let mut source = Self {
            text: String::new(),
            pragmas: Vec::new(),
            files: vec![String::new()],
            lines: Vec::new(),
        };
        let mut number = 1;
        for line in whole.lines() {
            let start = source.text.len();
            source.lines.push((start, source.files.len() - 1, number));
            number += 1;
            let (word, rest) = line.trim_start().strip_prefix('#').map_or(("", ""), first_name);
            if let (Ok(next), Some((file, flags))) = (word.parse(), rest.rsplit_once('"')) {
                // Copies of a part of the text could not keep entries and exits of headers in pairs.
                let flag = if flags.contains('3') { " 3" } else { "" };
                _ = writeln!(source.text, "# {next} {file}\"{flag}");
                source.files.push(unescaped(file.trim_start_matches('"')));
                number = next;
                continue;
            }
            let span = Span { start, end: start + line.len() };
            let standard = match (word, first_name(rest).0) {
                ("pragma", "acc") => Some(Standard::OpenAcc),
                ("pragma", "omp") => Some(Standard::OpenMp),
                _ => None,
            };
            source.pragmas.extend(standard.map(|standard| Pragma {
                span,
                standard,
                text: first_name(rest).1.into(),
            }));
            source.text.extend([line, "\n"]);
        }
        source
    }

    pub(crate) fn all(&self) -> Span {
        Span { start: 0, end: self.text.len() }
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        self.text.get(span.start..span.end).unwrap_or_default()
    }

    pub(crate) fn place(&self, at: usize) -> Place {
        let before = self.lines.partition_point(|&(start, ..)| start <= at);
        let (_, file, line) = self.lines.get(before.saturating_sub(1)).copied().unwrap_or_default();
        Place { file: self.files[file].clone(), line }
    }

    /// Says that the text after it is on the line of `at`.
    pub(crate) fn marker(&self, at: usize) -> String {
        let Place { file, line } = self.place(at);
        format!("\n# {line} {}\n", literal(file))
    }

    /// `span` with `edits`, and with every line where it was.
    pub(crate) fn edited(&self, span: Span, mut edits: Vec<Edit>) -> String {
        edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut done) = (String::new(), span.start);
        for (old, new) in edits {
            if old.start < done || !span.holds(old) {
                continue;
            }
            text.extend([self.text(Span { start: done, end: old.start }), &new]);
            if new.contains('\n') || self.text(old).contains('\n') {
                text += &self.marker(old.end);
            }
            done = old.end;
        }
        text + self.text(Span { start: done, end: span.end })
    }

    pub(crate) fn refuse(
        &self,
        at: Span,
        what: impl Into<String>,
        help: impl Into<String>,
    ) -> Error {
        Error::Refused { place: self.place(at.start), what: what.into(), help: help.into() }
    }

    /// A line for people, as compilers write them.
    pub(crate) fn remark(&self, at: Span, kind: &str, text: &str) -> String {
        format!("{}: {kind}: {text}", self.place(at.start))
    }
}
