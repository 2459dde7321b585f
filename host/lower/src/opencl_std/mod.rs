//! The functions of `OpenCL.std`.

mod gamma;
mod geometry;
mod integers;
mod libclc;
mod math;
mod printf;
mod vectors;

use bbprof_spirv_rw::Inst;
use spirv::OpenclStd100Op as Std;

use crate::body::Body;
use crate::code::Code;
use crate::error::{Result, unsupported};
use crate::value::{Scalar, Value, value};

/// The operand where the arguments start.
const FIRST: usize = 4;

impl Body<'_, '_> {
    pub(crate) fn extended(&mut self, inst: Inst) -> Result<Value> {
        let set = self.source.set(inst);
        let unknown = || unsupported(format!("instruction {} of the set {set:?}", inst.word(3)));
        let function =
            Std::from_u32(inst.word(3)).filter(|_| set == "OpenCL.std").ok_or_else(unknown)?;
        match function {
            Std::printf => return self.printf(inst),
            Std::prefetch => return Ok(value([])),
            _ => {}
        }
        let families = [Self::math, Self::integers, Self::geometry, Self::vectors, Self::libclc];
        let mut tried = families.iter().map(|family| family(self, function, inst));
        tried.find_map(Result::transpose).ok_or_else(unknown)?
    }

    /// Applies `operation` to each lane of the arguments.
    fn each<const N: usize>(
        &mut self,
        inst: Inst,
        operation: impl FnMut(&mut Code, [Scalar; N]) -> Scalar,
    ) -> Result<Value> {
        self.map_from(inst, FIRST, operation)
    }

    /// The same, with halves computed as floats.
    fn each_real<const N: usize>(
        &mut self,
        inst: Inst,
        mut operation: impl FnMut(&mut Code, [Scalar; N]) -> Scalar,
    ) -> Result<Value> {
        self.each(inst, |code, arguments: [Scalar; N]| {
            let promoted = arguments.map(|argument| code.promote(argument));
            let result = operation(code, promoted);
            code.demote(result, arguments[0].kind)
        })
    }
}
