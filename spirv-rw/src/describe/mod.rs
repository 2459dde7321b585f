//! Describes a module as a listing, and remembers where each block of it came from.

mod blocks;
mod kernels;
mod lines;
mod operations;
mod shader_work;
mod sources;
mod text;

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{BlockId, FunctionId, Ir, KernelId, Listing, Table, Target};
use spirv::FunctionControl;

pub(crate) use blocks::{Span, listed_instructions, targets};
pub(crate) use kernels::Origin;
pub(crate) use operations::class_of_core;
pub(crate) use sources::embedded_sources;

use crate::edit::Index;
use crate::env::{Environment, Types, vulkan};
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
    pub(crate) fn new(index: &Index, subgroup_size: Option<u32>) -> Result<Self, Error> {
        let types = Types::new(index)?;
        let is_of_shaders = types.environment == Environment::Vulkan;
        let (mut kernels, origins) = kernels::find(index, &types);
        if is_of_shaders {
            for (kernel, entry) in kernels.iter_mut().zip(vulkan::entries(index, &types.constants))
            {
                (kernel.name, kernel.required_group) = (entry.name, entry.group);
            }
        }
        let group = kernels
            .first()
            .and_then(|own| own.required_group?.into_iter().try_fold(1, u32::checked_mul));
        let sharers = operations::Sharers { subgroup: subgroup_size.unwrap_or(32), group };
        let mut describer = Describer {
            index,
            lines: lines::Lines::new(index),
            operations: operations::Operations::new(index, &types, sharers),
            text: text::Text::new(index, &types),
        };
        let mut listing = Listing {
            ir: Ir::Spirv,
            unoptimised: !is_of_shaders && is_unoptimised(index),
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
        // A shader's functions have one signature for all callers, so all are counted or none.
        let reason = listing.functions.iter().find_map(|function| function.uncounted.clone());
        if let Some(reason) = reason.filter(|_| is_of_shaders) {
            listing.functions.iter_mut().for_each(|own| own.uncounted = Some(reason.clone()));
        }
        // An uncounted function may end the work-item too. Each call that leads to such a one ends a block.
        let exits =
            |own: &bbprof_counters::Function| own.edges.iter().any(|edge| edge.to == Target::Exit);
        may_not_return =
            listing.functions.iter().map(|f| f.uncounted.is_some() || exits(f)).collect();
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
