//! PTX as it is written.

mod body;
mod parse;
mod tokens;
mod types;

pub(crate) use parse::parse;
pub(crate) use types::{Literal, Space, Type};

#[derive(Default)]
pub(crate) struct Module<'a> {
    /// The number in `.target sm_NN`.
    pub(crate) target: u32,
    pub(crate) variables: Vec<(Linkage, Declaration<'a>)>,
    pub(crate) functions: Vec<(Linkage, Function<'a>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    Internal,
    Visible,
    Weak,
    Extern,
}

pub(crate) struct Function<'a> {
    pub(crate) name: &'a str,
    pub(crate) is_kernel: bool,
    pub(crate) results: Vec<Declaration<'a>>,
    pub(crate) parameters: Vec<Declaration<'a>>,
    pub(crate) limits: Limits,
    /// A prototype has none.
    pub(crate) body: Option<Vec<Statement<'a>>>,
}

/// What a kernel's directives ask of its launches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Limits {
    pub(crate) registers: Option<u32>,
    pub(crate) threads: Option<u32>,
    pub(crate) block: Option<[u32; 3]>,
}

#[derive(Clone)]
pub(crate) struct Declaration<'a> {
    pub(crate) name: &'a str,
    /// A register has none.
    pub(crate) space: Option<Space>,
    pub(crate) ty: Type,
    /// The N of `.vN`, or 1.
    pub(crate) width: u64,
    pub(crate) alignment: u64,
    /// The elements of an array, which are 0 if that is left open, or 1.
    pub(crate) length: u64,
    /// The N of `name<N>`.
    pub(crate) numbered: Option<u64>,
    pub(crate) initialiser: Vec<Operand<'a>>,
}

impl Declaration<'_> {
    pub(crate) fn bytes(&self) -> u64 {
        self.ty.bytes() as u64 * self.width * self.length
    }
}

pub(crate) enum Statement<'a> {
    Open,
    Close,
    Declaration(Declaration<'a>),
    Label(&'a str),
    /// A label on `.branchtargets`.
    Table(&'a str, Vec<&'a str>),
    Instruction(Instruction<'a>),
}

pub(crate) struct Instruction<'a> {
    pub(crate) line: u32,
    pub(crate) guard: Option<Operand<'a>>,
    pub(crate) opcode: &'a str,
    pub(crate) operands: Vec<Operand<'a>>,
}

#[derive(Clone)]
pub(crate) enum Operand<'a> {
    Literal(Literal),
    /// A name, plus an offset.
    Name(&'a str, u64),
    /// `!name`
    Not(&'a str),
    /// `value|predicate`
    Pair(&'a str, &'a str),
    /// `[...]`
    Address(Vec<Operand<'a>>),
    /// `{...}`
    Vector(Vec<Operand<'a>>),
    /// `(...)`
    List(Vec<Operand<'a>>),
}
