//! What the threads of a grid's first block do on their way out: they record the launch, and count
//! for all blocks what is the same in each.

use bbprof_counters::{BlockId, Site, Table};

use super::{Body, guard};
use crate::edit::{emit, words};
use crate::probe::counts::flush::{Flush, Weight};
use crate::probe::counts::invariance::Invariance;

impl Body<'_> {
    /// The thread's own work is done, so its registers are free to be worked out again. Labels that
    /// begin with `label` are free.
    pub(super) fn count_for_all_blocks(&self, out: &mut String, alike: &Invariance, label: &str) {
        self.splicer.leave_unless_first_block(out, &format!("{label}_other"));
        self.splicer.record_size(out, self.id, self.owner);
        self.storage.zero(out, self.storage.invariants);
        let steps = Table::<BlockId, String>::from_iter(
            self.shape.cuts.ids().map(|block| self.steps_of(block, alike)),
        );
        let next = next_blocks(alike, |block| alike.branches[block] || !steps[block].is_empty());
        let to = |block: Option<BlockId>| match block.and_then(|block| next[block]) {
            Some(block) => format!("{label}_at{}", block.0),
            None => format!("{label}_end"),
        };
        emit!(out, "bra {};", to(Some(BlockId::ENTRY)));
        for (block, cut) in self.shape.cuts.entries().filter(|&(id, _)| next[id] == Some(id)) {
            let is_header =
                self.loops.of_block[block].is_some_and(|id| self.loops.all[id].header == block);
            let pragma = if is_header { " .pragma \"nounroll\";" } else { "" };
            emit!(out, "{}:{pragma}{}", to(Some(block)), steps[block]);
            let last = cut.statements.clone().last().map(|at| self.shape.routine.statements[at]);
            let predicate = last.and_then(|last| last.instruction()?.guard);
            match (predicate.filter(|_| alike.branches[block]), cut.taken.first(), cut.onward) {
                (Some(own), Some(taken), Some(onward)) => {
                    let holds = guard(&self.splicer.code[own.name], own.negated);
                    for (edge, guard) in [(taken.edge, holds.as_str()), (onward, "")] {
                        self.bump_invariant(out, Site::Edge(edge), guard);
                        emit!(out, "{guard}bra {};", to(self.flow.function.edges[edge].to.block()));
                    }
                }
                _ => emit!(out, "bra {};", to(alike.joins[block])),
            }
        }
        emit!(out, "{label}_end:");
        let (slots, storage) = (&self.plan.frame.slots[..], &self.storage);
        let flush = Flush { slots, storage, owner: self.owner, weight: Weight::AllBlocks };
        self.splicer.flush(out, flush, storage.invariants, &format!("{label}_all"));
        emit!(out, "{label}_other:");
    }

    /// What is repeated of `block`, up to its branch.
    fn steps_of(&self, block: BlockId, alike: &Invariance) -> String {
        let (shape, mut out) = (self.shape, String::new());
        if !alike.blocks[block] {
            return out;
        }
        self.bump_invariant(&mut out, Site::Block(block), "");
        let mut statements = alike.statements_of(block, shape).iter().peekable();
        let mut repeat_before = |out: &mut String, end: usize| {
            while let Some(&at) = statements.next_if(|&&at| at < end) {
                emit!(
                    out,
                    "{}",
                    words::one_line(&self.splicer.code[shape.routine.statements[at].span])
                );
            }
        };
        for id in self.guards_of(block) {
            let (at, condition) = shape.guards[id];
            if self.invariant_slot(Site::Guard(id)).is_some() {
                repeat_before(&mut out, at);
                let held = super::test(&mut out, condition);
                self.bump_invariant(&mut out, Site::Guard(id), &held);
            }
        }
        repeat_before(&mut out, usize::MAX);
        out
    }

    fn bump_invariant(&self, out: &mut String, site: Site, guard: &str) {
        self.invariant_slot(site).inspect(|&slot| self.storage.bump(out, slot, guard));
    }
}

/// For each block, the first that is repeated among it and those that every thread in it will pass.
fn next_blocks(
    alike: &Invariance,
    is_repeated: impl Fn(BlockId) -> bool,
) -> Table<BlockId, Option<BlockId>> {
    let mut next: Table<BlockId, Option<Option<BlockId>>> =
        alike.blocks.ids().map(|block| is_repeated(block).then_some(Some(block))).collect();
    for block in alike.blocks.ids() {
        let chain = std::iter::successors(Some(block), |&below| alike.joins[below]);
        let unknown = Vec::from_iter(chain.take_while(|&above| next[above].is_none()));
        for block in unknown.into_iter().rev() {
            next[block] = Some(alike.joins[block].and_then(|above| next[above]?));
        }
    }
    next.iter().map(|own| own.flatten()).collect()
}
