//! Variables in global, constant and shared memory.

use super::{Binding, Program, VariableId};
use crate::error::LoadError;
use crate::memory::{GAP, Memory, UNDEFINED, put_number};
use crate::syntax::{Declaration, Operand, Space};

pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) is_shared: bool,
    /// What it starts with. Dynamic shared memory is empty.
    pub(crate) bytes: Vec<u8>,
    /// Where it starts with the address of a variable, plus an offset.
    pointers: Vec<(usize, VariableId, u64)>,
}

impl Variable {
    pub(super) fn new(
        declaration: &Declaration,
        mut find: impl FnMut(&str) -> Result<Binding, LoadError>,
    ) -> Result<Self, LoadError> {
        let Declaration { name, ty, .. } = *declaration;
        let is_shared = declaration.space == Some(Space::Shared);
        let mut bytes = vec![if is_shared { UNDEFINED } else { 0 }; declaration.bytes() as usize];
        let (mut pointers, unsuited) = (Vec::new(), || LoadError::Initialiser(name.into()));
        for (at, item) in (0..).step_by(ty.bytes()).zip(&declaration.initialiser) {
            let element = bytes.get_mut(at..at + ty.bytes()).ok_or_else(unsuited)?;
            match *item {
                Operand::Literal(literal) => put_number(element, literal.bits(ty)),
                Operand::Name(other, offset) if ty.bits == 64 => match find(other)? {
                    Binding::Variable(id) => pointers.push((at, id, offset)),
                    Binding::Function(id) => put_number(element, id.address()),
                    _ => return Err(unsuited()),
                },
                _ => return Err(unsuited()),
            }
        }
        Ok(Self { name: name.into(), is_shared, bytes, pointers })
    }
}

impl Program {
    /// Where dynamic shared memory starts, which is after every other variable.
    pub(crate) const DYNAMIC_SHARED: u64 = 0x80_0000;

    /// Gives the variables their place in `global`, and returns the address of each in its space.
    pub(crate) fn instantiate(&self, global: &mut Memory) -> Vec<u64> {
        let mut shared_end = 0u64;
        let addresses = Vec::from_iter(self.variables.iter().map(|variable| {
            if !variable.is_shared {
                // libclc reads the end of a table of 158 bytes in a load of 16, as a GPU allows.
                let mut bytes = variable.bytes.clone();
                bytes.resize(bytes.len().next_multiple_of(16), UNDEFINED);
                return global.allocate(bytes);
            }
            if variable.bytes.is_empty() {
                return Self::DYNAMIC_SHARED;
            }
            let start = shared_end.next_multiple_of(GAP) + GAP;
            shared_end = start + variable.bytes.len() as u64;
            start
        }));
        for (variable, &start) in self.variables.iter().zip(&addresses) {
            for &(at, other, offset) in &variable.pointers {
                let word = global.bytes(start + at as u64, 8).unwrap_or_default();
                put_number(word, addresses[other.0].wrapping_add(offset));
            }
        }
        addresses
    }

    /// The shared variables of all its kernels.
    pub(crate) fn static_shared_bytes(&self) -> usize {
        self.variables.iter().filter(|one| one.is_shared).map(|one| one.bytes.len()).sum()
    }
}
