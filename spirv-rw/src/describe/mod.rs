//! Describes a module as a listing, and remembers where each block of it came from.

mod blocks;
mod kernels;
mod lines;
mod operations;
mod text;

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{BlockId, FunctionId, Ir, KernelId, Listing, Table};
use spirv::FunctionControl;

pub(crate) use blocks::{Span, listed_instructions, targets};
pub(crate) use kernels::Origin;
pub(crate) use operations::class_of_core;

use crate::edit::Index;
use crate::env::opencl::Types;
use crate::{Error, Id};

/// A listing, with what the splice needs to find its parts again.
pub(crate) struct Description {
    pub(crate) listing: Listing,
    pub(crate) spans: Table<FunctionId, Table<BlockId, Span>>,
    pub(crate) origins: Table<KernelId, Origin>,
    pub(crate) types: Types,
}

/// What describing one instruction needs.
struct Describer<'a> {
    index: &'a Index<'a>,
    lines: lines::Lines<'a>,
    operations: operations::Operations<'a>,
    text: text::Text<'a>,
}

impl Description {
    pub(crate) fn new(index: &Index) -> Result<Self, Error> {
        let types = Types::new(index)?;
        let mut describer = Describer {
            index,
            lines: lines::Lines::new(index),
            operations: operations::Operations::new(index, &types),
            text: text::Text::new(index, &types),
        };
        let (kernels, origins) = kernels::find(index, &types);
        let mut listing = Listing {
            ir: Ir::Spirv,
            unoptimised: is_unoptimised(index),
            kernels,
            functions: Table::default(),
            operations: Table::default(),
            files: Table::default(),
            checksums: Default::default(),
            locations: Table::default(),
        };
        let mut spans = Table::<FunctionId, _>::default();
        let mut may_not_return = Table::filled(false, index.functions.len());
        for id in index.functions.ids() {
            let (function, blocks) = describer.function(id, &may_not_return)?;
            listing.functions.push(function);
            spans.push(blocks);
        }

        // An unknown instruction that holds a function's id may call it, so its signature must stay.
        for inst in index.references.iter().filter(|inst| inst.op().is_none()) {
            for id in inst.operands.iter().filter_map(|&word| index.function(Id(word))) {
                let reason = format!("an unknown instruction (opcode {}) may call it", inst.opcode);
                listing.functions[id].uncounted.get_or_insert(reason);
            }
        }
        for id in index.conditional_entries.iter().filter_map(|&id| index.function(id)) {
            let reason = || "a conditional entry point names it".into();
            listing.functions[id].uncounted.get_or_insert_with(reason);
        }
        // An uncounted function may end the work-item, so each call that leads to one ends a block.
        may_not_return = listing.functions.iter().map(|f| f.uncounted.is_some()).collect();
        if may_not_return.contains(&true) {
            CallGraph::new(&listing).spread_to_callers(&mut may_not_return);
            for id in index.functions.ids().filter(|&id| may_not_return[id]) {
                if listing.functions[id].uncounted.is_none() {
                    (listing.functions[id], spans[id]) = describer.function(id, &may_not_return)?;
                }
            }
        }

        for kernel in listing.kernels.iter() {
            let function = &mut listing.functions[kernel.function];
            if function.name.starts_with('%') {
                function.name = format!("{} (entry point)", kernel.name);
            }
        }
        listing.operations = describer.operations.into_table();
        describer.lines.finish(&mut listing);
        Ok(Self { listing, spans, origins, types })
    }
}

/// At -O0, clang forbids inlining of every function that does not ask for it.
fn is_unoptimised(index: &Index) -> bool {
    let controls = (index.functions.iter()).map(|function| {
        FunctionControl::from_bits_retain(index.module.inst(function.range.start).word(2))
    });
    let mut free = controls.filter(|control| !control.contains(FunctionControl::INLINE)).peekable();
    free.peek().is_some() && free.all(|control| control.contains(FunctionControl::DONT_INLINE))
}
