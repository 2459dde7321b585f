//! The instructions of SPIR-V, one family to a file.

mod arithmetic;
mod atomics;
mod barriers;
mod calls;
mod composites;
mod constants;
mod control;
mod conversions;
mod enqueue;
mod groups;
mod lines;
mod logic;
mod memory;
mod pointers;
mod variables;
mod work_items;

use bbprof_spirv_rw::Inst;
use spirv::Op;

pub(crate) use arithmetic::dot;
pub(crate) use composites::pick;
pub(crate) use memory::Access;
pub(crate) use work_items::WARP;

use crate::body::Body;
use crate::error::{Result, mistyped, refusal};
use crate::value::Value;

impl Body<'_, '_> {
    /// Lowers an instruction that does not end its block.
    pub(crate) fn instruction(&mut self, op: Op, inst: Inst) -> Result<()> {
        match op {
            Op::Nop | Op::NoLine | Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL => {}
            Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => {}
            _ if self.source.index.is_debug(inst) => self.line(inst),
            _ if self.is_garbled(inst) => {}
            Op::Store => self.store_instruction(inst)?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_instruction(op, inst)?,
            Op::ControlBarrier => self.control_barrier(inst)?,
            Op::MemoryBarrier => self.memory_barrier(inst.id(0), inst.id(1))?,
            Op::GroupWaitEvents => self.barrier(inst.id(0))?,
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store(op, inst)?,
            _ => {
                let value = self.evaluate(op, inst)?;
                self.call.values.insert(inst.id(1), value);
            }
        }
        Ok(())
    }

    /// Lowers an instruction that has a result.
    fn evaluate(&mut self, op: Op, inst: Inst) -> Result<Value> {
        let value = match op {
            Op::Undef => self.zero(inst.id(0))?,
            Op::Phi => self.phi(inst)?,
            Op::FunctionCall => self.call_instruction(inst)?,
            Op::Variable => self.variable(inst)?,
            Op::Load => self.load_instruction(inst)?,
            Op::ExtInst => self.extended(inst)?,
            _ => {
                let families = [
                    Self::arithmetic,
                    Self::logic,
                    Self::composite,
                    Self::conversion,
                    Self::pointer_instruction,
                    Self::atomic,
                    Self::group,
                    Self::enqueue,
                ];
                let mut tried = families.iter().map(|family| family(self, op, inst));
                tried.find_map(Result::transpose).ok_or_else(|| refusal(op))??
            }
        };
        let fits = value.len() as u64 == self.source.ty(inst.id(0))?.count;
        fits.then_some(value).ok_or_else(mistyped)
    }
}
