//! Proves that all work-items of a group reach the end of a kernel together.
//!
//! A barrier added there must not pair up with one of the kernel's own, as it would if some
//! work-items returned while others still had a barrier ahead. That cannot happen if every barrier
//! and collective is reached under uniform control. Uniformity is found as in Coutinho et al.,
//! "Divergence analysis and optimizations" (PACT 2011): what may differ between work-items spreads
//! along data and control dependences, and the rest is uniform.

use bbprof_counters::graph::{CallGraph, Dependence, Flow};
use bbprof_counters::{BlockId, Class, FunctionId, Table};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, MemoryAccess, Op, OpenclStd100Op as Std};

use crate::describe::{Description, class_of_core};
use crate::edit::grammar::{self, Operand};
use crate::edit::{Index, Set};
use crate::{Id, Inst};

/// Something that may differ between the work-items of a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    /// A value, or the contents of a private variable.
    Value(Id),
    /// Whether, or how often, a block runs.
    Block(FunctionId, BlockId),
    /// Which way a block is left.
    Branch(FunctionId, BlockId),
    /// Which way a block is entered.
    Join(FunctionId, BlockId),
}

/// For each function, whether a barrier after it may pair up with one inside it.
pub(crate) fn may_diverge_at_barriers(
    index: &Index,
    description: &Description,
    calls: &CallGraph,
) -> Table<FunctionId, bool> {
    let listing = &description.listing;
    let mut opaque = Table::filled(false, listing.functions.len());
    let mut meets = Table::filled(false, listing.functions.len());
    for id in calls.reach(listing.kernels.iter().map(|kernel| kernel.function)) {
        opaque[id] = listing.functions[id].uncounted.is_some()
            || index.body(id).any(|inst| is_opaque(index, inst));
        meets[id] = index.body(id).any(is_meeting);
    }
    calls.spread_to_callers(&mut meets);

    let roots = listing.kernels.iter().map(|kernel| kernel.function).filter(|&id| meets[id]);
    let mut analysis = Analysis { index, description, spreads: Default::default(), found: vec![] };
    calls.reach(roots).into_iter().filter(|&id| !opaque[id]).for_each(|id| analysis.add(id));
    let mut unsafe_after = opaque;
    for fact in analysis.solve() {
        if let Fact::Block(id, block) = fact {
            let span = description.spans[id][block];
            unsafe_after[id] |= index.module.range(span.start..span.last + 1).any(|inst| {
                is_meeting(inst) || index.callee(inst).is_some_and(|callee| meets[callee])
            });
        }
    }
    calls.spread_to_callers(&mut unsafe_after);
    unsafe_after
}

fn name_of(inst: Inst) -> &'static str {
    grammar::of(inst).map_or("", |entry| entry.opname)
}

/// Whether `inst` is a barrier or a collective, of all work-items or of those that are active.
pub(super) fn involves_group(inst: Inst) -> bool {
    let name = name_of(inst);
    ["Group", "UntypedGroup", "Subgroup"].iter().any(|start| name.starts_with(start))
        || name.contains("Barrier") && !inst.is(Op::MemoryBarrier)
}

/// Whether work-items wait for each other at `inst`.
fn is_meeting(inst: Inst) -> bool {
    involves_group(inst) && !name_of(inst).contains("NonUniform")
}

/// Whether `inst` runs code that cannot be seen, and so may hold a barrier.
pub(crate) fn is_opaque(index: &Index, inst: Inst) -> bool {
    match inst.op() {
        Some(Op::FunctionCall) => index.function(inst.id(2)).is_none(),
        Some(Op::FunctionPointerCallINTEL | Op::AsmCallINTEL) | None => true,
        _ => false,
    }
}

struct Analysis<'a> {
    index: &'a Index<'a>,
    description: &'a Description,
    /// What each fact implies.
    spreads: FxHashMap<Fact, Vec<Fact>>,
    /// Facts that hold and have not been spread yet.
    found: Vec<Fact>,
}

