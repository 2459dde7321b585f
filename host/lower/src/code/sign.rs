//! Whether the bits of an integer are read with a sign.

use crate::value::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub(crate) fn of(is_signed: bool) -> Self {
        if is_signed { Self::Signed } else { Self::Unsigned }
    }

    /// The PTX type of the register for `kind`.
    pub(crate) fn ty(self, kind: Kind) -> String {
        format!("{}{}", if self == Self::Signed { 's' } else { 'u' }, kind.width())
    }

    /// The least and the greatest `kind`.
    pub(crate) fn range(self, kind: Kind) -> (i128, i128) {
        let least = if self == Self::Signed { -i128::from(kind.sign_bit()) } else { 0 };
        (least, least + i128::from(kind.mask()))
    }
}
