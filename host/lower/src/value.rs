//! What is known of a value while it is lowered. Vectors, arrays and structs are lists of scalars.

use std::fmt;
use std::rc::Rc;

use spirv::BuiltIn;

/// Where a pointer points, in OpenCL's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Constant,
    Local,
    Private,
    Generic,
    /// Built-in variables, which are in no memory.
    Input,
    /// The parameters of a kernel.
    Parameter,
}

impl Space {
    /// The state space in an instruction's name.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::Global | Self::Constant => ".global",
            Self::Local => ".shared",
            Self::Private => ".local",
            Self::Parameter => ".param",
            Self::Generic | Self::Input => "",
        }
    }

    /// Whether addresses are 32-bit offsets into a window, in which 0 is a valid one.
    pub(crate) fn is_window(self) -> bool {
        matches!(self, Self::Local | Self::Private)
    }
}

/// The type of a scalar. Numbers have their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Int(u32),
    Float(u32),
    Pointer(Space),
}

pub(crate) const U8: Kind = Kind::Int(8);
pub(crate) const U32: Kind = Kind::Int(32);
pub(crate) const U64: Kind = Kind::Int(64);
pub(crate) const F16: Kind = Kind::Float(16);
pub(crate) const F32: Kind = Kind::Float(32);
pub(crate) const F64: Kind = Kind::Float(64);

impl Kind {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer(_) => 64,
        }
    }

    pub(crate) fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// The bits of the register that holds it. Narrower numbers are zero-extended.
    pub(crate) fn width(self) -> u32 {
        self.bits().max(32)
    }

    /// The integer that it is in memory.
    pub(crate) fn stored(self) -> Self {
        Self::Int(self.bits().max(8))
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub(crate) fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(crate) fn constant(self, bits: u64) -> Scalar {
        Scalar { kind: self, operand: Operand::Constant(bits & self.mask()) }
    }

    /// A float or a double.
    pub(crate) fn real(self, value: f64) -> Scalar {
        self.constant(if self == F64 { value.to_bits() } else { (value as f32).to_bits().into() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(usize),
    Constant(u64),
}

/// Something that a PTX instruction takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub(crate) kind: Kind,
    pub(crate) operand: Operand,
}

impl Scalar {
    pub(crate) fn known(self) -> Option<u64> {
        match self.operand {
            Operand::Constant(bits) => Some(bits),
            Operand::Register(_) => None,
        }
    }

    /// The same register or bits, as a `kind` of the same width.
    pub(crate) fn cast(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn as_int(self) -> Self {
        self.cast(Kind::Int(self.kind.bits()))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.operand, self.kind) {
            (Operand::Register(number), Kind::Bool) => write!(f, "%p{number}"),
            (Operand::Register(number), kind) if kind.width() == 64 => write!(f, "%d{number}"),
            (Operand::Register(number), _) => write!(f, "%r{number}"),
            (Operand::Constant(bits), F32) => write!(f, "0f{bits:08X}"),
            (Operand::Constant(bits), F64) => write!(f, "0d{bits:016X}"),
            (Operand::Constant(bits @ ..0x1_0000), _) => write!(f, "{bits}"),
            (Operand::Constant(bits), _) => write!(f, "{bits:#x}"),
        }
    }
}

/// A name in the PTX module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SymbolId(pub(crate) usize);

/// A private variable of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct VariableId(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Base {
    /// A pointer of 64 bits, which may be null, or an offset of 32 into a window.
    Address(Scalar),
    Symbol(SymbolId),
    /// A variable that is kept in registers.
    Variable(VariableId),
    BuiltIn(BuiltIn),
}

/// A pointer whose origin is known, and which has needed no register so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pointer {
    /// Where it really points.
    pub(crate) space: Space,
    /// Whether its type is generic all the same.
    pub(crate) is_generic: bool,
    pub(crate) base: Base,
    pub(crate) offset: u64,
}

impl Pointer {
    pub(crate) fn new(space: Space, base: Base) -> Self {
        Self { space, is_generic: false, base, offset: 0 }
    }

    pub(crate) fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Part {
    Scalar(Scalar),
    Pointer(Pointer),
}

impl Part {
    /// Whether it is in no register, and so is the same everywhere.
    pub(crate) fn is_static(self) -> bool {
        match self {
            Self::Scalar(scalar) | Self::Pointer(Pointer { base: Base::Address(scalar), .. }) => {
                scalar.known().is_some()
            }
            Self::Pointer(pointer) => !matches!(pointer.base, Base::Variable(_)),
        }
    }
}

pub(crate) type Value = Rc<[Part]>;

pub(crate) fn value(scalars: impl IntoIterator<Item = Scalar>) -> Value {
    scalars.into_iter().map(Part::Scalar).collect()
}

/// The alignment of an address `offset` bytes past one that has `alignment`.
pub(crate) fn alignment_at(alignment: u64, offset: u64) -> u64 {
    1 << (alignment | offset | 1 << 16).trailing_zeros()
}
