//! Splices counters into a module.
//!
//! Added code never branches in the middle of a block, where it would keep ptxas from fusing the
//! arithmetic as it does in the original, and it never touches the carry flag.

mod body;
mod buffer;
mod exits;
mod flush;
mod invariance;
mod linking;
mod storage;
mod trips;

use std::cell::LazyCell;
use std::hash::BuildHasher;

use bbprof_counters::graph::{CallGraph, Flow};
use bbprof_counters::trace::TracePlan;
use bbprof_counters::{
    BlockId, Delivery, Function, FunctionId, Layout, Listing, Outside, OwnerId, Placement, Plan,
    Pointer, Request, Table, Target, TraceOptions, Traits,
};

use super::memory::{Anchor, Tracer};
use super::{PREFIX, declared_names};
use crate::describe::registers::Writers;
use crate::describe::{Description, Shape};
use crate::edit::{Edits, Item, Module, Span, Version, words};
use crate::{Buffer, Error, Options};
use flush::Summing;
use invariance::Invariance;
use trips::Trips;

const PRIVATE_COUNTERS: usize = storage::SlotSet::BITS as usize;
/// About one for each multiprocessor.
const SHARDS: u32 = 128;
/// The first version with `activemask`.
const ACTIVE_MASK: Version = Version { major: 6, minor: 2 };

/// Plans counters, and the other probe if `memory` asks for it, and splices them in. Returns the text,
/// where each counter is, how the buffer gets to the code, and what else that records.
pub(crate) fn splice(
    module: &Module,
    description: &Description,
    options: &Options,
    memory: Option<TraceOptions>,
) -> Result<(String, Layout, Delivery, Option<TracePlan>), Error> {
    let (listing, savings) = (&description.listing, find_savings(module, description, options));
    let mut plan = Plan::new(listing, &request(description, &savings, options))?;
    let is_counted =
        |id: FunctionId| plan.functions[id].is_reached && listing.functions[id].uncounted.is_none();
    let tracer =
        memory.map(|memory| Tracer::new(module, description, memory, is_counted)).transpose()?;
    for event in tracer.iter().flat_map(|tracer| tracer.plan.events.iter()) {
        plan.functions[event.function].uses_buffer = true;
    }
    let splicer = Splicer::new(module, description, &plan, options, tracer.as_ref());
    let (text, delivery) = (splicer.splice(&savings), splicer.delivery());
    Ok((text, plan.layout, delivery, tracer.map(|tracer| tracer.plan)))
}

/// The counts of one function that need no add of their own.
#[derive(Default)]
struct Savings<'a> {
    trips: Trips<'a>,
    invariance: Option<Invariance>,
}

impl Savings<'_> {
    fn cheap_blocks(&self) -> impl Iterator<Item = BlockId> {
        let invariant = self.invariance.iter().flat_map(|own| own.blocks.entries());
        self.trips.blocks().chain(invariant.filter_map(|(block, holds)| holds.then_some(block)))
    }
}

/// Whether a grid may run fewer blocks than it has.
fn cancels_blocks(listing: &Listing) -> bool {
    listing.operations.iter().any(|one| one.opcode.contains(".try_cancel"))
}

fn find_savings<'a>(
    module: &'a Module,
    description: &'a Description<'a>,
    options: &Options,
) -> Table<FunctionId, Savings<'a>> {
    let (code, listing) = (module.code.as_str(), &description.listing);
    // Beside the calls and spills of a debug build, counters cost next to nothing.
    let is_worthwhile = !listing.unoptimised && !cancels_blocks(listing);
    let of = |(function, shape): (&Function, &'a Shape<'a>)| {
        if options.placement != Placement::Tuned || function.uncounted.is_some() {
            return Savings::default();
        }
        let is_whole = shape.routine.is_kernel
            && is_worthwhile
            && function.edges.iter().all(|edge| edge.to != Target::Escape);
        let writers = LazyCell::new(|| Writers::new(code, shape.routine));
        Savings {
            trips: Trips::new(code, function, shape, || &writers),
            invariance: is_whole
                .then(|| Invariance::new(code, listing, &Flow::new(function), shape, &writers)),
        }
    };
    listing.functions.iter().zip(description.shapes.iter()).map(of).collect()
}

fn request(
    description: &Description,
    savings: &Table<FunctionId, Savings>,
    options: &Options,
) -> Request {
    let Description { listing, calls, .. } = description;
    let graph = CallGraph::new(listing);
    let mut calls_unseen = calls.calls_unseen.clone();
    graph.spread_to_callers(&mut calls_unseen);
    // Nested frames lie on the stack. Where its depth is not known, the driver gives it a fixed
    // size, which the original may just fit in.
    let mut is_deep: Table<FunctionId, bool> =
        listing.functions.ids().map(|id| graph.is_recursive(id) || calls_unseen[id]).collect();
    graph.spread_to_callers(&mut is_deep);
    for id in
        graph.reach(is_deep.ids().filter(|&id| is_deep[id] || calls.open[id]).collect::<Vec<_>>())
    {
        is_deep[id] = true;
    }
    let traits = |id: FunctionId| Traits {
        open: calls.open[id],
        can_be_guest: !is_deep[id] && !description.shapes[id].routine.is_kernel,
        cheap_blocks: savings[id].cheap_blocks().collect(),
    };
    let kernels = listing.kernels.entries().filter(|(_, kernel)| calls_unseen[kernel.function]);
    Request {
        placement: options.placement,
        private_counters: PRIVATE_COUNTERS,
        shards: SHARDS,
        warps: options.warps,
        functions: listing.functions.ids().map(traits).collect(),
        outside: Outside {
            kernels: kernels.map(|(id, _)| id).collect(),
            other_modules: calls.is_library,
        },
    }
}

