//! Functions' bodies: labels, instructions and operands.

use super::tokens::{Result, Tokens};
use super::{Instruction, Operand, Statement};

impl<'a> Tokens<'a> {
    pub(super) fn body(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let (mut statements, mut depth) = (Vec::new(), 0);
        loop {
            if self.eat("{") {
                statements.push(Statement::Open);
                depth += 1;
            } else if self.eat("}") {
                if depth == 0 {
                    return Ok(statements);
                }
                statements.push(Statement::Close);
                depth -= 1;
            } else if !self.next.starts_with('.') {
                statements.extend(self.label_or_instruction()?);
            } else if !self.skip_annotation()? {
                statements.extend(self.declarations()?.into_iter().map(Statement::Declaration));
            }
        }
    }

    fn label_or_instruction(&mut self) -> Result<Option<Statement<'a>>> {
        let line = self.line;
        let guard = if self.eat("@") { Some(self.operand()?) } else { None };
        let word = self.name()?;
        if guard.is_some() || !self.eat(":") {
            let operands = self.list(";", Self::operand)?;
            let instruction = Instruction { line, guard, opcode: word, operands };
            return Ok(Some(Statement::Instruction(instruction)));
        }
        if self.eat(".branchtargets") {
            return Ok(Some(Statement::Table(word, self.list(";", Self::name)?)));
        }
        // A call is checked against the function that it reaches.
        if matches!(self.next, ".callprototype" | ".calltargets") {
            return self.skip_past(";").map(|()| None);
        }
        Ok(Some(Statement::Label(word)))
    }

    pub(super) fn operand(&mut self) -> Result<Operand<'a>> {
        Ok(if self.eat("[") {
            Operand::Address(self.list("]", Self::operand)?)
        } else if self.eat("{") {
            Operand::Vector(self.list("}", Self::operand)?)
        } else if self.eat("(") {
            Operand::List(self.list(")", Self::operand)?)
        } else if self.eat("!") {
            Operand::Not(self.name()?)
        } else if self.next == "-" || self.is_at_number() {
            Operand::Literal(self.literal()?)
        } else {
            self.named_operand()?
        })
    }

    fn named_operand(&mut self) -> Result<Operand<'a>> {
        let mut name = self.name()?;
        // Only global and constant variables can be named here, and their addresses are generic.
        if name == "generic" && self.eat("(") {
            name = self.name()?;
            self.expect(")")?;
        }
        if self.eat("|") {
            return Ok(Operand::Pair(name, self.name()?));
        }
        let has_offset = self.eat("+") || self.next == "-";
        Ok(Operand::Name(name, if has_offset { self.integer()? } else { 0 }))
    }
}
