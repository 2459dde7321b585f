//! Blocks, branches, switches and phis.
//!
//! A block is lowered once a branch to it has been. So its dominators always come first, and what
//! a constant condition rules out is left out.

use bbprof_spirv_rw::{Id, Inst};
use spirv::Op;

use crate::body::Body;
use crate::code::Label;
use crate::error::{Result, malformed, mistyped, unsupported};
use crate::value::{Scalar, Value, value};

impl Body<'_, '_> {
    /// Lowers the blocks of the current call.
    pub(super) fn blocks(&mut self) -> Result<()> {
        let function = self.call.function.clone();
        let mut next = Some(0);
        while let Some(at) = next {
            self.call.block = at;
            if let Some(&label) = self.call.labels.get(&at) {
                self.code.place(label);
            }
            let mut has_ended = false;
            for &inst in &function.blocks[at] {
                self.budget = self.budget.saturating_sub(1);
                let name = || {
                    inst.op().map_or(format!("opcode {}", inst.opcode), |op| format!("Op{op:?}"))
                };
                let lowered =
                    inst.op().ok_or_else(|| unsupported(name())).and_then(|op| self.step(op, inst));
                has_ended = lowered.map_err(|error| {
                    error.at(|| {
                        format!("{} in the function {:?}", name(), self.source.name(function.id))
                    })
                })?;
                if has_ended {
                    break;
                }
            }
            if !has_ended {
                return Err(malformed("a block has no end"));
            }
            next = self.call.pending.pop_first();
        }
        Ok(())
    }

    /// Lowers `inst`, and tells whether it ends its block.
    fn step(&mut self, op: Op, inst: Inst) -> Result<bool> {
        match op {
            Op::Branch => self.branch(inst.id(0))?,
            Op::BranchConditional => {
                let condition = self.scalar(inst.id(0))?;
                if let Some(known) = condition.known() {
                    self.branch(inst.id(if known != 0 { 1 } else { 2 }))?;
                } else {
                    let (yes, no) = (self.edge(inst.id(1))?, self.edge(inst.id(2))?);
                    let back = self.call.function.positions.get(&inst.id(2));
                    let repeats = back.is_some_and(|&at| at <= self.call.block);
                    let (condition, yes, no) =
                        match repeats.then(|| self.code.inequality(condition)).flatten() {
                            Some(differs) => (differs, no, yes),
                            None => (condition, yes, no),
                        };
                    // The jump that comes last goes away if its block is next.
                    let next = self.call.pending.first().and_then(|at| self.call.labels.get(at));
                    let is_yes_next = next == Some(&yes);
                    self.code.jump_if(condition, !is_yes_next, if is_yes_next { no } else { yes });
                    self.code.jump(if is_yes_next { yes } else { no });
                }
            }
            Op::Switch => self.switch(inst)?,
            Op::Return => self.leave(value([]))?,
            Op::ReturnValue => {
                let result = self.value(inst.id(0))?;
                self.leave(result)?;
            }
            Op::Unreachable => self.code.effect("trap"),
            _ => return self.instruction(op, inst).map(|()| false),
        }
        Ok(true)
    }

    fn branch(&mut self, target: Id) -> Result<()> {
        let label = self.edge(target)?;
        self.code.jump(label);
        Ok(())
    }

    fn switch(&mut self, inst: Inst) -> Result<()> {
        let selector = self.scalar(inst.id(0))?;
        let words = selector.kind.width() as usize / 32;
        let cases = inst.operands.get(2..).unwrap_or(&[]).chunks_exact(words + 1).map(|case| {
            let literal = case[..words].iter().rfold(0, |all, &word| all << 32 | u64::from(word));
            (literal & selector.kind.mask(), Id(case[words]))
        });
        let mut cases: Vec<_> = cases.collect();
        if let Some(known) = selector.known() {
            let case = cases.iter().find(|case| case.0 == known);
            return self.branch(case.map_or(inst.id(1), |case| case.1));
        }
        cases.sort_unstable();
        let mut labels = Vec::new();
        for (literal, target) in cases {
            labels.push((literal, self.edge(target)?));
        }
        let default = self.edge(inst.id(1))?;
        self.search(selector, &labels, default);
        Ok(())
    }

    /// Jumps to the case of `selector` among the sorted `cases`, halving them while they are many.
    fn search(&mut self, selector: Scalar, cases: &[(u64, Label)], default: Label) {
        const FEW: usize = 4;
        if cases.len() > FEW {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let is_lower =
                self.code.compare(Op::ULessThan, selector, selector.kind.constant(upper[0].0));
            let otherwise = self.code.when(is_lower);
            self.search(selector, lower, default);
            self.code.place(otherwise);
            return self.search(selector, upper, default);
        }
        for &(literal, label) in cases {
            let matches = self.code.equals(selector, literal);
            self.code.jump_if(matches, true, label);
        }
        self.code.jump(default);
    }

    /// Readies a jump to `target`, by setting what its phis will read.
    fn edge(&mut self, target: Id) -> Result<Label> {
        let function = self.call.function.clone();
        let at = function.positions.get(&target).copied().filter(|&at| at > 0);
        let at = at.ok_or_else(|| malformed("a branch has no target"))?;
        let (here, source) = (function.labels[self.call.block], self.source.clone());
        let leading = function.blocks[at].iter().filter(|&&inst| !source.index.is_debug(inst));
        for &phi in leading.take_while(|inst| inst.is(Op::Phi)) {
            let mut pairs = phi.operands.get(2..).unwrap_or(&[]).chunks_exact(2);
            let pair = pairs.find(|pair| Id(pair[1]) == here);
            let incoming =
                pair.ok_or_else(|| malformed("a phi lacks one of its block's parents"))?;
            let incoming = self.scalars(Id(incoming[0]))?;
            let code = &mut self.code;
            let fresh = || incoming.iter().map(|scalar| code.register(scalar.kind)).collect();
            let phi_registers = self.call.phi_registers.entry(phi.id(1)).or_insert_with(fresh);
            phi_registers
                .iter()
                .zip(&incoming)
                .for_each(|(&register, &scalar)| code.assign(register, scalar));
        }
        Ok(*self.call.labels.entry(at).or_insert_with(|| {
            self.call.pending.insert(at);
            self.code.label()
        }))
    }

    /// A phi copies what its parents set. So phis can swap, and no edge needs a block of its own.
    pub(super) fn phi(&mut self, inst: Inst) -> Result<Value> {
        let phi_registers = self.call.phi_registers.get(&inst.id(1)).ok_or_else(mistyped)?;
        Ok(value(phi_registers.iter().map(|&register| self.code.copy(register))))
    }
}
