//! Calls and returns. A call is inlined while the budget lasts, so that the variables whose
//! addresses it takes can stay in registers.

use std::rc::Rc;

use bbprof_spirv_rw::{Id, Inst};
use spirv::{Decoration, FunctionParameterAttribute, Op};

use crate::body::{Body, Call};
use crate::error::{Result, malformed, mistyped};
use crate::library::ABILITIES;
use crate::source::{Function, Origin};
use crate::unit::Role;
use crate::value::{Kind, Part, U64, Value, value};

/// How many calls may be inlined within each other.
const DEEPEST: usize = 32;
/// A function of one block and this many instructions is inlined whatever the budget, unless it
/// calls another.
const TINY: usize = 24;

impl<'m> Body<'_, 'm> {
    pub(super) fn call_instruction(&mut self, inst: Inst) -> Result<Value> {
        let (source, id) = (self.source.clone(), inst.id(2));
        if source.origin == Origin::Library && ABILITIES.contains(&source.name(id).as_str()) {
            return Ok(value([Kind::Bool.constant(1)]));
        }
        let function = source.function(id)?;
        let arguments = inst.operands.iter().skip(3).map(|&id| self.value(Id(id)));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let is_tiny = matches!(&function.blocks[..], [only]
            if only.len() <= TINY && !only.iter().any(|inst| inst.is(Op::FunctionCall)));
        // A kernel's body is often a function of its own, which its entry only calls.
        let is_affordable =
            self.budget > 0 || self.callers.len() < 2 && self.call.function.length < TINY;
        if is_tiny || is_affordable && self.callers.len() < DEEPEST && !self.callers.contains(&id) {
            return self.inline(function, arguments, inst.at);
        }
        let name =
            self.unit.function(&source, id, Role::Function { is_enqueued: self.range.is_some() });
        let mut passed = Vec::from_iter(self.range.into_iter().flat_map(|range| range.words()));
        for argument in &arguments {
            passed.extend(self.materialise_all(argument)?);
        }
        let passed: Vec<_> = passed.into_iter().map(|scalar| vec![scalar]).collect();
        let kinds: Vec<_> = source.leaves(inst.id(0))?.iter().map(|leaf| leaf.kind).collect();
        Ok(value(self.code.call(&name, &passed, &kinds)))
    }

    /// Lowers the body of `function` here, for the call at the instruction `site`.
    pub(crate) fn inline(
        &mut self,
        function: Rc<Function<'m>>,
        arguments: Vec<Value>,
        site: usize,
    ) -> Result<Value> {
        if arguments.len() != function.parameters.len() {
            return Err(malformed("a call has the wrong number of arguments"));
        }
        let id = self.passes.call(self.call.id, site);
        let caller =
            std::mem::replace(&mut self.call, Call { id, ..Call::outermost(function.clone()) });
        let stack = self.variables.stack;
        self.callers.push(function.id);
        for (parameter, mut argument) in function.parameters.iter().zip(arguments) {
            if self.is_by_value(parameter.id(1)) {
                argument = self.own_copy(parameter.id(1), &argument)?;
            }
            self.call.values.insert(parameter.id(1), argument);
        }
        self.blocks()?;
        self.callers.pop();
        self.variables.stack = stack;
        let call = std::mem::replace(&mut self.call, caller);
        call.end.into_iter().for_each(|end| self.code.place(end));
        match &call.returned[..] {
            [] => self.zero(self.source.index.type_of(function.id)),
            [only] => Ok(only.clone()),
            _ => Ok(value(call.result_registers)),
        }
    }

    pub(super) fn leave(&mut self, result: Value) -> Result<()> {
        if self.call.function.returns > 1 {
            let scalars = self.materialise_all(&result)?;
            if self.call.returned.is_empty() {
                self.call.result_registers =
                    scalars.iter().map(|scalar| self.code.register(scalar.kind)).collect();
            }
            let pairs = self.call.result_registers.iter().zip(scalars);
            pairs.for_each(|(&register, scalar)| self.code.assign(register, scalar));
        }
        self.call.returned.push(result);
        let end = *self.call.end.get_or_insert_with(|| self.code.label());
        self.code.jump(end);
        Ok(())
    }

    /// Whether the function gets its own copy of what `parameter` points to.
    pub(crate) fn is_by_value(&self, parameter: Id) -> bool {
        let index = &self.source.index;
        let groups = index.notes(parameter).filter(|note| note.is(Op::GroupDecorate));
        let mut notes =
            index.notes(parameter).chain(groups.flat_map(|group| index.notes(group.id(0))));
        let wanted = [Decoration::FuncParamAttr as u32, FunctionParameterAttribute::ByVal as u32];
        notes.any(|note| note.is(Op::Decorate) && note.operands.get(1..) == Some(&wanted))
    }

    fn own_copy(&mut self, parameter: Id, argument: &[Part]) -> Result<Value> {
        let original = self.as_pointer(*argument.first().ok_or_else(mistyped)?)?;
        let pointee = self.source.pointee(parameter)?;
        let (size, alignment) = self.source.ty(pointee).map(|ty| (ty.size, ty.alignment))?;
        let copy = self.allocate(parameter, pointee, false)?;
        let promised = self.source.decoration(parameter, Decoration::Alignment).map(u64::from);
        self.copy(
            copy,
            original,
            U64.constant(size),
            promised.map_or(alignment, |own| own.min(alignment)),
            false,
        )?;
        Ok([Part::Pointer(copy)].into())
    }
}
