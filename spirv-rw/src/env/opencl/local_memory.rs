//! How much local memory a kernel leaves free on any device.

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{FunctionId, Kernel, ParameterKind, Space, Table};
use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

use crate::env::Types;
use crate::{Id, Index};

/// Half of the local memory that OpenCL's full profile guarantees.
const BUDGET_BYTES: u64 = 16 << 10;

pub(crate) struct LocalMemory<'a> {
    index: &'a Index<'a>,
    types: &'a Types,
    /// The module-scope variables in local memory that each function names.
    variables: Table<FunctionId, Vec<Id>>,
}

impl<'a> LocalMemory<'a> {
    pub(crate) fn new(index: &'a Index, types: &'a Types) -> Self {
        let is_local = |&id: &Id| {
            let class = types.get(index.type_of(id)).pointer.map(|(class, _)| class);
            class == Some(StorageClass::Workgroup)
                && index
                    .definition(id)
                    .is_some_and(|inst| inst.at < index.functions[FunctionId(0)].body)
        };
        // A literal that happens to equal such an id only makes the estimate larger.
        let named = |id| index.body(id).flat_map(|inst| inst.operands).map(|&word| Id(word));
        let variables = index.functions.ids().map(|id| named(id).filter(is_local).collect());
        Self { index, types, variables: variables.collect() }
    }

    /// What `kernel` leaves of the budget, or 0 if that cannot be told.
    pub(crate) fn spare_bytes(&self, kernel: &Kernel, calls: &CallGraph) -> u64 {
        let Self { index, types, variables } = self;
        let is_local =
            |kind: &_| matches!(kind, ParameterKind::Pointer { space: Space::Local, .. });
        if kernel.parameters.iter().any(|parameter| is_local(&parameter.kind)) {
            return 0;
        }
        let reached = calls.reach([kernel.function]).into_iter();
        let used: FxHashSet<Id> = reached.flat_map(|id| &variables[id]).copied().collect();
        let bytes = |id: Id| {
            // A constant expression over a variable does not show which one it is.
            index.definition(id).filter(|inst| inst.is(Op::Variable))?;
            Some(types.get(types.get(index.type_of(id)).pointer?.1).layout?.0)
        };
        let left = used.into_iter().try_fold(BUDGET_BYTES, |left, id| left.checked_sub(bytes(id)?));
        left.unwrap_or(0)
    }
}
