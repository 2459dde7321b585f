//! Random programs in OpenCL C or GLSL that have no races and terminate, and a simulation of them that shares
//! no code with bbprof.
//!
//! A program is a kernel `NAME(global uint *out, uint n)` and the functions that it calls. `out`
//! holds the tallies of its atomic markers, a sum, `INPUTS` words that are only read, and then
//! `SLOTS` words for each work-item, of which the last tallies its volatile marker.

mod generate;
mod simulate;
mod text;

pub use simulate::Outcome;

const SUM: u32 = 3;
const FIRST_INPUT: u32 = 4;
const INPUTS: u32 = 64;
const FIRST_SLOT: u32 = FIRST_INPUT + INPUTS;
const SLOTS: u32 = 3;

/// A kernel, and the one launch of it that is simulated.
pub struct Program {
    language: Language,
    /// The kernel's name.
    pub name: String,
    /// The launch.
    pub range: Range,
    /// The kernel's second argument.
    pub n: u32,
    inputs: Vec<u32>,
    /// The words of local memory.
    local_words: u32,
    /// Callees first, and the kernel last.
    functions: Vec<Function>,
}

/// What a program is written in. GLSL has no `goto`, and no offset of its ids.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// A kernel.
    OpenClC,
    /// A compute shader, with `out` at binding 0 and `n` as its push constant.
    Glsl,
}

/// The size of a launch. Unused dimensions have one group of one work-item.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// 1 to 3.
    pub dimensions: usize,
    /// Work-items in a group.
    pub local: [u32; 3],
    /// Groups.
    pub groups: [u32; 3],
    /// The first global id.
    pub offset: [u32; 3],
}

impl Range {
    fn group_size(&self) -> u32 {
        self.local.iter().product()
    }

    /// The work-items of the launch.
    pub fn items(&self) -> u32 {
        self.group_size() * self.groups.iter().product::<u32>()
    }
}

/// An operation that no optimiser may add or remove, and that the program uses for nothing else.
/// In GLSL, each comes with an atomic that changes nothing: or, xor, and, and maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `atomic_inc`.
    Increment,
    /// `atomic_dec`.
    Decrement,
    /// `atomic_sub`.
    Subtract,
    /// A volatile store of two bytes.
    Store,
}

impl Marker {
    /// In the order of [`Outcome::markers`].
    pub const ALL: [Self; 4] = [Self::Increment, Self::Decrement, Self::Subtract, Self::Store];
}

struct Function {
    body: Block,
    variables: usize,
    is_never_inlined: bool,
    has_barriers: bool,
}

type Block = Vec<Statement>;

/// A private variable. The first is a function's argument and its result.
#[derive(Clone, Copy)]
struct Variable(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
struct Label(usize);

enum Statement {
    Assign(Variable, Expression),
    Mark(Marker),
    /// Sets one of the work-item's slots.
    Output(u32, Expression),
    AddToSum(Expression),
    /// Sets a word of local memory: the index, and the value.
    Share(Expression, Expression),
    Barrier,
    Call(Variable, usize, Expression),
    If(Expression, Block, Block),
    /// Cases fall through. The one without a number is the default.
    Switch(Expression, Vec<(Option<u32>, Block)>),
    Loop(Loop),
    /// A block with a label after it.
    Labelled(Block, Label),
    Goto(Label),
    Break,
    Continue,
    Return,
}

struct Loop {
    counter: Variable,
    start: Expression,
    goes_on: Expression,
    next: Expression,
    body: Block,
    form: Form,
}

enum Form {
    For,
    DoWhile,
    /// Made of gotos, and entered at this statement of its body if the condition holds.
    TwoEntries(Expression, usize),
}

#[derive(Clone)]
enum Expression {
    Constant(u32),
    Variable(Variable),
    N,
    /// The linear id in the group.
    LocalId,
    /// The linear id of the group.
    GroupId,
    GroupSize,
    GlobalId(usize),
    Input(Box<Expression>),
    Shared(Box<Expression>),
    Binary(Box<Expression>, Operator, Box<Expression>),
}

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Multiply,
    Xor,
    BitAnd,
    ShiftRight,
    Remainder,
    Less,
    Equal,
    And,
    Or,
}

impl Expression {
    fn with(self, operator: Operator, other: impl Into<Self>) -> Self {
        Self::Binary(self.into(), operator, other.into().into())
    }
}

impl From<u32> for Expression {
    fn from(value: u32) -> Self {
        Self::Constant(value)
    }
}

impl From<Variable> for Expression {
    fn from(variable: Variable) -> Self {
        Self::Variable(variable)
    }
}
