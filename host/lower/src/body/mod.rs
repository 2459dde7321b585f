//! The state of one PTX function while it is written, and how instructions get their operands.

mod call;
mod range;
mod variables;

use std::rc::Rc;

use bbprof_spirv_rw::{Id, Inst};
use rustc_hash::FxHashMap;

pub(crate) use call::Call;
pub(crate) use range::Range;
pub(crate) use variables::{Cell, Passes, Variable, Variables};

use crate::code::Code;
use crate::error::{Result, mistyped};
use crate::source::Source;
use crate::unit::{Role, Unit, Wanted};
use crate::value::{Part, Scalar, Value, value};

/// After this many instructions a kernel calls its larger functions, and no longer inlines them.
const KERNEL_BUDGET: usize = 60_000;
/// The same for a function that is called.
const FUNCTION_BUDGET: usize = 4000;

pub(crate) struct Body<'u, 'm> {
    pub(crate) unit: &'u mut Unit<'m>,
    pub(crate) passes: &'u mut Passes,
    pub(crate) source: Rc<Source<'m>>,
    pub(crate) code: Code,
    /// The innermost of the calls that are being inlined.
    pub(crate) call: Call<'m>,
    /// The functions of all those calls.
    pub(crate) callers: Vec<Id>,
    pub(crate) variables: Variables,
    /// The shape of the launch, if the device enqueued it.
    pub(crate) range: Option<Range>,
    /// How many more instructions may be inlined.
    pub(crate) budget: usize,
    /// How many constants are being evaluated, each for the one before.
    pub(crate) nesting: usize,
    /// The number of each file that lines were in so far.
    pub(crate) files: FxHashMap<Id, Option<usize>>,
}

impl<'u, 'm> Body<'u, 'm> {
    pub(crate) fn new(
        unit: &'u mut Unit<'m>,
        passes: &'u mut Passes,
        wanted: &Wanted<'m>,
    ) -> Result<Self> {
        let is_called = matches!(wanted.role, Role::Function { .. });
        Ok(Self {
            unit,
            passes,
            source: wanted.source.clone(),
            code: Code::default(),
            call: Call::outermost(wanted.source.function(wanted.id)?),
            callers: Vec::new(),
            variables: Variables::default(),
            range: None,
            budget: if is_called { FUNCTION_BUDGET } else { KERNEL_BUDGET },
            nesting: 0,
            files: FxHashMap::default(),
        })
    }

    /// What goes between the function's braces.
    pub(crate) fn finish(self) -> String {
        self.variables.declaration() + &self.code.finish()
    }

    pub(crate) fn value(&mut self, id: Id) -> Result<Value> {
        match self.call.values.get(&id) {
            Some(value) => Ok(value.clone()),
            None => self.constant(id),
        }
    }

    pub(crate) fn materialise_all(&mut self, parts: &[Part]) -> Result<Vec<Scalar>> {
        parts.iter().map(|&part| self.materialise(part)).collect()
    }

    pub(crate) fn scalars(&mut self, id: Id) -> Result<Vec<Scalar>> {
        let value = self.value(id)?;
        self.materialise_all(&value)
    }

    pub(crate) fn scalar(&mut self, id: Id) -> Result<Scalar> {
        match self.scalars(id)?[..] {
            [only] => Ok(only),
            _ => Err(mistyped()),
        }
    }

    /// Each lane of the `N` operands of `inst` from `first` on. A scalar goes with every lane.
    pub(crate) fn lanes<const N: usize>(
        &mut self,
        inst: Inst,
        first: usize,
    ) -> Result<Vec<[Scalar; N]>> {
        let operands = (first..first + N).map(|n| self.scalars(inst.id(n)));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let count = operands.iter().map(Vec::len).max().unwrap_or(0);
        if count == 0 || operands.iter().any(|lanes| ![1, count].contains(&lanes.len())) {
            return Err(mistyped());
        }
        let lane = |at: usize| std::array::from_fn(|n| operands[n][at % operands[n].len()]);
        Ok((0..count).map(lane).collect())
    }

    /// Applies `operation` to each lane of the operands of `inst` from `first` on.
    pub(crate) fn map_from<const N: usize>(
        &mut self,
        inst: Inst,
        first: usize,
        mut operation: impl FnMut(&mut Code, [Scalar; N]) -> Scalar,
    ) -> Result<Value> {
        let lanes = self.lanes(inst, first)?;
        Ok(value(lanes.into_iter().map(|lane| operation(&mut self.code, lane))))
    }

    /// The same, for operands that follow the result.
    pub(crate) fn map<const N: usize>(
        &mut self,
        inst: Inst,
        operation: impl FnMut(&mut Code, [Scalar; N]) -> Scalar,
    ) -> Result<Value> {
        self.map_from(inst, 2, operation)
    }
}
