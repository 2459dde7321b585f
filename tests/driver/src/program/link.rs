//! Resolves names within modules and between them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Binding, FunctionId, Program, Variable, VariableId, scope};
use crate::error::LoadError;
use crate::instructions::system;
use crate::syntax::{self, Declaration, Linkage, Module, Space};

/// What the names at the top level of one module stand for. One that is declared and defined
/// nowhere has no binding, which matters only if it is used.
#[derive(Default)]
pub(super) struct Names<'a>(FxHashMap<&'a str, Option<Binding>>);

impl Names<'_> {
    pub(super) fn find(&self, name: &str) -> Result<Binding, LoadError> {
        let declared = self.0.get(name).ok_or_else(|| LoadError::Undeclared(name.into()))?;
        declared.ok_or_else(|| LoadError::Unresolved(name.into()))
    }
}

/// The definitions of all modules, each with the number of its module.
#[derive(Default)]
struct Definitions<'a> {
    functions: Vec<(usize, &'a syntax::Function<'a>)>,
    variables: Vec<(usize, &'a Declaration<'a>)>,
    /// By name, and by module unless other modules can see it.
    names: FxHashMap<(Option<usize>, &'a str), (Linkage, Binding)>,
}

impl<'a> Definitions<'a> {
    fn add(&mut self, number: usize, module: &'a Module<'a>) -> Result<(), LoadError> {
        for (linkage, function) in module.functions.iter().filter(|(_, f)| f.body.is_some()) {
            let binding = Binding::Function(FunctionId(self.functions.len()));
            self.functions.push((number, function));
            self.define(number, function.name, *linkage, binding)?;
        }
        for (linkage, variable) in &module.variables {
            let is_dynamic = variable.space == Some(Space::Shared) && variable.length == 0;
            if is_dynamic || *linkage != Linkage::Extern {
                let binding = Binding::Variable(VariableId(self.variables.len()));
                self.variables.push((number, variable));
                let linkage = if is_dynamic { Linkage::Internal } else { *linkage };
                self.define(number, variable.name, linkage, binding)?;
            }
        }
        Ok(())
    }

    fn define(
        &mut self,
        module: usize,
        name: &'a str,
        linkage: Linkage,
        binding: Binding,
    ) -> Result<(), LoadError> {
        match self.names.entry(((linkage == Linkage::Internal).then_some(module), name)) {
            Entry::Vacant(free) => _ = free.insert((linkage, binding)),
            Entry::Occupied(_) if linkage == Linkage::Weak => {}
            Entry::Occupied(mut old) if old.get().0 == Linkage::Weak => {
                old.insert((linkage, binding));
            }
            Entry::Occupied(_) => return Err(LoadError::Duplicate(name.into())),
        }
        Ok(())
    }

    fn names(&self, number: usize, module: &Module<'a>) -> Names<'a> {
        let functions = module.functions.iter().map(|(_, function)| function.name);
        let declared = functions.chain(module.variables.iter().map(|(_, variable)| variable.name));
        let find = |name| {
            let defined =
                [Some(number), None].into_iter().find_map(|at| self.names.get(&(at, name)));
            defined.map(|&(_, binding)| binding).or_else(|| {
                let at = system::FUNCTIONS.iter().position(|function| function.name == name)?;
                Some(Binding::Function(FunctionId(self.functions.len() + at)))
            })
        };
        Names(declared.map(|name| (name, find(name))).collect())
    }
}

impl Program {
    pub(crate) fn link<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self, LoadError> {
        let modules = texts.map(syntax::parse).collect::<Result<Vec<_>, _>>()?;
        let mut definitions = Definitions::default();
        for (number, module) in modules.iter().enumerate() {
            definitions.add(number, module)?;
        }
        let names = modules.iter().enumerate().map(|(at, module)| definitions.names(at, module));
        let names = Vec::from_iter(names);

        let (mut variables, mut functions) = (Vec::new(), Vec::new());
        for &(module, declaration) in &definitions.variables {
            variables.push(Variable::new(declaration, |name| names[module].find(name))?);
        }
        for &(module, function) in &definitions.functions {
            functions.push(scope::decode(function, &names[module], &mut variables)?);
        }
        functions.extend(system::FUNCTIONS.iter().map(system::Provided::function));
        let target = modules.iter().map(|module| module.target).max().unwrap_or(0);
        Ok(Self { target, functions, variables })
    }
}
