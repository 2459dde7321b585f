//! The parts of clang's JSON dump that are used.

use serde::Deserialize;

use crate::source::Span;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Raw {
    pub(super) id: String,
    pub(super) kind: String,
    pub(super) loc: Token,
    range: Range,
    pub(super) name: String,
    #[serde(rename = "type")]
    ty: Spelling,
    pub(super) opcode: String,
    pub(super) cast_kind: String,
    pub(super) value: serde_json::Value,
    pub(super) init: Option<String>,
    pub(super) storage_class: String,
    pub(super) is_arrow: bool,
    pub(super) is_bitfield: bool,
    pub(super) is_implicit: bool,
    pub(super) referenced_decl: Option<Box<Raw>>,
    pub(super) inner: Vec<Raw>,
    /// The elements of an array's initialiser are here if it has too few.
    #[serde(rename = "array_filler")]
    pub(super) array_filler: Vec<Raw>,
}

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Token {
    offset: usize,
    tok_len: usize,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Range {
    begin: Token,
    end: Token,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Spelling {
    qual_type: String,
    desugared_qual_type: Option<String>,
}

impl Token {
    pub(super) fn span(self) -> Span {
        Span { start: self.offset, end: self.offset + self.tok_len }
    }
}

impl Raw {
    pub(super) fn read(json: &[u8]) -> serde_json::Result<Self> {
        let mut reader = serde_json::Deserializer::from_slice(json);
        reader.disable_recursion_limit();
        Self::deserialize(&mut reader)
    }

    pub(super) fn span(&self) -> Span {
        Span { start: self.range.begin.offset, end: self.range.end.span().end }
    }

    pub(super) fn spelling(&self) -> &str {
        let Spelling { qual_type, desugared_qual_type } = &self.ty;
        desugared_qual_type.as_ref().filter(|_| qual_type.contains("typeof")).unwrap_or(qual_type)
    }
}
