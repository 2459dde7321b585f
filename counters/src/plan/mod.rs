//! Decides what to count, where each counter lives while the kernel runs, and where it ends up.

mod frames;
mod layout;
mod placement;
mod weights;

use serde::{Deserialize, Serialize};

pub use frames::{Frame, Slot};
pub use layout::{Layout, Rows};

use crate::graph::{CallGraph, Flow, Loops};
use crate::{BlockId, CounterId, EdgeId, FunctionId, GuardId, KernelId, Listing, PlanError, Table};

/// How counters are placed. Both give the same counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// As few counters as possible, kept in registers and summed before they reach memory.
    #[default]
    Tuned,
    /// An atomic add in every block, on every critical edge and for every guard.
    EveryBlock,
}

impl std::fmt::Display for Placement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Tuned => "tuned",
            Self::EveryBlock => "every-block",
        })
    }
}

impl std::str::FromStr for Placement {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = [Self::Tuned, Self::EveryBlock];
        (known.into_iter().find(|placement| placement.to_string() == name))
            .ok_or("expected `tuned` or `every-block`")
    }
}

/// What a rewriter asks of a plan.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The placement.
    pub placement: Placement,
    /// The most private counters in one [`Frame`].
    pub private_counters: usize,
    /// The most copies of the counters to spread adds over: a power of two.
    pub shards: u32,
    /// Whether to count the warp visits of each block too.
    pub warps: bool,
    /// What the listing does not say of each function. Those past its end get the default.
    pub functions: Table<FunctionId, Traits>,
    /// Who may be behind the calls that enter open functions.
    pub outside: Outside,
}

/// What a rewriter knows of a function, beyond the listing.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// It is also called in ways that the call graph does not show, and those calls are to be
    /// counted: through a pointer, from another module, or from an uncounted function.
    pub open: bool,
    /// Its frame can be nested in its caller's: the rewriter can hand it a part of that.
    pub can_be_guest: bool,
    /// Blocks that cost next to nothing to count.
    pub cheap_blocks: Vec<BlockId>,
}

/// Who may be behind the calls that enter open functions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outside {
    /// The kernels of this module that can make such a call.
    pub kernels: Vec<KernelId>,
    /// Whether code linked from other modules can.
    pub other_modules: bool,
}

/// What a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Site {
    /// Launches of a kernel. One work-item adds 1.
    Launches,
    /// The same work-item adds [`Layout::signature`], which ties a buffer to its map.
    Signature,
    /// Entries that no direct call accounts for. For a kernel, the same work-item adds the size
    /// of the launch. For an open function, each call from outside adds 1.
    Door,
    /// Every entry of a recursive function, counted ahead of its first block.
    Entry,
    /// Visits of a block.
    Block(BlockId),
    /// Traversals of a critical edge.
    Edge(EdgeId),
    /// Visits of a guard's block in which the guard held.
    Guard(GuardId),
    /// Visits of a block by a warp with any lane active.
    Warp(BlockId),
}

impl Site {
    /// Whether the function's own code counts this, rather than the way in from a host or from
    /// outside.
    pub fn is_in_body(self) -> bool {
        !matches!(self, Self::Launches | Self::Signature | Self::Door)
    }
}

/// One counter of a function.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    /// What it counts.
    pub site: Site,
    /// Whether it can fire more than once in one call.
    pub repeats: bool,
    /// Its place in the function's frame. Without one, it is added straight to the buffer.
    pub slot: Option<usize>,
    /// How often it is guessed to fire in one call.
    heat: f64,
}

/// The counters of one function.
#[derive(Clone, Debug, Default)]
pub struct FunctionPlan {
    /// Whether a kernel or an open function can reach it. If not, it has no counters.
    pub is_reached: bool,
    /// The counters, in the order of the function's row in the buffer.
    pub counters: Table<CounterId, Counter>,
    /// The private counters of one call.
    pub frame: Frame,
    /// Whether it, or something that it calls, adds to the buffer.
    pub uses_buffer: bool,
    /// Whether it, or something that it calls, has to be told its owner to do so.
    pub uses_owner: bool,
}

impl FunctionPlan {
    /// The counter at `site`, for the sites that are not in the body.
    pub fn entry_counter(&self, site: Site) -> Option<CounterId> {
        let mut leading = self.counters.entries().take_while(|(_, c)| !c.site.is_in_body());
        leading.find(|(_, counter)| counter.site == site).map(|(id, _)| id)
    }

