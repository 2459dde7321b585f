//! A module as statements, and edits over them. Each statement is a span of the input, so nothing
//! is lost and nothing is copied. Nothing here knows of counters.

pub(crate) mod comments;
mod declaration;
mod edits;
mod parse;
pub(crate) mod words;

use std::ops::Index;

use bbprof_counters::limits;

pub(crate) use declaration::Declaration;
pub(crate) use edits::{Edits, emit};

use crate::Error;

/// A parsed PTX module.
#[derive(Debug)]
pub struct Module {
    pub(crate) original: Vec<u8>,
    /// The original at the same offsets, as ASCII, with comments blanked out.
    pub(crate) code: String,
    pub(crate) header: Header,
    pub(crate) items: Vec<Item>,
}

/// The version of the PTX language that a module is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The 8 of 8.7.
    pub major: u32,
    /// The 7 of 8.7.
    pub minor: u32,
}

/// The directives that open every module.
#[derive(Debug)]
pub(crate) struct Header {
    pub(crate) span: Span,
    pub(crate) version: Version,
    pub(crate) version_span: Span,
    pub(crate) target: Span,
    pub(crate) address_size: u32,
}

/// A range of bytes of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

/// A statement outside any function.
#[derive(Debug)]
pub(crate) enum Item {
    Routine(Routine),
    File { span: Span, number: u32, directory: Option<Span>, path: Span },
    Section { span: Span, name: Span, contents: Span },
    Alias { span: Span, alias: Span, target: Span },
    Metadata(Span),
    Other(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    Internal,
    Visible,
    Weak,
    Extern,
}

/// A kernel or a function, defined or only declared.
#[derive(Debug)]
pub(crate) struct Routine {
    pub(crate) span: Span,
    pub(crate) linkage: Linkage,
    /// `.entry` or `.func`.
    pub(crate) keyword: Span,
    pub(crate) is_kernel: bool,
    /// What is inside the parentheses before the name.
    pub(crate) results: Option<Span>,
    pub(crate) name: Span,
    /// What is inside the parentheses after the name.
    pub(crate) parameters: Option<Span>,
    /// All between the parameters and the body or the semicolon.
    pub(crate) directives: Span,
    /// What is inside the outermost braces.
    pub(crate) body: Option<Span>,
    pub(crate) statements: Vec<Statement>,
}

/// A statement inside a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement {
    pub(crate) span: Span,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Open,
    Close,
    Label(Span),
    Loc { at: Position, function: Option<Span>, inlined_at: Option<Position> },
    Directive { name: Span, rest: Span },
    Instruction(Instruction),
}

/// A file number, a line and a column.
pub(crate) type Position = (u32, u32, u32);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) guard: Option<Predicate>,
    pub(crate) opcode: Span,
    /// Where the modifiers of the opcode start.
    modifiers: u32,
    pub(crate) operands: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Predicate {
    pub(crate) name: Span,
    pub(crate) negated: bool,
}