impl Analysis<'_> {
    fn implies(&mut self, cause: Fact, effect: Fact) {
        self.spreads.entry(cause).or_default().push(effect);
    }

    fn add(&mut self, function: FunctionId) {
        let spans = &self.description.spans[function];
        for (block, span) in spans.entries() {
            self.implies(Fact::Block(function, block), Fact::Branch(function, block));
            for inst in self.index.module.range(span.label..span.last + 1) {
                if !self.index.is_debug(inst) {
                    self.add_instruction(function, block, inst);
                }
            }
        }
    }

    fn add_instruction(&mut self, function: FunctionId, block: BlockId, inst: Inst) {
        let index = self.index;
        let is_private = |id| {
            let definition = index.definition(id).filter(|inst| inst.is(Op::Variable));
            definition.is_some_and(|variable| variable.at > index.functions[function].body)
        };
        let mut used = Vec::new();
        let kinds = grammar::of(inst).map_or(&[][..], |entry| entry.operands);
        grammar::operands(kinds, inst.operands, |operand| {
            if let Operand::Id(id) = operand {
                used.push(id);
            }
        });
        // A variable that is only loaded and stored whole is followed like a value. Once its
        // address is used in any other way, it and all that derives from it may differ.
        let addressed = match inst.op() {
            Some(Op::Load | Op::Store | Op::LifetimeStart | Op::LifetimeStop) => 1,
            _ => 0,
        };
        let escaping = used.iter().skip(addressed).filter(|&&id| is_private(id));
        self.found.extend(escaping.map(|&id| Fact::Value(id)));

        let effect = match (inst.op(), grammar::result(inst)) {
            (Some(Op::Store), _) if is_private(inst.id(0)) => Fact::Value(inst.id(0)),
            (Some(Op::BranchConditional | Op::Switch), _) => Fact::Branch(function, block),
            (_, (Some(_), Some(result))) => Fact::Value(result),
            _ => return,
        };
        self.implies(Fact::Block(function, block), effect);
        used.iter().for_each(|&id| self.implies(Fact::Value(id), effect));
        if inst.is(Op::Phi) {
            self.implies(Fact::Join(function, block), effect);
        }
        if let Some(callee) = index.callee(inst) {
            for (&argument, parameter) in used.iter().skip(1).zip(index.parameters(callee)) {
                self.implies(Fact::Value(argument), Fact::Value(parameter.id(1)));
                self.found.extend(self.varies(argument).then_some(Fact::Value(argument)));
            }
        }
        if self.is_source(inst) || used.iter().any(|&id| self.varies(id)) {
            self.found.push(effect);
        }
    }

    /// Whether `id` is a built-in variable that differs within a group.
    fn varies(&self, id: Id) -> bool {
        use BuiltIn::*;
        self.index.decoration(id, Decoration::BuiltIn).is_some_and(|decoration| {
            !matches!(
                BuiltIn::from_u32(decoration.word(2)),
                Some(NumWorkgroups | WorkgroupSize | WorkgroupId | WorkDim | GlobalSize)
                    | Some(EnqueuedWorkgroupSize | GlobalOffset | SubgroupMaxSize | NumSubgroups)
            )
        })
    }

    /// Whether the result of `inst` may differ even when its operands do not.
    fn is_source(&self, inst: Inst) -> bool {
        match inst.op() {
            Some(Op::Load) => inst.word(3) & MemoryAccess::VOLATILE.bits() != 0,
            Some(Op::ExtInst) => {
                self.index.set_of(inst) != Some(&Set::OpenClStd)
                    || inst.word(3) == Std::printf as u32
            }
            Some(Op::Store | Op::Variable | Op::Undef) => false,
            _ => matches!(
                class_of_core(inst),
                Class::Atomic | Class::Collective | Class::Call | Class::Memory | Class::Other
            ),
        }
    }

    fn solve(mut self) -> FxHashSet<Fact> {
        let functions = &self.description.listing.functions;
        let mut graphs: FxHashMap<FunctionId, (Flow, Dependence)> = FxHashMap::default();
        let mut holding = FxHashSet::default();
        while let Some(fact) = self.found.pop() {
            if !holding.insert(fact) {
                continue;
            }
            self.found.extend(self.spreads.get(&fact).into_iter().flatten());
            let Fact::Branch(id, block) = fact else { continue };
            let (flow, dependence) = graphs.entry(id).or_insert_with(|| {
                let flow = Flow::new(&functions[id]);
                let dependence = Dependence::new(&flow);
                (flow, dependence)
            });
            if flow.outgoing(block).len() > 1 {
                self.found.extend(dependence.join(block).map(|join| Fact::Join(id, join)));
                let decided = dependence.mark(flow, block);
                self.found.extend(decided.into_iter().map(|block| Fact::Block(id, block)));
            }
        }
        holding
    }
}
