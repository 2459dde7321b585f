//! Finds the functions that are entered in ways other than a direct call.

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{FunctionId, Outside, Request, Table, Traits};
use rustc_hash::FxHashSet;
use spirv::Op;

use crate::Options;
use crate::describe::Description;
use crate::edit::Index;
use crate::probe::arrival::is_opaque;

/// More private counters than this spill, and make each flush long.
const PRIVATE_COUNTERS: usize = 48;
const SHARDS: u32 = 16;
/// Each subgroup of a GPU adds its own sums, and thousands run at once.
const SUBGROUP_SHARDS: u32 = 128;

/// How one function can be entered.
#[derive(Clone, Copy, Default)]
pub(super) struct Ways {
    /// Other modules can call it.
    pub(super) is_exported: bool,
    /// It bears the name of an entry point. llvm-spirv's reader would take it for that kernel.
    pub(super) is_namesake: bool,
    /// Calls that the call graph does not show are counted.
    pub(super) is_open: bool,
    /// A kernel's entry, or a function of this module, calls it directly.
    is_called: bool,
}

pub(crate) struct Boundary {
    pub(super) functions: Table<FunctionId, Ways>,
    pub(super) outside: Outside,
}

impl Boundary {
    pub(crate) fn new(index: &Index, description: &Description, options: Options) -> Self {
        let listing = &description.listing;
        let is_library = options.library || listing.kernels.is_empty();
        let kernel_names: FxHashSet<String> =
            index.entry_points.iter().map(|entry| entry.string(2).0).collect();
        let mut functions: Table<FunctionId, Ways> = (index.functions.iter())
            .map(|function| {
                let (export, name) = (index.export(function.id), index.name(function.id));
                let is_namesake =
                    export.iter().chain(&name).any(|name| kernel_names.contains(name));
                let is_exported = export.is_some() && !is_namesake;
                Ways {
                    is_exported,
                    is_namesake,
                    is_open: is_exported && is_library,
                    is_called: false,
                }
            })
            .collect();
        listing.kernels.iter().for_each(|kernel| functions[kernel.function].is_called = true);
        for function in listing.functions.iter() {
            for (_, _, callee) in function.calls() {
                functions[callee].is_called = true;
            }
        }

        let pointers = index.references.iter().filter(|i| i.is(Op::ConstantFunctionPointerINTEL));
        let pointed_to: Vec<FunctionId> =
            pointers.filter_map(|i| index.function(i.id(2))).collect();
        pointed_to.iter().for_each(|&id| functions[id].is_open = true);
        let mut outside = Outside { kernels: Vec::new(), other_modules: is_library };
        if functions.iter().any(|ways| ways.is_open) && !listing.kernels.is_empty() {
            let mut calls_out: Table<FunctionId, bool> = (listing.functions.entries())
                .map(|(id, function)| {
                    function.uncounted.is_some()
                        || index.body(id).any(|inst| is_opaque(index, inst))
                })
                .collect();
            CallGraph::new(listing).spread_to_callers(&mut calls_out);
            let kernels =
                listing.kernels.entries().filter(|(_, kernel)| calls_out[kernel.function]);
            outside.kernels = kernels.map(|(id, _)| id).collect();
        }
        Self { functions, outside }
    }

    pub(crate) fn request(&self, options: Options) -> Request {
        let traits = |ways: &Ways| Traits {
            open: ways.is_open,
            can_be_guest: ways.is_called,
            cheap_blocks: Vec::new(),
        };
        Request {
            placement: options.placement,
            private_counters: PRIVATE_COUNTERS,
            shards: if options.is_for_gpu() { SUBGROUP_SHARDS } else { SHARDS },
            functions: self.functions.iter().map(traits).collect(),
            outside: self.outside.clone(),
            ..Request::default()
        }
    }
}
