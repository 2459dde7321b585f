//! Splices counters into a module.
//!
//! Added code never branches in the middle of a block, where it would keep ptxas from fusing the
//! arithmetic as it does in the original, and it never touches the carry flag.

mod body;
mod buffer;
mod edits;
mod exits;
mod flush;
mod homes;
mod linking;
mod room;
mod trips;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use bbprof_counters::graph::CallGraph;
use bbprof_counters::{
    Delivery, FunctionId, Map, Outside, OwnerId, Placement, Plan, Pointer, Request, Table, Traits,
};

use crate::Error;
use crate::describe::Description;
use crate::syntax::{Item, Module, Span, Version, words};
use edits::Edits;
use flush::Summing;
use trips::Trips;

/// All that the splice names outside functions begins so.
const PREFIX: &str = "__bbprof_";
/// A frame's slots are tracked as the bits of one word.
const PRIVATE_COUNTERS: usize = u64::BITS as usize;
/// About one for each multiprocessor.
const SHARDS: u32 = 128;
/// The first version with `activemask`.
const ACTIVE_MASK: Version = Version { major: 6, minor: 2 };

/// How to instrument a module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Where counters go.
    pub placement: Placement,
    /// Whether to count the warp visits of each block too.
    pub warps: bool,
    /// How the counter buffer reaches the code.
    pub buffer: Buffer,
    /// Whether the module will be linked with others, which may call its visible functions, replace
    /// its weak ones, and supply function pointers. This is assumed for a module that has no kernel
    /// or that needs functions from elsewhere.
    pub library: bool,
    /// The most registers per thread, by kernel name. See [`register_cap`](crate::register_cap).
    pub max_registers: BTreeMap<String, u32>,
}

/// How the counter buffer reaches the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// As a variable of the module, so that launches need no change. For CUDA.
    #[default]
    Variable,
    /// As one more kernel argument. For OpenCL, where a host cannot reach variables.
    Argument,
}

/// A module with counters in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instrumented {
    /// The PTX to load, which is ASCII and has no NUL.
    pub text: String,
    /// How to read the counters back.
    pub map: Map,
}

impl Module {
    /// The module as a driver takes it: ASCII, with no byte-order mark and no NUL.
    pub fn to_loadable_text(&self) -> String {
        Edits::default().apply(&self.original)
    }
}

/// Splices counters into `module`, and returns it with the map that reads them back.
pub fn instrument(module: &Module, options: &Options) -> Result<Instrumented, Error> {
    check(module, options)?;
    let description = Description::new(module, options.library)?;
    let trips = find_trips(module, &description, options);
    let plan = Plan::new(&description.listing, &request(&description, &trips, options))?;
    let splicer = Splicer::new(module, &description, &plan, options);
    let (text, delivery) = (splicer.splice(&trips), splicer.delivery());
    Ok(Instrumented { text, map: Map::new(description.listing, plan.layout, delivery) })
}

/// The names among the first words of each variable's declaration, and those of parameters.
fn declared_names(module: &Module) -> impl Iterator<Item = &str> {
    let spans = module.items.iter().filter_map(|item| match item {
        Item::Other(span) => Some(Span { end: span.end.min(span.start + 256), ..*span }),
        Item::Routine(routine) => routine.parameters,
        _ => None,
    });
    spans.flat_map(|span| words::names(&module.code[span]))
}

fn check(module: &Module, options: &Options) -> Result<(), Error> {
    if declared_names(module).any(|name| name.starts_with(PREFIX)) {
        Err(Error::AlreadyInstrumented)
    } else if module.header.address_size != 64 {
        Err(Error::NarrowAddresses)
    } else if options.warps && module.architecture() < 30 {
        Err(Error::NoActiveMask(module.architecture()))
    } else if options.buffer == Buffer::Argument {
        room::check(module)
    } else {
        Ok(())
    }
}

fn find_trips<'a>(
    module: &'a Module,
    description: &Description<'a>,
    options: &Options,
) -> Table<FunctionId, Trips<'a>> {
    let functions = description.listing.functions.iter().zip(description.shapes.iter());
    functions
        .map(|(function, shape)| match (options.placement, &function.uncounted) {
            (Placement::Tuned, None) => Trips::new(&module.code, function, shape),
            _ => Trips::default(),
        })
        .collect()
}

fn request(
    description: &Description,
    trips: &Table<FunctionId, Trips>,
    options: &Options,
) -> Request {
    let Description { listing, calls, .. } = description;
    let graph = CallGraph::new(listing);
    let mut calls_unseen = calls.calls_unseen.clone();
    graph.spread_to_callers(&mut calls_unseen);
    // Guests' frames lie on the stack. Where its depth is not known, the driver gives it a fixed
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
        cheap_blocks: trips[id].blocks().collect(),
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
    summing: Summing,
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
    ) -> Self {
        let listing = &description.listing;
        let functions = listing.functions.iter().map(|function| &*function.name);
        let names: Vec<&str> = functions.chain(declared_names(module)).collect();
        let digest = rustc_hash::FxBuildHasher.hash_one((names, plan.layout.signature));
        let version =
            module.version().max(if options.warps { ACTIVE_MASK } else { module.version() });
        Self {
            module,
            code: &module.code,
            description,
            plan,
            options,
            summing: Summing::new(version, module.architecture()),
            variable: format!("{PREFIX}counters_{digest:016x}"),
        }
    }

    fn splice(&self, trips: &Table<FunctionId, Trips>) -> String {
        let (header, mut edits) = (&self.module.header, Edits::default());
        if self.options.warps && header.version < ACTIVE_MASK {
            edits.replace(
                header.version_span,
                format!("{}.{}", ACTIVE_MASK.major, ACTIVE_MASK.minor),
            );
        }
        let (name, bytes) = (&self.variable, self.plan.layout.bytes());
        edits.insert(
            header.span.end,
            match self.options.buffer {
                Buffer::Variable => format!("\n.visible .global .align 128 .b8 {name}[{bytes}];"),
                Buffer::Argument if self.has_pointer() => {
                    format!("\n.global .align 8 .u64 {name};")
                }
                Buffer::Argument => String::new(),
            },
        );
        self.change_signatures(&mut edits);
        self.drop_stale_metadata(&mut edits);
        self.cap_registers(&mut edits);
        let mut owners = Table::filled(None, trips.len());
        for (id, kernel) in self.description.listing.kernels.entries() {
            owners[kernel.function] = Some(OwnerId::from(id));
        }
        for (id, trips) in trips.entries() {
            body::splice(self, id, owners[id], trips, &mut edits);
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
