//! The grammar of statements. What is inside one is left alone, so new instructions pass through.

use bbprof_counters::limits;
use nom::bytes::complete::{tag, take_till, take_while1};
use nom::character::complete::{alphanumeric1, char, u32 as decimal};
use nom::combinator::{consumed, not, opt, recognize, verify};
use nom::error::{ErrorKind, ParseError};
use nom::multi::many0_count;
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{Err, IResult, Parser};

use super::{
    Header, Instruction, Item, Kind, Linkage, Position, Predicate, Routine, Span, Statement,
    Version, comments, words,
};
use crate::Error;

/// How much of a line an error shows, on each side of the fault.
const EXCERPT: usize = 40;

#[derive(Debug)]
pub(super) enum Fault<'a> {
    Expected(&'static str, &'a str),
    Limit(&'static str, usize),
}

type Parsed<'a, T> = IResult<&'a str, T, Fault<'a>>;

impl<'a> ParseError<&'a str> for Fault<'a> {
    fn from_error_kind(input: &'a str, _: ErrorKind) -> Self {
        Self::Expected("a statement", input)
    }

    fn append(_: &'a str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl Fault<'_> {
    pub(super) fn locate(self, original: &[u8], code: &str) -> Error {
        let (expected, rest) = match self {
            Self::Expected(expected, rest) => (expected, rest.trim_ascii_start()),
            Self::Limit(what, limit) => return Error::Limit { what, limit },
        };
        let at =
            if rest.is_empty() { code.trim_ascii_end().len() } else { code.len() - rest.len() };
        let (before, after) = original.split_at(at);
        let is_foreign = after.first().is_some_and(|byte| !byte.is_ascii() || *byte == 0);
        let expected =
            if is_foreign { "ASCII text, outside comments and strings" } else { expected };
        let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let left = before[start.max(at.saturating_sub(EXCERPT))..].trim_ascii_start();
        let right = after.iter().take(EXCERPT).take_while(|byte| !b"\r\n".contains(byte));
        let printable = |&byte: &u8| match byte {
            b'\t' => ' ',
            b' '..=b'~' => char::from(byte),
            _ => '?',
        };
        Error::Syntax {
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: at - start + 1,
            expected,
            excerpt: left.iter().chain(right).map(printable).collect(),
            caret: left.len(),
        }
    }
}

fn fail<'a, T>(expected: &'static str, at: &'a str) -> Parsed<'a, T> {
    Err(Err::Failure(Fault::Expected(expected, at)))
}

/// `parser`, after any white space.
fn token<'a, T>(
    mut parser: impl Parser<&'a str, Output = T, Error = Fault<'a>>,
) -> impl FnMut(&'a str) -> Parsed<'a, T> {
    move |input| parser.parse(input.trim_ascii_start())
}

/// A [`token`] without which the module is wrong.
fn expect<'a, T>(
    what: &'static str,
    parser: impl Parser<&'a str, Output = T, Error = Fault<'a>>,
) -> impl FnMut(&'a str) -> Parsed<'a, T> {
    let mut parser = token(parser);
    move |input| match parser(input) {
        Err(Err::Error(_)) => fail(what, input),
        result => result,
    }
}

fn name(input: &str) -> Parsed<'_, &str> {
    match input.bytes().take_while(|&byte| words::is_name(byte)).count() {
        0 => Err(Err::Error(Fault::from_error_kind(input, ErrorKind::TakeWhile1))),
        length => Ok((&input[length..], &input[..length])),
    }
}

fn number(input: &str) -> Parsed<'_, u32> {
    alphanumeric1.map_opt(|text| words::integer(text)?.try_into().ok()).parse(input)
}

/// What follows `.target`, which has no semicolon.
fn targets(input: &str) -> Parsed<'_, &str> {
    let options = many0_count((token(char(',')), token(name)));
    expect("a target such as sm_90", recognize((name, options)))(input)
}

/// What follows a directive that ends in a semicolon.
fn declaration(input: &str) -> Parsed<'_, &str> {
    let (rest, text) = until_semicolon(input, false)?;
    let declared = text.split(['"', '=']).next().unwrap_or_default();
    let mut ranges = declared.split('<').skip(1).filter_map(|range| words::names(range).next());
    if ranges.any(|size| words::integer(size).is_none_or(|n| n as usize > limits::PTX_RANGE)) {
        return Err(Err::Failure(Fault::Limit("names in one `<N>` range", limits::PTX_RANGE)));
    }
    Ok((rest, text))
}