impl Module {
    /// Splits `bytes` into statements. A byte-order mark, trailing NULs, CRLF, and any bytes in
    /// comments and strings are accepted.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > limits::MODULE_BYTES {
            return Err(Error::Limit { what: "bytes", limit: limits::MODULE_BYTES });
        }
        if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::Utf16);
        }
        let has = |part: &[u8]| memchr::memmem::find(bytes, part).is_some();
        if !has(b"\n") && has(b"\r.target") {
            return Err(Error::CarriageReturns);
        }
        // Text that has a header somewhere gets a syntax error for what stands ahead of that.
        let is_text_with_header = || has(b"\n.target") && has(b".version") && !has(b"\0");
        if !Self::is_ptx(bytes) && !is_text_with_header() {
            return Err(Error::NotPtx);
        }
        let code = comments::blank(bytes);
        let (header, items) = parse::module(&code).map_err(|fault| fault.locate(bytes, &code))?;
        let mut original = Vec::new();
        original.try_reserve_exact(bytes.len()).map_err(|_| Error::OutOfMemory)?;
        original.extend(bytes);
        Ok(Self { original, code, header, items })
    }

    /// Whether `bytes` begin as PTX does.
    pub fn is_ptx(bytes: &[u8]) -> bool {
        comments::skip_leading(bytes).starts_with(b".version")
    }

    /// The module's `.version`.
    pub fn version(&self) -> Version {
        self.header.version
    }

    /// The architecture in the module's `.target`, such as `sm_90a`.
    pub fn target(&self) -> &str {
        &self.code[self.header.target]
    }

    /// The number in [`target`](Self::target), such as 90.
    pub fn architecture(&self) -> u32 {
        self.target().trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0)
    }

    /// Whether NVIDIA's OpenCL compiler made the module, which then runs only through OpenCL.
    pub fn is_from_opencl(&self) -> bool {
        self.code[self.header.span].contains("texmode_independent")
    }

    /// The names of the kernels that the module defines.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.definitions().filter(|routine| routine.is_kernel).map(|kernel| &self.code[kernel.name])
    }

    /// The functions that the module declares and leaves to a linker or to the driver.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        let imports = self.routines().filter(|routine| routine.linkage == Linkage::Extern);
        imports.map(|routine| &self.code[routine.name])
    }

    /// Writes the statements back, with the comments and the space between them.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.original.len());
        let mut write = |span: Span| {
            // Only what is blank in `code` is taken on trust, so a skipped statement would show.
            let blank = self.code.bytes().skip(out.len()).take_while(u8::is_ascii_whitespace);
            out.extend(&self.original[out.len()..out.len() + blank.count()]);
            out.extend(&self.original[span.start as usize..span.end as usize]);
        };
        write(self.header.span);
        for item in &self.items {
            match item {
                Item::Routine(Routine { span, body: Some(body), statements, .. }) => {
                    write(Span { start: span.start, end: body.start });
                    statements.iter().for_each(|statement| write(statement.span));
                    write(Span { start: body.end, end: span.end });
                }
                Item::Routine(Routine { span, .. })
                | Item::File { span, .. }
                | Item::Section { span, .. }
                | Item::Alias { span, .. }
                | Item::Metadata(span)
                | Item::Other(span) => write(*span),
            }
        }
        write(Span::empty(0));
        out
    }

    /// The module as a driver takes it: ASCII, with no byte-order mark and no NUL.
    pub fn to_loadable_text(&self) -> String {
        Edits::default().apply(&self.original)
    }

    pub(crate) fn routines(&self) -> impl Iterator<Item = &Routine> {
        self.items.iter().filter_map(|item| match item {
            Item::Routine(routine) => Some(routine),
            _ => None,
        })
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = &Routine> {
        self.routines().filter(|routine| routine.body.is_some())
    }
}

impl Routine {
    /// Each instruction, with its place among the statements.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (usize, Instruction)> {
        let statements = self.statements.iter().enumerate();
        statements.filter_map(|(at, statement)| Some((at, statement.instruction()?)))
    }

    /// What follows the directive `name` in the routine's head, up to the next directive.
    pub(crate) fn directive<'a>(&self, code: &'a str, name: &str) -> Option<&'a str> {
        let mut directives = code[self.directives].split('.');
        directives.find_map(|directive| directive.strip_prefix(name)).map(str::trim)
    }
}

impl Statement {
    pub(crate) fn instruction(&self) -> Option<Instruction> {
        match self.kind {
            Kind::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }
}

impl Instruction {
    /// The opcode without its modifiers.
    pub(crate) fn mnemonic<'a>(&self, code: &'a str) -> &'a str {
        &code[Span { end: self.modifiers, ..self.opcode }]
    }
}

impl Span {
    pub(crate) fn empty(at: u32) -> Self {
        Self { start: at, end: at }
    }

    /// The span of `part`, which is a slice of `code`.
    pub(crate) fn of(code: &str, part: &str) -> Self {
        let start = nom::Offset::offset(code, part) as u32;
        Self { start, end: start + part.len() as u32 }
    }
}

impl Index<Span> for str {
    type Output = str;

    fn index(&self, span: Span) -> &str {
        &self[span.start as usize..span.end as usize]
    }
}

impl Index<Span> for String {
    type Output = str;

    fn index(&self, span: Span) -> &str {
        &self.as_str()[span]
    }
}
