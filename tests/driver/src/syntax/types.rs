//! Types, state spaces and literals.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
}

impl Space {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Constant,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" => Self::Parameter,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) class: Class,
    pub(crate) bits: u32,
}

impl Type {
    pub(crate) const PREDICATE: Self = Self { class: Class::Bits, bits: 1 };
    pub(crate) const U32: Self = Self { class: Class::Unsigned, bits: 32 };
    pub(crate) const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    pub(crate) fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PREDICATE),
            ("b", bits) => (Class::Bits, bits),
            ("u", bits) => (Class::Unsigned, bits),
            ("s", bits) => (Class::Signed, bits),
            ("f", bits @ ("16" | "32" | "64")) => (Class::Float, bits),
            _ => return None,
        };
        Some(Self { class, bits: bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? })
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub(crate) fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub(crate) fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The value of this type in the low end of `register`, as 64 bits.
    pub(crate) fn extend(self, register: u64) -> u64 {
        let sign = if self.is_signed() { self.sign_bit() } else { 0 };
        ((register & self.mask()) ^ sign).wrapping_sub(sign)
    }

    /// The same as a number.
    pub(crate) fn integer(self, register: u64) -> i128 {
        let wide = self.extend(register);
        if self.is_signed() { (wide as i64).into() } else { wide.into() }
    }

    /// The integer of this type that is nearest to `value`.
    pub(crate) fn saturate(self, value: i128) -> u64 {
        let least = if self.is_signed() { -i128::from(self.sign_bit()) } else { 0 };
        value.clamp(least, least + i128::from(self.mask())) as u64
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Literal {
    Integer(u64),
    Single(f32),
    Double(f64),
}

impl Literal {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let integer = |digits: &str, radix| {
            u64::from_str_radix(digits.trim_end_matches('U'), radix).ok().map(Self::Integer)
        };
        match text.split_at_checked(2).unwrap_or_default() {
            ("0x" | "0X", digits) => integer(digits, 16),
            ("0b" | "0B", digits) => integer(digits, 2),
            ("0f" | "0F", digits) => {
                u32::from_str_radix(digits, 16).ok().map(f32::from_bits).map(Self::Single)
            }
            ("0d" | "0D", digits) => {
                u64::from_str_radix(digits, 16).ok().map(f64::from_bits).map(Self::Double)
            }
            _ if text.contains('.') => text.parse().ok().map(Self::Double),
            _ => integer(text, if text.starts_with('0') { 8 } else { 10 }),
        }
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(value) => Self::Single(-value),
            Self::Double(value) => Self::Double(-value),
        }
    }

    /// Its bits as an operand of `ty`.
    pub(crate) fn bits(self, ty: Type) -> u64 {
        match (self, ty.bits) {
            (Self::Integer(value), 1) => (value != 0).into(),
            (Self::Integer(value), _) => value,
            (Self::Single(value), 64) => f64::from(value).to_bits(),
            (Self::Single(value), _) => value.to_bits().into(),
            (Self::Double(value), 64) => value.to_bits(),
            (Self::Double(value), _) => (value as f32).to_bits().into(),
        }
    }
}
