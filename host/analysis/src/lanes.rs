//! Tells useful work from redundant.
//!
//! GCC makes a warp of each OpenMP thread. Inside a `simd` loop the lanes share the iterations out.
//! Outside, all 32 compute the same values, so one part in 32 is useful. GCC marks the way in and
//! out of such a loop by storing -1 and 0 to the warp's word of `__nvptx_uni`. OpenACC code
//! branches around what one lane can do, so nothing in it is redundant in this way.

use std::collections::BTreeMap;

use bbprof_counters::graph::Flow;
use bbprof_counters::{
    BlockId, Class, Function, FunctionId, Instruction, KernelProfile, Listing, Precision, Table,
    Unit,
};

use crate::work::{WARP, add, total};

/// Some of a region's work.
#[derive(Clone, Debug, Default)]
pub struct LaneWork {
    /// Executions by work-items.
    pub instructions: u128,
    /// Arithmetic only.
    pub flops: BTreeMap<Precision, u128>,
}

impl LaneWork {
    /// The arithmetic of all precisions.
    pub fn all_flops(&self) -> u128 {
        total(self.flops.values().copied())
    }

    fn add(&mut self, instructions: u128, flops: Option<(Precision, u128)>) {
        add(&mut self.instructions, instructions);
        if let Some((precision, count)) = flops.filter(|&(_, count)| count > 0) {
            add(self.flops.entry(precision).or_default(), count);
        }
    }
}

/// A region's work, in parts that add up to that of its kernel.
#[derive(Clone, Debug, Default)]
pub struct Lanes {
    /// What had to be done.
    pub useful: LaneWork,
    /// What lanes repeated of each other's work.
    pub redundant: LaneWork,
    /// In code that ran both inside and outside `simd`, which the counts cannot tell apart.
    pub unsplit: LaneWork,
}

/// Where some code can run.
#[derive(Clone, Copy, Default, PartialEq)]
struct Context {
    in_simd: bool,
    outside: bool,
}

impl Context {
    const SIMD: Self = Self { in_simd: true, outside: false };
    const OUTSIDE: Self = Self { in_simd: false, outside: true };

    /// Says whether that changed it.
    fn widen(&mut self, more: Self) -> bool {
        let before = *self;
        (self.in_simd, self.outside) = (self.in_simd | more.in_simd, self.outside | more.outside);
        *self != before
    }

    fn after(self, instruction: &Instruction) -> Self {
        let value = instruction.text.strip_prefix("mov.u32 %ustmp2,");
        match value.map(|value| value.trim_matches([' ', ';'])) {
            Some("-1") => Self::SIMD,
            Some("0") => Self::OUTSIDE,
            _ => self,
        }
    }
}

impl Lanes {
    pub(crate) fn new(listing: &Listing, kernel: &KernelProfile) -> Option<Self> {
        let entry = listing.kernels.iter().find(|listed| listed.name == kernel.name);
        let entry = &listing.functions[entry?.function];
        let mut all = entry.blocks.iter().flat_map(|block| &block.instructions);
        let is_openmp = all.any(|instruction| instruction.text.contains("gomp_nvptx_main"));
        let contexts = if is_openmp { contexts(listing, kernel) } else { BTreeMap::new() };
        let mut lanes = Self::default();
        for counts in &kernel.functions {
            for (id, block) in listing.functions[counts.function].blocks.entries() {
                let mut context =
                    contexts.get(&counts.function).map_or(Context::SIMD, |all| all[id]);
                for instruction in &block.instructions {
                    context = if is_openmp { context.after(instruction) } else { context };
                    let times = (counts.blocks[id], counts.effective(id, instruction));
                    lanes.add(listing, instruction, context, times);
                }
            }
        }
        Some(lanes)
    }

    fn add(&mut self, listing: &Listing, one: &Instruction, context: Context, times: (u64, u64)) {
        let (reached, effective) = (u128::from(times.0), u128::from(times.1));
        let operation = &listing.operations[one.operation];
        let arithmetic = operation.flops.filter(|flops| flops.unit == Unit::Arithmetic);
        let flops = |times| arithmetic.map(|f| (f.precision, times * u128::from(f.count)));
        match context {
            Context::SIMD => self.useful.add(reached, flops(effective)),
            Context::OUTSIDE => {
                // GCC guards an atomic operation, so that one lane carries it out for all.
                let is_single = operation.class == Class::Atomic && one.guard.is_some();
                let once = if is_single { effective } else { effective / WARP };
                self.useful.add(reached / WARP, flops(once));
                self.redundant.add(reached - reached / WARP, flops(effective - once));
            }
            _ => self.unsplit.add(reached, flops(effective)),
        }
    }

    /// Those of all three parts.
    pub fn instructions(&self) -> u128 {
        total([&self.useful, &self.redundant, &self.unsplit].map(|share| share.instructions))
    }

    pub(crate) fn merge(mut self, more: Self) -> Self {
        let own = [&mut self.useful, &mut self.redundant, &mut self.unsplit];
        for (own, more) in own.into_iter().zip([more.useful, more.redundant, more.unsplit]) {
            own.add(more.instructions, None);
            more.flops.into_iter().for_each(|flops| own.add(0, Some(flops)));
        }
        self
    }
}

/// The context at the start of each block, following only the edges and calls that were taken.
/// A function that was entered through a pointer of the user's may have been in either.
fn contexts(
    listing: &Listing,
    kernel: &KernelProfile,
) -> BTreeMap<FunctionId, Table<BlockId, Context>> {
    let mut called = Table::<FunctionId, u64>::filled(0, listing.functions.len());
    let (mut contexts, mut ran, mut pending) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for counts in &kernel.functions {
        let function: &Function = &listing.functions[counts.function];
        contexts.insert(counts.function, Table::filled(Context::default(), function.blocks.len()));
        ran.insert(counts.function, (counts, Flow::new(function)));
        for (block, call, callee) in function.calls() {
            called[callee] = called[callee].saturating_add(counts.effective(block, call));
        }
    }
    for counts in kernel.functions.iter().filter(|counts| counts.calls > called[counts.function]) {
        let is_body = listing.functions[counts.function].name.contains("$_omp_");
        pending.push((
            counts.function,
            BlockId::ENTRY,
            Context { in_simd: !is_body, outside: true },
        ));
    }
    while let Some((id, block, more)) = pending.pop() {
        let (Some(known), Some((counts, flow))) = (contexts.get_mut(&id), ran.get(&id)) else {
            continue;
        };
        if !known[block].widen(more) {
            continue;
        }
        let (function, mut context) = (&listing.functions[id], known[block]);
        for instruction in &function.blocks[block].instructions {
            context = context.after(instruction);
            let callee = instruction.callee.filter(|_| counts.effective(block, instruction) > 0);
            pending.extend(callee.map(|callee| (callee, BlockId::ENTRY, context)));
        }
        let taken = flow.outgoing(block).iter().filter(|&&edge| counts.edges[edge] > 0);
        let targets = taken.filter_map(|&edge| function.edges[edge].to.block());
        pending.extend(targets.map(|next| (id, next, context)));
    }
    contexts
}
