//! The names that a host can look up in a module.

use std::collections::BTreeSet;

use object::elf::{STT_FUNC, STT_OBJECT};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::Module;
use crate::edit::{Item, words};

/// The bit of `st_other` that marks a kernel.
const ENTRY: u8 = 0x10;

/// The kernels and variables that one form of a module defines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbols {
    /// The kernels.
    pub kernels: BTreeSet<String>,
    /// The variables in global and constant memory, without those that a compiler made up or that
    /// belong to one function.
    pub variables: BTreeSet<String>,
}

fn is_public(variable: &str) -> bool {
    !["$", ".", "__", "_ZZ"].iter().any(|start| variable.starts_with(start))
}

impl Symbols {
    /// Those of machine code.
    pub fn of_cubin(cubin: &[u8]) -> Self {
        let mut found = Self::default();
        let Ok(elf) = ElfFile64::<Endianness>::parse(cubin) else { return found };
        for symbol in elf.symbols() {
            let section = symbol.section_index().and_then(|at| elf.section_by_index(at).ok());
            let (Ok(name), Some(Ok(section))) = (symbol.name(), section.map(|one| one.name()))
            else {
                continue;
            };
            let is_data = section.starts_with(".nv.global") || section == ".nv.constant3";
            match symbol.elf_symbol().st_type() {
                STT_FUNC if symbol.elf_symbol().st_other & ENTRY != 0 => {
                    found.kernels.insert(name.into())
                }
                STT_OBJECT if is_data && is_public(name) => found.variables.insert(name.into()),
                _ => false,
            };
        }
        found
    }

    /// Those of PTX.
    pub fn of_ptx(module: &Module) -> Self {
        let mut variables = BTreeSet::new();
        for item in &module.items {
            let Item::Other(span) = item else { continue };
            let mut heads = words::operands(&module.code[*span])
                .map(|one| one.split(['=', '[']).next().unwrap_or_default())
                .peekable();
            let has = |head: &str, name| words::names(head).any(|word| word == name);
            if heads.peek().is_some_and(|head| {
                (has(head, "global") || has(head, "const")) && !has(head, "extern")
            }) {
                let names = heads.filter_map(|head| words::names(head).last());
                variables.extend(names.filter(|name| is_public(name)).map(String::from));
            }
        }
        Self { kernels: module.kernels().map(String::from).collect(), variables }
    }

    /// Adds what `all` has and `some` lacks.
    pub fn add_difference(&mut self, all: &Self, some: &Self) {
        self.kernels.extend(all.kernels.difference(&some.kernels).cloned());
        self.variables.extend(all.variables.difference(&some.variables).cloned());
    }
}
