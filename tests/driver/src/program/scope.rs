//! Decodes a function, and keeps track of the names in its nested blocks.

use std::ffi::CString;

use rustc_hash::FxHashMap;

use super::link::Names;
use super::{
    Function, FunctionId, Instruction, Position, Register, Slot, Source, Variable, VariableId,
    order,
};
use crate::error::LoadError;
use crate::instructions::{self, Operation};
use crate::syntax::{self, Declaration, Space, Statement, Type};

type Result<T> = std::result::Result<T, LoadError>;

/// What a name stands for.
#[derive(Clone, Copy)]
pub(crate) enum Binding {
    Register(Register),
    /// A vector in registers: the first, and how many there are.
    Vector(Register, usize),
    Stack {
        offset: u64,
        bytes: usize,
    },
    Variable(VariableId),
    Function(FunctionId),
    Label(Position),
    /// The statement that is a `.branchtargets`.
    Table(usize),
}

/// One pair of braces.
#[derive(Default)]
struct Block<'a> {
    names: FxHashMap<&'a str, Binding>,
    /// Declarations like `%r<9>`. Each of their names gets its place when it is first used.
    numbered: Vec<&'a Declaration<'a>>,
    /// How much of the stack the enclosing blocks take.
    stack_start: u64,
}

pub(crate) struct Scope<'a> {
    module: &'a Names<'a>,
    variables: &'a mut Vec<Variable>,
    body: &'a [Statement<'a>],
    blocks: Vec<Block<'a>>,
    stack_end: u64,
    function: Function,
}

pub(super) fn decode<'a>(
    written: &'a syntax::Function<'a>,
    module: &'a Names<'a>,
    variables: &'a mut Vec<Variable>,
) -> Result<Function> {
    let function = Function {
        name: CString::new(written.name).unwrap_or_default(),
        is_kernel: written.is_kernel,
        limits: written.limits,
        ..Function::default()
    };
    let (body, blocks) = (written.body.as_deref().unwrap_or_default(), vec![Block::default()]);
    let mut scope = Scope { module, variables, body, blocks, stack_end: 0, function };
    scope.function.parameters = scope.signature(&written.parameters)?;
    scope.function.results = scope.signature(&written.results)?;
    scope.open(0)?;
    for (at, statement) in body.iter().enumerate() {
        match statement {
            Statement::Open => scope.open(at + 1)?,
            Statement::Close => {
                scope.stack_end = scope.blocks.pop().unwrap_or_default().stack_start
            }
            Statement::Declaration(declaration) => scope.declare(declaration)?,
            Statement::Label(_) | Statement::Table(..) => {}
            Statement::Instruction(instruction) => {
                let decoded = instructions::decode(instruction, &mut scope)?;
                scope.function.code.push(decoded);
            }
        }
    }
    let mut function = scope.function;
    let line = function.code.last().map_or(0, |last| last.line);
    function.code.push(Instruction { guard: None, operation: Operation::Return, rank: 0, line });
    order::rank(&mut function.code);
    Ok(function)
}

impl<'a> Scope<'a> {
    fn signature(&mut self, declarations: &'a [Declaration<'a>]) -> Result<Vec<Slot>> {
        let slot = |declaration: &'a Declaration<'a>| {
            self.declare(declaration)?;
            match self.find(declaration.name)? {
                Binding::Register(register) => Ok(Slot::Value(Source::Register(register))),
                Binding::Stack { offset, bytes } => Ok(Slot::Stack { offset, bytes }),
                _ => Err(LoadError::Undeclared(declaration.name.into())),
            }
        };
        declarations.iter().map(slot).collect()
    }

    /// Enters the block whose statements start at `first`. Its labels can be used before they come.
    fn open(&mut self, first: usize) -> Result<()> {
        self.blocks.push(Block { stack_start: self.stack_end, ..Block::default() });
        let (mut depth, mut position) = (0, self.function.code.len());
        for (at, statement) in self.body.iter().enumerate().skip(first) {
            match (statement, depth) {
                (Statement::Open, _) => depth += 1,
                (Statement::Close, 0) => break,
                (Statement::Close, _) => depth -= 1,
                (Statement::Instruction(_), _) => position += 1,
                (Statement::Label(name), 0) => self.bind(name, Binding::Label(position))?,
                (Statement::Table(name, _), 0) => self.bind(name, Binding::Table(at))?,
                _ => {}
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: &'a str, binding: Binding) -> Result<()> {
        match self.blocks.last_mut().and_then(|block| block.names.insert(name, binding)) {
            Some(_) => Err(LoadError::Duplicate(name.into())),
            None => Ok(()),
        }
    }

    fn declare(&mut self, declaration: &'a Declaration<'a>) -> Result<()> {
        if let (Some(_), Some(block)) = (declaration.numbered, self.blocks.last_mut()) {
            block.numbered.push(declaration);
            return Ok(());
        }
        let binding = self.allocate(declaration)?;
        self.bind(declaration.name, binding)
    }

    fn allocate(&mut self, declaration: &Declaration) -> Result<Binding> {
        Ok(match (declaration.space, declaration.width as usize) {
            (None, 1) => Binding::Register(self.register(declaration.ty)),
            (None, width) => {
                let first = self.register(declaration.ty);
                self.function.registers += width - 1;
                Binding::Vector(first, width)
            }
            (Some(Space::Local | Space::Parameter), _) => {
                let offset = self.stack_end.next_multiple_of(declaration.alignment);
                self.stack_end = offset + declaration.bytes();
                self.function.stack_bytes = self.function.stack_bytes.max(self.stack_end);
                Binding::Stack { offset, bytes: declaration.bytes() as usize }
            }
            _ => {
                self.variables.push(Variable::new(declaration, |name| self.module.find(name))?);
                Binding::Variable(VariableId(self.variables.len() - 1))
            }
        })
    }

    pub(crate) fn register(&mut self, ty: Type) -> Register {
        self.function.registers += 1;
        Register { number: self.function.registers - 1, mask: ty.mask() }
    }

    pub(crate) fn find(&mut self, name: &'a str) -> Result<Binding> {
        let declares = |declaration: &&&Declaration| {
            let number = name.strip_prefix(declaration.name).and_then(|rest| rest.parse().ok());
            number.is_some() && number < declaration.numbered
        };
        for at in (0..self.blocks.len()).rev() {
            if let Some(&binding) = self.blocks[at].names.get(name) {
                return Ok(binding);
            }
            if let Some(&declaration) = self.blocks[at].numbered.iter().find(declares) {
                let binding = self.allocate(declaration)?;
                self.blocks[at].names.insert(name, binding);
                // Its place on the stack must outlast the blocks within its own.
                self.blocks[at + 1..]
                    .iter_mut()
                    .for_each(|inner| inner.stack_start = self.stack_end);
                return Ok(binding);
            }
        }
        self.module.find(name)
    }

    /// The labels of a [`Binding::Table`].
    pub(crate) fn table(&self, statement: usize) -> &'a [&'a str] {
        match &self.body[statement] {
            Statement::Table(_, labels) => labels,
            _ => &[],
        }
    }
}
