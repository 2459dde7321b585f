//! The counts of one kernel.

use serde::{Deserialize, Serialize};

use super::accesses::{AccessCounts, Traced};
use super::join::join;
use super::sizes::{Size, add_sizes};
use crate::document::{Check, ensure};
use crate::{
    BlockId, EdgeId, Function, FunctionId, GuardId, Instruction, Listing, ModuleId, Stage, Table,
};

/// All that one kernel ran, summed over its launches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct KernelProfile {
    /// The kernel's name, still mangled.
    pub name: String,
    /// What a framework compiled it with, as in `BLOCK=64`. Kernels of one name may differ in this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configuration: Vec<String>,
    /// Set if it is a shader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// The module whose listing the counts refer to.
    pub module: ModuleId,
    /// How often it was launched.
    pub launches: u64,
    /// The work-items of all launches.
    pub work_items: u64,
    /// Its time on the device, with the counters in, if that was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_ns: Option<u64>,
    /// The distinct sizes of its launches, where the host saw them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<Size>,
    /// Set if this is no kernel, but the functions that cannot be credited to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Sharing>,
    /// The functions that it entered, in the order of their ids.
    pub functions: Vec<FunctionCounts>,
    /// Functions that it entered and whose counts are missing. The listing says why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncounted: Vec<FunctionId>,
    /// Set if its addresses were recorded. Its functions then have their accesses and their warps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<Traced>,
}

/// Who may have run the functions that cannot be credited to one kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sharing {
    /// The launched kernels of the module that may have.
    pub kernels: Vec<String>,
    /// Whether code of other modules may have.
    pub other_modules: bool,
}

/// How often work-items passed each part of a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FunctionCounts {
    /// The function.
    pub function: FunctionId,
    /// How often it was entered.
    pub calls: u64,
    /// The visits of each block.
    pub blocks: Table<BlockId, u64>,
    /// The traversals of each edge.
    pub edges: Table<EdgeId, u64>,
    /// How often each guard held.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub guards: Table<GuardId, u64>,
    /// The visits of each block by warps. Empty unless they were asked for.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub warps: Table<BlockId, u64>,
    /// What its memory instructions requested, if addresses were recorded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<AccessCounts>,
}

impl FunctionCounts {
    /// The counts of `function`, whose id is `id`, if it never ran.
    pub fn zero(id: FunctionId, function: &Function) -> Self {
        Self {
            function: id,
            calls: 0,
            blocks: Table::filled(0, function.blocks.len()),
            edges: Table::filled(0, function.edges.len()),
            guards: Table::filled(0, function.guards.len()),
            warps: Table::default(),
            accesses: Vec::new(),
        }
    }

    /// How often `instruction`, which is in `block`, took effect: reached, with its guard holding.
    pub fn effective(&self, block: BlockId, instruction: &Instruction) -> u64 {
        instruction.guard.map_or(self.blocks[block], |guard| self.guards[guard])
    }

    fn add(&mut self, more: &Self) {
        let add = |own: &mut [u64], more: &[u64]| {
            own.iter_mut().zip(more).for_each(|(own, more)| *own = own.saturating_add(*more));
        };
        self.calls = self.calls.saturating_add(more.calls);
        add(&mut self.blocks, &more.blocks);
        add(&mut self.edges, &more.edges);
        add(&mut self.guards, &more.guards);
        if more.warps.is_empty() {
            self.warps = Table::default();
        }
        add(&mut self.warps, &more.warps);
        let key = |one: &AccessCounts| (one.block, one.instruction, one.space);
        join(&mut self.accesses, more.accesses.iter().copied(), key, AccessCounts::add);
    }
}

/// A sum of times is known only if both are.
pub(super) fn add_times(own: Option<u64>, more: Option<u64>) -> Option<u64> {
    Some(own?.saturating_add(more?))
}

impl KernelProfile {
    /// A kernel that has not run.
    pub fn new(name: &str, module: ModuleId) -> Self {
        Self {
            name: name.into(),
            configuration: Vec::new(),
            stage: None,
            module,
            launches: 0,
            work_items: 0,
            time_ns: None,
            sizes: Vec::new(),
            shared: None,
            functions: Vec::new(),
            uncounted: Vec::new(),
            traced: None,
        }
    }

    /// Adds `more`, whose counts refer to the same listing.
    pub fn add(&mut self, more: Self) {
        let was_traced = self.traced.or(more.traced).is_some();
        // Functions that are credited to a kernel bring no launches of their own.
        if more.launches > 0 || more.shared.is_some() {
            self.traced = self.traced.zip(more.traced).and_then(|(own, more)| own.plus(more));
        }
        self.launches = self.launches.saturating_add(more.launches);
        self.work_items = self.work_items.saturating_add(more.work_items);
        self.time_ns = add_times(self.time_ns, more.time_ns);
        add_sizes(&mut self.sizes, more.sizes);
        if let (Some(own), Some(more)) = (&mut self.shared, more.shared) {
            own.other_modules |= more.other_modules;
            own.kernels.extend(more.kernels);
            own.kernels.sort_unstable();
            own.kernels.dedup();
        }
        self.uncounted.extend(more.uncounted);
        self.uncounted.sort_unstable();
        self.uncounted.dedup();
        self.functions.extend(more.functions);
        self.functions.sort_by_key(|counts| counts.function);
        self.functions.dedup_by(|later, first| {
            if later.function == first.function {
                first.add(later);
            }
            later.function == first.function
        });
        if was_traced && self.traced.is_none() {
            self.functions
                .iter_mut()
                .for_each(|counts| (counts.warps, counts.accesses) = Default::default());
        }
    }

    pub(super) fn check(&self, listing: &Listing) -> Check {
        const MISFIT: &str = "a kernel's counts do not fit its listing";
        ensure(self.uncounted.iter().all(|&id| listing.functions.has(id)), MISFIT)?;
        ensure(self.functions.is_sorted_by(|a, b| a.function < b.function), MISFIT)?;
        self.functions.iter().try_for_each(|counts| {
            ensure(listing.functions.has(counts.function), MISFIT)?;
            let function = &listing.functions[counts.function];
            let exists = |one: &AccessCounts| {
                function.blocks.has(one.block)
                    && (one.instruction as usize) < function.blocks[one.block].instructions.len()
            };
            let fits = counts.accesses.iter().all(exists)
                && counts.blocks.len() == function.blocks.len()
                && counts.edges.len() == function.edges.len()
                && counts.guards.len() == function.guards.len()
                && [0, function.blocks.len()].contains(&counts.warps.len());
            ensure(fits, MISFIT)
        })
    }
}