fn directive(input: &str) -> Parsed<'_, &str> {
    recognize((char('.'), name)).parse(input)
}

fn keyword<'a>(word: &'static str) -> impl FnMut(&'a str) -> Parsed<'a, &'a str> {
    token(verify(directive, move |found: &str| found == word))
}

/// What is between a string's quotes.
fn string(input: &str) -> Parsed<'_, &str> {
    char('"')(input)?;
    let (quoted, rest) = input.split_at(comments::string(input.as_bytes()));
    quoted[1..].strip_suffix('"').map_or(fail("a closing `\"`", rest), |inside| Ok((rest, inside)))
}

fn parenthesised(input: &str) -> Parsed<'_, &str> {
    let nested = (char('('), take_till(|c| "(){};".contains(c)), char(')'));
    let plain = || take_till(|c| "(){};".contains(c));
    let inside = recognize((plain(), many0_count((nested, plain()))));
    delimited(token(char('(')), inside, expect("`)`", char(')'))).parse(input)
}

/// All up to a semicolon, which is consumed. Between `operands`, two words need punctuation: that
/// is how a forgotten semicolon shows.
fn until_semicolon(input: &str, operands: bool) -> Parsed<'_, &str> {
    let bytes = input.as_bytes();
    let (mut at, mut depth, mut word_end) = (0, 0usize, None);
    while let Some(&byte) = bytes.get(at) {
        if words::is_name(byte) {
            if operands && word_end.is_some_and(|end| end < at) {
                return fail("`,` or `;` before this", &input[at..]);
            }
            at += bytes[at..].iter().take_while(|&&byte| words::is_name(byte)).count();
            word_end = Some(at);
            continue;
        }
        match byte {
            b';' if depth == 0 => return Ok((&input[at + 1..], input[..at].trim_ascii())),
            b';' => return fail("a closing bracket", &input[at..]),
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' if depth > 0 => depth -= 1,
            b'"' => at += comments::string(&bytes[at..]) - 1,
            b' ' | b'\t' | b'\r' | b'\n' => {
                at += 1;
                continue;
            }
            b')' | b']' | b'}' | b'@' | ..b' ' | 0x7f.. => break,
            _ => {}
        }
        at += 1;
        word_end = (byte == b']').then_some(at);
    }
    fail("`;`", &input[at..])
}

/// A pair of braces, with all that is inside.
fn braced(input: &str) -> Parsed<'_, ()> {
    let (mut rest, mut depth) = (expect("`{`", char('{'))(input)?.0, 1usize);
    while depth > 0 {
        (rest, _) = take_till(|c| "{}\"".contains(c)).parse(rest)?;
        match rest.as_bytes().first() {
            None => return fail("`}`", rest),
            Some(b'{') => (rest, depth) = (&rest[1..], depth + 1),
            Some(b'}') => (rest, depth) = (&rest[1..], depth - 1),
            Some(_) => (rest, _) = string(rest)?,
        }
    }
    Ok((rest, ()))
}

pub(super) fn module(code: &str) -> Result<(Header, Vec<Item>), Fault<'_>> {
    Grammar { code }.module().map(|(_, module)| module).map_err(|error| match error {
        Err::Error(fault) | Err::Failure(fault) => fault,
        Err::Incomplete(_) => Fault::Expected("more", ""),
    })
}

struct Grammar<'a> {
    code: &'a str,
}

impl<'a> Grammar<'a> {
    fn span(&self, part: &str) -> Span {
        Span::of(self.code, part)
    }

    fn between(&self, from: &str, to: &str) -> Span {
        Span { start: self.span(from).start, end: self.span(to).start }
    }