    /// The first release's name for [`entry_counter`](Self::entry_counter).
    pub fn door_counter(&self, site: Site) -> Option<CounterId> {
        self.entry_counter(site)
    }
}

/// The counters of a module.
#[derive(Debug)]
pub struct Plan {
    /// The counters of each function.
    pub functions: Table<FunctionId, FunctionPlan>,
    /// Where they are in the buffer.
    pub layout: Layout,
    /// The calls that the plan was made for.
    pub calls: CallGraph,
}

impl Plan {
    /// Plans counters for `listing`, whose ids must all be in range.
    pub fn new(listing: &Listing, request: &Request) -> Result<Self, PlanError> {
        Self::make(listing, request, false)
    }

    /// The same, with one more private counter in each kernel's frame, which every work-item sets
    /// to 1 in a first block that no branch leads to. Decoding refuses counts in which those do not add up to the work-items launched.
    pub fn with_check(listing: &Listing, request: &Request) -> Result<Self, PlanError> {
        Self::make(listing, request, true)
    }

    fn make(listing: &Listing, request: &Request, is_checked: bool) -> Result<Self, PlanError> {
        let calls = CallGraph::new(listing);
        let mut traits = request.functions.to_vec();
        traits.resize_with(listing.functions.len(), Traits::default);
        let traits = Table::<FunctionId, _>::from(traits);
        let open: Vec<FunctionId> = traits.ids().filter(|&id| traits[id].open).collect();
        let rows = layout::count_rows(listing, &calls, &open)?;

        let mut is_kernel = Table::filled(false, rows.len());
        listing.kernels.iter().for_each(|kernel| is_kernel[kernel.function] = true);
        let mut functions = Table::<FunctionId, FunctionPlan>::default();
        let mut needs = Table::<FunctionId, frames::Needs>::default();
        for (id, function) in listing.functions.entries() {
            let mut plan = FunctionPlan { is_reached: rows[id] > 0, ..FunctionPlan::default() };
            let mut need = frames::Needs::default();
            if is_kernel[id] {
                plan.counters = [Site::Launches, Site::Signature, Site::Door]
                    .map(Counter::at_entry)
                    .into_iter()
                    .collect();
            } else if traits[id].open {
                plan.counters.push(Counter::at_entry(Site::Door));
            }
            if plan.is_reached && function.uncounted.is_none() {
                let flow = Flow::new(function);
                let loops = Loops::new(&flow);
                let graph = weights::Weighted::new(&flow, &loops);
                let entry_is_known = !calls.is_recursive(id);
                for site in placement::sites(&graph, request, &traits[id], entry_is_known) {
                    let (repeats, heat) = graph.of_site(site);
                    plan.counters.push(Counter { site, repeats, slot: None, heat });
                }
                let can_nest = traits[id].can_be_guest && entry_is_known;
                need = frames::Needs::new(&graph, can_nest, is_kernel[id]);
                need.is_checked =
                    is_checked && is_kernel[id] && loops.of_block[BlockId::ENTRY].is_none();
            }
            functions.push(plan);
            needs.push(need);
        }
        if request.placement == Placement::Tuned {
            frames::assign(&mut functions, &needs, &calls, request.private_counters);
        }
        let layout = Layout::new(listing, request, &functions, &rows, open)?;
        let mut plan = Self { functions, layout, calls };
        plan.find_uses();
        Ok(plan)
    }

    fn find_uses(&mut self) {
        let shared = |id: FunctionId| self.layout.functions[id].rows > 1;
        let (mut buffer, mut owner) = (Table::default(), Table::default());
        for (id, FunctionPlan { counters, frame, .. }) in self.functions.entries() {
            let direct = counters.iter().any(|c| c.site.is_in_body() && c.slot.is_none());
            let flushed = if frame.is_nested() { &[][..] } else { &frame.slots };
            let _: FunctionId = buffer.push(direct || !flushed.is_empty());
            owner.push((direct && shared(id)) || flushed.iter().any(|slot| shared(slot.function)));
        }
        self.calls.spread_to_callers(&mut buffer);
        self.calls.spread_to_callers(&mut owner);
        for id in self.functions.ids() {
            let function = &mut self.functions[id];
            function.uses_buffer = function.is_reached && buffer[id];
            function.uses_owner = function.is_reached && owner[id];
        }
    }
}

impl Counter {
    fn at_entry(site: Site) -> Self {
        Self { site, repeats: false, slot: None, heat: 0.0 }
    }
}