/// All that the parts of the splice share.
struct Splicer<'a> {
    module: &'a Module,
    code: &'a str,
    description: &'a Description<'a>,
    plan: &'a Plan,
    options: &'a Options,
    tracer: Option<&'a Tracer<'a>>,
    summing: Summing,
    /// Whether a grid may run fewer blocks than it has, so that each must count its own threads.
    cancels_blocks: bool,
    /// The module variable that is the buffer, or that points to it. It is named after the module,
    /// so that several can be linked.
    variable: String,
}

impl<'a> Splicer<'a> {
    fn new(
        module: &'a Module,
        description: &'a Description,
        plan: &'a Plan,
        options: &'a Options,
        tracer: Option<&'a Tracer<'a>>,
    ) -> Self {
        let listing = &description.listing;
        let functions = listing.functions.iter().map(|function| &*function.name);
        let names: Vec<&str> = functions.chain(declared_names(module)).collect();
        let digest = rustc_hash::FxBuildHasher.hash_one((names, plan.layout.signature));
        let version = module.version().max(if options.warps || tracer.is_some() {
            ACTIVE_MASK
        } else {
            module.version()
        });
        Self {
            module,
            code: &module.code,
            description,
            plan,
            options,
            tracer,
            summing: Summing::new(version, module.architecture()),
            cancels_blocks: cancels_blocks(listing),
            variable: format!("{PREFIX}counters_{digest:016x}"),
        }
    }

    fn splice(&self, savings: &Table<FunctionId, Savings>) -> String {
        let (header, mut edits) = (&self.module.header, Edits::default());
        if (self.options.warps || self.tracer.is_some()) && header.version < ACTIVE_MASK {
            edits.replace(
                header.version_span,
                format!("{}.{}", ACTIVE_MASK.major, ACTIVE_MASK.minor),
            );
        }
        let (name, bytes) = (&self.variable, self.plan.layout.bytes());
        let all = bytes + self.tracer.map_or(0, |tracer| tracer.plan.bytes());
        edits.insert(
            header.span.end,
            match self.options.buffer {
                Buffer::Variable => format!("\n.visible .global .align 128 .b8 {name}[{all}];"),
                Buffer::Argument if self.has_pointer() => {
                    format!("\n.global .align 8 .u64 {name};")
                }
                Buffer::Argument => String::new(),
            },
        );
        if let Some(tracer) = self.tracer {
            let loads = match self.options.buffer {
                Buffer::Variable => [(); 2].map(|()| format!("mov.u64 %__bt_area, {name};")),
                Buffer::Argument => [
                    format!("ld.param.u64 %__bt_area, [{}];", linking::ARGUMENT),
                    "mov.u64 %__bt_area, %__bb_buffer;".into(),
                ],
            };
            tracer.splice(&Anchor { loads, counter_bytes: bytes }, &mut edits);
        }
        self.change_signatures(&mut edits);
        self.drop_stale_metadata(&mut edits);
        self.cap_registers(&mut edits);
        let mut owners = Table::filled(None, savings.len());
        for (id, kernel) in self.description.listing.kernels.entries() {
            owners[kernel.function] = Some(OwnerId::from(id));
        }
        for (id, savings) in savings.entries() {
            body::splice(self, id, owners[id], savings, &mut edits);
        }
        edits.apply(&self.module.original)
    }

    /// NVIDIA's OpenCL answers queries from it, and would find one argument too few there.
    fn drop_stale_metadata(&self, edits: &mut Edits) {
        for item in &self.module.items {
            if let (Item::Metadata(span), Buffer::Argument) = (item, self.options.buffer) {
                edits.replace(*span, "");
            }
        }
    }

    /// Whether wrappers find the buffer through a variable.
    fn has_pointer(&self) -> bool {
        self.options.buffer == Buffer::Argument && !self.plan.layout.open.is_empty()
    }

    fn delivery(&self) -> Delivery {
        let variable = self.variable.clone();
        match self.options.buffer {
            Buffer::Variable => Delivery::Variable { name: variable },
            Buffer::Argument => {
                let how = "the kernels of this module set it from their last argument".into();
                let pointer = Pointer { variable, attach_kernel: None, how };
                Delivery::Argument { pointer: self.has_pointer().then_some(pointer) }
            }
        }
    }

    fn cap_registers(&self, edits: &mut Edits) {
        if self.options.max_registers.is_empty() {
            return;
        }
        // With `setmaxnreg`, the count is stated already, and the kernel's own sums depend on it.
        let shapes = &self.description.shapes;
        let trades = shapes.iter().map(|shape| {
            shape.routine.instructions().any(|(_, one)| one.mnemonic(self.code) == "setmaxnreg")
        });
        let mut trades: Table<FunctionId, bool> = trades.collect();
        self.plan.calls.spread_to_callers(&mut trades);
        for kernel in self.description.listing.kernels.iter().filter(|k| !trades[k.function]) {
            let Some(&cap) = self.options.max_registers.get(&kernel.name) else { continue };
            let routine = shapes[kernel.function].routine;
            match routine.directive(self.code, "maxnreg") {
                Some(own) if words::integer(own).is_some_and(|own| own <= cap.into()) => {}
                Some(own) => edits.replace(Span::of(self.code, own), cap.to_string()),
                None => edits.insert(routine.directives.end, format!("\n.maxnreg {cap}")),
            }
        }
    }
}
