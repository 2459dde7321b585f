//! Reads as much of an instruction's operands as an analysis needs.

/// Whether `byte` can be part of an identifier or a number.
pub(crate) fn is_name(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

/// The identifiers and numbers in `text`.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.bytes().position(is_name)?..];
        let name;
        (name, rest) = rest.split_at(rest.bytes().take_while(|&byte| is_name(byte)).count());
        Some(name)
    })
}

/// The parts of `text` between the commas that are in no brackets.
pub(crate) fn operands(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    let parts = std::iter::from_fn(move || {
        let (text, mut depth) = (rest.take()?, 0i32);
        let comma = text.bytes().position(|byte| {
            depth += i32::from(matches!(byte, b'(' | b'[' | b'{'))
                - i32::from(matches!(byte, b')' | b']' | b'}'));
            byte == b',' && depth == 0
        });
        rest = comma.map(|at| &text[at + 1..]);
        Some(&text[..comma.unwrap_or(text.len())])
    });
    parts.map(str::trim_ascii).filter(|operand| !operand.is_empty())
}

/// The operands in `text`, if there are exactly `N`.
pub(crate) fn exactly<const N: usize>(text: &str) -> Option<[&str; N]> {
    operands(text).collect::<Vec<_>>().try_into().ok()
}

/// The value of an integer literal, modulo 2⁶⁴.
pub(crate) fn integer(text: &str) -> Option<i64> {
    let (negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
    let text = text.trim_ascii().trim_end_matches('U');
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let value = u64::from_str_radix(digits, radix).ok()? as i64;
    Some(if negative { value.wrapping_neg() } else { value })
}

/// `text` with each run of white space as one space.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_ascii_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    line
}

/// The size in bits of the type `name`, given without its dot.
pub(crate) fn type_bits(name: &str) -> Option<u64> {
    Some(match name {
        "b1" => 1,
        "s4" | "u4" | "e2m1" => 4,
        "e2m3" | "e3m2" => 6,
        "b8" | "s8" | "u8" | "e4m3" | "e5m2" => 8,
        "b16" | "s16" | "u16" | "f16" | "bf16" | "e4m3x2" | "e5m2x2" => 16,
        "b32" | "s32" | "u32" | "f32" | "tf32" | "f16x2" | "bf16x2" | "e4m3x4" | "e5m2x4" => 32,
        "b64" | "s64" | "u64" | "f64" | "f32x2" => 64,
        "b128" => 128,
        _ => return None,
    })
}

/// The lanes that the modifier `name`, such as `v4`, stands for.
pub(crate) fn vector_lanes(name: &str) -> Option<u64> {
    name.strip_prefix('v')?.parse::<u8>().ok().map(u64::from)
}