    fn module(&self) -> Parsed<'a, (Header, Vec<Item>)> {
        let (mut input, header) = self.header(self.code.trim_ascii_start())?;
        let mut items = Vec::new();
        while !input.trim_ascii_start().is_empty() {
            let (rest, item) = self.item(input.trim_ascii_start())?;
            items.push(item);
            input = rest;
        }
        Ok((input, (header, items)))
    }

    fn header(&self, input: &'a str) -> Parsed<'a, Header> {
        let version = consumed(separated_pair(decimal, char('.'), decimal));
        let (rest, (_, (version_text, (major, minor)), _, targets, address_size)) = (
            expect("`.version`", keyword(".version")),
            expect("a version such as 8.0", version),
            expect("`.target`", keyword(".target")),
            targets,
            opt(preceded(keyword(".address_size"), expect("32 or 64", number))),
        )
            .parse(input)?;
        let is_machine = |name: &&str| name.starts_with("sm_") || name.starts_with("compute_");
        let header = Header {
            span: self.between(input, rest),
            version: Version { major, minor },
            version_span: self.span(version_text),
            target: self.span(words::names(targets).find(is_machine).unwrap_or(targets)),
            address_size: address_size.unwrap_or(32),
        };
        Ok((rest, header))
    }

    fn item(&self, input: &'a str) -> Parsed<'a, Item> {
        let (rest, first) = expect("a directive such as `.entry`", directive)(input)?;
        let span = |rest| self.between(input, rest);
        let linkage = match first {
            ".file" => {
                let stamps = many0_count((token(char(',')), token(name)));
                let (rest, (number, first, second, _)) = (
                    expect("a file number", number),
                    expect("a path", string),
                    opt(token(string)),
                    stamps,
                )
                    .parse(rest)?;
                let directory = second.map(|_| self.span(first));
                let path = self.span(second.unwrap_or(first));
                return Ok((rest, Item::File { span: span(rest), number, directory, path }));
            }
            ".section" => {
                let (rest, name) = take_till(|c| c == '{').parse(rest)?;
                let (rest, _) = expect("`{`", char('{'))(rest)?;
                let Some((contents, rest)) = rest.split_once('}') else { return fail("`}`", "") };
                let (name, contents) = (self.span(name.trim_ascii()), self.span(contents));
                return Ok((rest, Item::Section { span: span(rest), name, contents }));
            }
            ".metadata_section" => {
                return braced(rest).map(|(rest, ())| (rest, Item::Metadata(span(rest))));
            }
            ".alias" => {
                let function = || expect("a function", name);
                let (rest, (alias, _, target, _)) =
                    (function(), expect("`,`", char(',')), function(), expect("`;`", char(';')))
                        .parse(rest)?;
                let (alias, target) = (self.span(alias), self.span(target));
                return Ok((rest, Item::Alias { span: span(rest), alias, target }));
            }
            ".loc" => return self.loc(rest).map(|(rest, _)| (rest, Item::Other(span(rest)))),
            ".version" => return fail("one module, not a second `.version`", input),
            ".target" => return targets(rest).map(|(rest, _)| (rest, Item::Other(span(rest)))),
            ".visible" => Linkage::Visible,
            ".weak" => Linkage::Weak,
            ".extern" => Linkage::Extern,
            _ => Linkage::Internal,
        };
        let unlinked = if linkage == Linkage::Internal { input } else { rest };
        match keyword(".entry").or(keyword(".func")).parse(unlinked) {
            Ok((rest, keyword)) => self.routine(input, linkage, keyword, rest),
            Err(_) => declaration(rest).map(|(rest, _)| (rest, Item::Other(span(rest)))),
        }
    }

    fn routine(
        &self,
        start: &'a str,
        linkage: Linkage,
        kind: &'a str,
        input: &'a str,
    ) -> Parsed<'a, Item> {
        let plain = || take_while1(|c| words::is_name(c as u8) || " \t\r\n,".contains(c));
        let pragma = (keyword(".pragma"), |rest| until_semicolon(rest, false));
        let tuning = verify(directive, |word: &str| ![".entry", ".func"].contains(&word));
        let directives =
            many0_count(recognize(pragma).or(recognize((token(tuning), opt(plain())))));
        let (rest, (_, results, name, parameters, directives, opener)) = (
            opt((keyword(".attribute"), parenthesised)),
            opt(parenthesised),
            expect("a name", name),
            opt(parenthesised),
            recognize(directives),
            expect("`{` or `;`", char('{').or(char(';'))),
        )
            .parse(input)?;
        let (end, statements) = if opener == '{' { self.body(rest)? } else { (rest, Vec::new()) };
        let span = self.between(start, end);
        let routine = Routine {
            span,
            linkage,
            keyword: self.span(kind),
            is_kernel: kind == ".entry",
            results: results.map(|list| self.span(list)),
            name: self.span(name),
            parameters: parameters.map(|list| self.span(list)),
            directives: self.span(directives),
            body: (opener == '{').then(|| Span { start: self.span(rest).start, end: span.end - 1 }),
            statements,
        };
        Ok((end, Item::Routine(routine)))
    }

    fn body(&self, mut input: &'a str) -> Parsed<'a, Vec<Statement>> {
        let (mut statements, mut depth) = (Vec::with_capacity(64), 0);
        loop {
            input = input.trim_ascii_start();
            let (rest, kind) = match input.as_bytes().first() {
                None => return fail("`}` before the end of the file", input),
                Some(b'}') if depth == 0 => {
                    statements.shrink_to_fit();
                    return Ok((&input[1..], statements));
                }
                Some(b'}') => {
                    depth -= 1;
                    (&input[1..], Kind::Close)
                }
                Some(b'{') if depth == limits::PTX_NESTING => {
                    return Err(Err::Failure(Fault::Limit("nested scopes", limits::PTX_NESTING)));
                }
                Some(b'{') => {
                    depth += 1;
                    (&input[1..], Kind::Open)
                }
                Some(b';') => {
                    let nothing = self.span(&input[..0]);
                    (&input[1..], Kind::Directive { name: nothing, rest: nothing })
                }
                Some(b'.') => self.body_directive(input)?,
                Some(_) => self.label_or_instruction(input)?,
            };
            statements.push(Statement { span: self.between(input, rest), kind });
            input = rest;
        }
    }

    fn body_directive(&self, input: &'a str) -> Parsed<'a, Kind> {
        let (rest, name) = expect("a directive", directive)(input)?;
        let (end, rest) = match name {
            ".loc" => return self.loc(rest),
            ".entry" | ".visible" => return fail("`}` before the next function", input),
            ".file" | ".section" | ".version" => return fail("`}` before this directive", input),
            ".target" => targets(rest)?,
            _ => declaration(rest)?,
        };
        Ok((end, Kind::Directive { name: self.span(name), rest: self.span(rest) }))
    }

    fn loc(&self, input: &'a str) -> Parsed<'a, Kind> {
        fn position(input: &str) -> Parsed<'_, Position> {
            let part = || expect("a file number, a line and a column", number);
            (part(), part(), part()).parse(input)
        }
        let attribute = |word| (token(char(',')), token(tag(word)));
        let label = recognize((opt(char('.')), name, opt((token(char('+')), token(name)))));
        let (rest, (at, function, inlined_at)) = (
            position,
            opt(preceded(attribute("function_name"), expect("a label", label))),
            opt(preceded(attribute("inlined_at"), position)),
        )
            .parse(input)?;
        Ok((rest, Kind::Loc { at, function: function.map(|label| self.span(label)), inlined_at }))
    }

    fn label_or_instruction(&self, input: &'a str) -> Parsed<'a, Kind> {
        if let Ok((rest, label)) = terminated(name, (token(char(':')), not(char(':')))).parse(input)
        {
            return Ok((rest, Kind::Label(self.span(label))));
        }
        let register = recognize((name, opt(directive)));
        let guard = preceded(char('@'), (opt(token(char('!'))), expect("a predicate", register)));
        let modifier =
            (token(char('.')), take_while1(|c| words::is_name(c as u8) && c != '%' || c == ':'));
        let mnemonic = take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let opcode = expect("an instruction", consumed((mnemonic, many0_count(modifier))));
        let (rest, (guard, (opcode, (mnemonic, _)))) = (opt(guard), opcode).parse(input)?;
        let (rest, operands) = until_semicolon(rest, true)?;
        let instruction = Instruction {
            guard: guard
                .map(|(not, name)| Predicate { name: self.span(name), negated: not.is_some() }),
            opcode: self.span(opcode),
            modifiers: self.span(mnemonic).end,
            operands: self.span(operands),
        };
        Ok((rest, Kind::Instruction(instruction)))
    }
}
