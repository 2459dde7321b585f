//! Checks the ids of a listing that comes from a file.

use super::{Function, Listing};
use crate::document::{Check, ensure};

impl Listing {
    pub(crate) fn check(&self) -> Check {
        for kernel in self.kernels.iter() {
            ensure(self.functions.has(kernel.function), "a kernel has no function")?;
        }
        for (id, location) in self.locations.entries() {
            ensure(self.files.has(location.file), "a location has no file")?;
            ensure(location.inlined_at < Some(id), "a location is inlined into a later one")?;
        }
        self.functions.iter().try_for_each(|function| self.check_function(function))
    }

    fn check_function(&self, function: &Function) -> Check {
        let Function { blocks, edges, guards, .. } = function;
        ensure(!blocks.is_empty(), "a function has no blocks")?;
        ensure(guards.iter().all(|&block| blocks.has(block)), "a guard has no block")?;
        for edge in edges.iter() {
            let ends = blocks.has(edge.from) && edge.to.block().is_none_or(|to| blocks.has(to));
            ensure(ends, "an edge has no block")?;
        }
        for instruction in blocks.iter().flat_map(|block| &block.instructions) {
            let known = self.operations.has(instruction.operation)
                && instruction.location.is_none_or(|location| self.locations.has(location))
                && instruction.guard.is_none_or(|guard| guards.has(guard))
                && instruction.callee.is_none_or(|callee| self.functions.has(callee));
            ensure(known, "an instruction refers to something that is not there")?;
        }
        Ok(())
    }
}
