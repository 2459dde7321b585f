//! The declaration of a parameter or a result.

use super::{Span, words};

/// Something like `.param .align 8 .b8 name[24]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Declaration<'a> {
    /// All before the name.
    pub(crate) attributes: &'a str,
    pub(crate) name: &'a str,
    /// What is inside the square brackets.
    pub(crate) length: Option<&'a str>,
}

impl<'a> Declaration<'a> {
    /// The declarations in a routine's list of parameters or of results.
    pub(crate) fn list(code: &'a str, list: Option<Span>) -> impl Iterator<Item = Self> {
        words::operands(list.map_or("", |list| &code[list])).map(|text| {
            let (head, length) = match text.split_once('[') {
                Some((head, length)) => {
                    (head.trim_end(), Some(length.trim_end_matches(']').trim()))
                }
                None => (text, None),
            };
            let attributes = head.trim_end_matches(|c: char| words::is_name(c as u8));
            Self { attributes, name: &head[attributes.len()..], length }
        })
    }

    /// Whether it is well enough formed to be repeated in a function's body.
    pub(crate) fn is_plain(&self) -> bool {
        let is_plain = |byte| words::is_name(byte) || b".: \t\r\n".contains(&byte);
        [".param", ".reg"].iter().any(|space| self.attributes.starts_with(space))
            && self.attributes.bytes().all(is_plain)
            && !self.name.is_empty()
            && self.length.is_none_or(|length| words::integer(length).is_some())
    }

    pub(crate) fn has(&self, attribute: &str) -> bool {
        words::names(self.attributes).any(|name| name == attribute)
    }

    /// The type of one element, without its dot.
    pub(crate) fn element(&self) -> Option<&'a str> {
        words::names(self.attributes).find(|name| words::type_bits(name).is_some())
    }

    pub(crate) fn lanes(&self) -> u64 {
        words::names(self.attributes).find_map(words::vector_lanes).unwrap_or(1)
    }

    /// The size in bytes, unless the type is opaque or the array has no length.
    pub(crate) fn size(&self) -> Option<u64> {
        let length = self.length.map_or(Some(1), words::integer)?;
        (words::type_bits(self.element()?)? / 8 * self.lanes()).checked_mul(length as u64)
    }

    /// The alignment in bytes.
    pub(crate) fn alignment(&self) -> u64 {
        // An alignment after `.ptr` is that of the memory pointed to.
        let own = words::names(self.attributes).take_while(|&name| name != "ptr");
        let stated = own.skip_while(|&name| name != "align").nth(1).and_then(words::integer);
        stated.map_or(self.element_size(), |bytes| bytes as u64).max(1)
    }

    pub(crate) fn element_size(&self) -> u64 {
        self.element().and_then(words::type_bits).unwrap_or(8) / 8
    }
}
