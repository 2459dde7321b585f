//! Linked modules, with every instruction decoded.

mod link;
mod order;
mod scope;
mod variables;

use std::ffi::CString;

pub(crate) use scope::{Binding, Scope};
pub(crate) use variables::Variable;

use crate::instructions::Operation;
use crate::machine::Special;
use crate::syntax::Limits;

/// Where the first function is, for calls through pointers.
const FIRST_FUNCTION: u64 = 0x10_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FunctionId(pub(crate) usize);

impl FunctionId {
    pub(crate) fn address(self) -> u64 {
        FIRST_FUNCTION + self.0 as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct VariableId(pub(crate) usize);

/// The position of an instruction in its function.
pub(crate) type Position = usize;

pub(crate) struct Program {
    /// The newest architecture that any of its modules is for.
    pub(crate) target: u32,
    pub(crate) functions: Vec<Function>,
    pub(crate) variables: Vec<Variable>,
}

impl Program {
    pub(crate) fn function_at(&self, address: u64) -> Option<&Function> {
        self.functions.get(address.checked_sub(FIRST_FUNCTION)? as usize)
    }

    pub(crate) fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        (0..self.functions.len()).filter(|&at| self.functions[at].is_kernel).map(FunctionId)
    }

    pub(crate) fn kernel(&self, name: &str) -> Option<FunctionId> {
        self.kernels().find(|&id| self[id].name.as_bytes() == name.as_bytes())
    }
}

impl std::ops::Index<FunctionId> for Program {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0]
    }
}

#[derive(Default)]
pub(crate) struct Function {
    pub(crate) name: CString,
    pub(crate) is_kernel: bool,
    pub(crate) limits: Limits,
    pub(crate) parameters: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
    /// It ends in a return.
    pub(crate) code: Vec<Instruction>,
    pub(crate) registers: usize,
    /// Of its `.local` and `.param` variables, which are all on each thread's stack.
    pub(crate) stack_bytes: u64,
}

pub(crate) struct Instruction {
    pub(crate) guard: Option<Source>,
    pub(crate) operation: Operation,
    /// Of a warp's lanes in one call, those at the lowest rank run first.
    pub(crate) rank: usize,
    pub(crate) line: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Register {
    pub(crate) number: usize,
    /// The bits that it has.
    pub(crate) mask: u64,
}

/// An operand that is read.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Register(Register),
    /// The opposite of a predicate.
    Not(Register),
    Constant(u64),
    Special(Special),
    /// The address of a variable, plus an offset.
    Variable(VariableId, u64),
    /// The address that is this far into the call's part of the stack.
    Stack(u64),
}

/// Where a parameter or a result is, for one side of a call.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Value(Source),
    Stack { offset: u64, bytes: usize },
}
