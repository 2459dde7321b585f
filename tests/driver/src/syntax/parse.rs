//! Modules, functions' heads and declarations.

use super::tokens::{Result, Tokens};
use super::{Declaration, Function, Limits, Linkage, Module, Operand, Space, Type};

pub(crate) fn parse(text: &str) -> Result<Module<'_>> {
    let (mut tokens, mut module) = (Tokens::new(text), Module::default());
    tokens.expect(".version")?;
    tokens.literal()?;
    tokens.expect(".target")?;
    let number = |name: &str| name.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok();
    let target = tokens.separated(Tokens::name)?.into_iter().find_map(number);
    module.target = target.ok_or_else(|| tokens.unexpected("an architecture before this"))?;
    tokens.expect(".address_size")?;
    tokens.expect("64")?;
    while !tokens.next.is_empty() {
        if tokens.skip_annotation()? {
            continue;
        }
        let linkage = tokens.read(linkage).unwrap_or(Linkage::Internal);
        if matches!(tokens.next, ".entry" | ".func") {
            module.functions.push((linkage, tokens.function()?));
        } else {
            module.variables.extend(tokens.declarations()?.into_iter().map(|one| (linkage, one)));
        }
    }
    Ok(module)
}

fn linkage(word: &str) -> Option<Linkage> {
    match word {
        ".visible" => Some(Linkage::Visible),
        ".weak" | ".common" => Some(Linkage::Weak),
        ".extern" => Some(Linkage::Extern),
        _ => None,
    }
}

fn space(word: &str) -> Option<Space> {
    Space::named(word.strip_prefix('.')?)
}

/// Appends the scalars of an initialiser to `all`.
fn flatten<'a>(operand: Operand<'a>, all: &mut Vec<Operand<'a>>) {
    match operand {
        Operand::Vector(items) => items.into_iter().for_each(|item| flatten(item, all)),
        scalar => all.push(scalar),
    }
}

impl<'a> Tokens<'a> {
    /// Skips a directive that does not change what a program does, if one is next.
    pub(super) fn skip_annotation(&mut self) -> Result<bool> {
        match self.next {
            ".pragma" => self.skip_past(";")?,
            ".section" => self.skip_past("}")?,
            ".file" | ".loc" => {
                self.take();
                while self.is_at_number()
                    || self.next.starts_with('"')
                    || matches!(self.next, "," | "+" | "inlined_at")
                    || self.eat("function_name")
                {
                    self.take();
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let is_kernel = self.take() == ".entry";
        let (results, name, parameters) = (self.parameters()?, self.name()?, self.parameters()?);
        let limits = self.limits()?;
        let body = if self.eat(";") { None } else { Some(self.body()?) };
        Ok(Function { name, is_kernel, results, parameters, limits, body })
    }

    fn parameters(&mut self) -> Result<Vec<Declaration<'a>>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        self.list(")", |tokens| {
            let attributes = tokens.attributes()?;
            tokens.declarator(attributes)
        })
    }

    fn limits(&mut self) -> Result<Limits> {
        let mut limits = Limits::default();
        loop {
            if self.eat(".maxnreg") {
                limits.registers = Some(self.integer()? as u32);
            } else if self.eat(".maxntid") {
                limits.threads = Some(self.sizes()?.iter().product());
            } else if self.eat(".reqntid") {
                limits.block = Some(self.sizes()?);
            } else if self.eat(".minnctapersm") {
                self.integer()?;
            } else if !self.eat(".noreturn") && !self.skip_annotation()? {
                return Ok(limits);
            }
        }
    }

    fn sizes(&mut self) -> Result<[u32; 3]> {
        let given = self.separated(Self::integer)?;
        Ok([0, 1, 2].map(|axis| given.get(axis).map_or(1, |&size| size as u32)))
    }

    /// A statement that declares one or more names.
    pub(super) fn declarations(&mut self) -> Result<Vec<Declaration<'a>>> {
        let attributes = self.attributes()?;
        self.list(";", |tokens| tokens.declarator(attributes.clone()))
    }

    /// A declaration up to its name.
    fn attributes(&mut self) -> Result<Declaration<'a>> {
        let own_space = match self.eat(".reg") {
            true => None,
            false => Some(self.read(space).ok_or_else(|| self.unexpected("a state space"))?),
        };
        let alignment = if self.eat(".align") { self.integer()? } else { 1 };
        let width = self.read(|word| word.strip_prefix(".v")?.parse().ok()).unwrap_or(1);
        let ty = self.read(|word| Type::named(word.strip_prefix('.')?));
        let ty = ty.ok_or_else(|| self.unexpected("a type"))?;
        // These describe what the parameter points to.
        if self.eat(".ptr") {
            self.read(space);
            self.eat(".align").then(|| self.take());
        }
        Ok(Declaration {
            name: "",
            space: own_space,
            ty,
            width,
            alignment: alignment.max(ty.bytes() as u64 * width),
            length: 1,
            numbered: None,
            initialiser: Vec::new(),
        })
    }

    fn declarator(&mut self, mut declaration: Declaration<'a>) -> Result<Declaration<'a>> {
        declaration.name = self.name()?;
        if self.eat("<") {
            declaration.numbered = Some(self.integer()?);
            self.expect(">")?;
        }
        while self.eat("[") {
            declaration.length *= self.list("]", Self::integer)?.first().unwrap_or(&0);
        }
        if self.eat("=") {
            flatten(self.operand()?, &mut declaration.initialiser);
            if declaration.length == 0 {
                declaration.length = declaration.initialiser.len() as u64;
            }
        }
        Ok(declaration)
    }
}
