//! Source lines, from `.file` and `.loc`.

use bbprof_counters::{FileId, Interner, Location, LocationId, Table};
use rustc_hash::FxHashMap;

use crate::edit::{Item, Module, Position, Span, words};

/// Longer names of inlined functions are left out, since each location holds a copy.
const LONGEST_NAME: usize = 1 << 14;

pub(super) struct Locations<'a> {
    code: &'a str,
    paths: Interner<FileId, String>,
    files: FxHashMap<u32, FileId>,
    /// The bytes of `.debug_str`, and where each of its labels points.
    strings: Vec<u8>,
    labels: FxHashMap<&'a str, usize>,
    table: Table<LocationId, Location>,
    known: FxHashMap<(Position, Option<&'a str>, Option<LocationId>), LocationId>,
    /// `inlined_at` names only a position, and means the latest `.loc` that had it.
    latest: FxHashMap<Position, LocationId>,
}

impl<'a> Locations<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let mut this = Self {
            code: &module.code,
            paths: Interner::default(),
            files: FxHashMap::default(),
            strings: Vec::new(),
            labels: FxHashMap::from_iter([(".debug_str", 0)]),
            table: Table::default(),
            known: FxHashMap::default(),
            latest: FxHashMap::default(),
        };
        let text = |span: Span| unescape(&module.original[span.start as usize..span.end as usize]);
        for item in &module.items {
            match *item {
                Item::File { number, directory, path, .. } => {
                    let directory = directory.map(text).unwrap_or_default();
                    let path = std::path::Path::new(&directory).join(text(path));
                    this.files.insert(number, this.paths.intern(path.display().to_string()));
                }
                Item::Section { name, contents, .. } if &this.code[name] == ".debug_str" => {
                    for word in words::names(&module.code[contents]).filter(|&word| word != "b8") {
                        match words::integer(word) {
                            Some(byte) => this.strings.push(byte as u8),
                            None => drop(this.labels.insert(word, this.strings.len())),
                        }
                    }
                }
                _ => {}
            }
        }
        this
    }

    /// The location that a `.loc` sets. Line 0 marks code that belongs to no line.
    pub(super) fn set(
        &mut self,
        at: Position,
        function: Option<Span>,
        inlined_at: Option<Position>,
    ) -> Option<LocationId> {
        let caller = inlined_at.and_then(|call| {
            self.latest.get(&call).copied().or_else(|| self.intern(call, None, None))
        });
        let Some(id) = self.intern(at, function.map(|label| &self.code[label]), caller) else {
            return caller;
        };
        self.latest.insert(at, id);
        Some(id)
    }

    fn intern(
        &mut self,
        at @ (file, line, column): Position,
        label: Option<&'a str>,
        inlined_at: Option<LocationId>,
    ) -> Option<LocationId> {
        if let Some(&id) = self.known.get(&(at, label, inlined_at)) {
            return Some(id);
        }
        let file = *self.files.get(&file).filter(|_| line > 0)?;
        let function = label.and_then(|label| self.string(label));
        let id = self.table.push(Location { file, line, column, function, inlined_at });
        self.known.insert((at, label, inlined_at), id);
        Some(id)
    }

    fn string(&self, label: &str) -> Option<String> {
        let (label, offset) = label.split_once('+').unwrap_or((label, "0"));
        let start = self.labels.get(label.trim())?.checked_add(words::integer(offset)? as usize)?;
        let bytes = self.strings.get(start..)?;
        let end = memchr::memchr(0, &bytes[..bytes.len().min(LONGEST_NAME)])?;
        Some(String::from_utf8_lossy(&bytes[..end]).into_owned())
    }

    pub(super) fn finish(self) -> (Table<FileId, String>, Table<LocationId, Location>) {
        (self.paths.into_table(), self.table)
    }
}

/// Compilers write a path as a C string, with octal escapes for the bytes that are not ASCII.
fn unescape(mut quoted: &[u8]) -> String {
    let mut bytes = Vec::with_capacity(quoted.len());
    while let [first, rest @ ..] = quoted {
        let (byte, rest) = match (first, rest) {
            (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..]) => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            (b'\\', [b'\\', rest @ ..]) => (b'\\', rest),
            _ => (*first, rest),
        };
        bytes.push(byte);
        quoted = rest;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
