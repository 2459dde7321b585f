//! New blocks on the edges of a function: to count one edge, or to merge several.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::{BlockId, CounterId, EdgeId, FunctionId};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, MemoryAccess, Op, StorageClass};

use super::{Context, Splice};
use crate::Id;
use crate::describe::targets;
use crate::edit::words;
use crate::probe::hazards::{Rejoining, rejoining_edges};

/// The new blocks on one edge. The one that counts comes first.
#[derive(Clone, Copy, Default)]
struct Detour {
    counting: Option<Id>,
    merging: Option<Id>,
}

/// By the labels of the edge's ends.
type Detours = FxHashMap<(Id, Id), Detour>;

/// The operands of the phis of each merging block.
type MergingPhis = FxHashMap<Id, Vec<Vec<u32>>>;

impl Splice<'_> {
    /// Adds a block for each of the `counted` edges, and one for each set of rejoining ones.
    pub(super) fn add_blocks(
        &mut self,
        id: FunctionId,
        counted: &[(EdgeId, CounterId)],
        context: Context,
    ) {
        let (mut detours, mut ends) = (Detours::default(), Vec::new());
        let mut merges = rejoining_edges(self.index, self.description, &self.hazards, id);
        // Structured control flow has merging blocks of its own.
        merges.retain(|_| !self.index.has_capability(Capability::Shader));
        let merges = Vec::from_iter(merges.into_iter().map(|edges| (self.out.fresh(), edges)));
        for &(label, Rejoining { ref from, to }) in &merges {
            for &from in from {
                let key = (self.label(id, from), self.label(id, to));
                detours.entry(key).or_default().merging = Some(label);
                ends.push((from, to));
            }
        }
        for &(edge, counter) in counted {
            let edge = self.description.listing.functions[id].edges[edge];
            let Some(to) = edge.to.block() else { continue };
            let (between, target) = (self.out.fresh(), self.label(id, to));
            let detour = detours.entry((self.label(id, edge.from), target)).or_default();
            detour.counting = Some(between);
            self.out.label(between);
            self.count(id, counter, context);
            self.out.emit(Op::Branch, words![detour.merging.unwrap_or(target)]);
            self.out.insert(self.description.spans[id][edge.from].last + 1);
            ends.push((edge.from, to));
        }
        let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = ends.into_iter().unzip();
        let mut phis = MergingPhis::default();
        sources.into_iter().for_each(|block| self.redirect_branch(id, block, &detours));
        targets.into_iter().for_each(|block| self.redirect_phis(id, block, &detours, &mut phis));
        self.write_merges(id, &merges, &phis);
    }

    fn label(&self, id: FunctionId, block: BlockId) -> Id {
        self.index.module.inst(self.description.spans[id][block].label).id(0)
    }

    fn redirect_branch(&mut self, id: FunctionId, block: BlockId, detours: &Detours) {
        let branch = self.index.module.inst(self.description.spans[id][block].last);
        let (from, mut operands) = (self.label(id, block), branch.operands.to_vec());
        for n in targets(self.index, branch).unwrap_or_default() {
            let detour = detours.get(&(from, branch.id(n)));
            if let Some(first) = detour.and_then(|detour| detour.counting.or(detour.merging)) {
                operands[n] = first.0;
            }
        }
        self.out.rewrite(branch, &operands);
    }

    fn redirect_phis(
        &mut self,
        id: FunctionId,
        block: BlockId,
        detours: &Detours,
        merging_phis: &mut MergingPhis,
    ) {
        let (span, to) = (self.description.spans[id][block], self.label(id, block));
        for phi in self.index.module.range(span.label..span.start).filter(|inst| inst.is(Op::Phi)) {
            let (mut seen, mut moved) = (FxHashSet::default(), BTreeMap::<Id, Vec<u32>>::new());
            let mut operands: Vec<u32> = phi.operands.iter().copied().take(2).collect();
            for &[value, parent] in phi.operands.get(2..).unwrap_or(&[]).as_chunks().0 {
                let detour = detours.get(&(Id(parent), to)).copied().unwrap_or_default();
                // A parent that branches here twice may be listed twice, but its new block does not.
                if detour.counting.is_none() || seen.insert(parent) {
                    let list = match detour.merging {
                        Some(label) => moved.entry(label).or_default(),
                        None => &mut operands,
                    };
                    list.extend([value, detour.counting.map_or(parent, u32::from)]);
                }
            }
            for (label, pairs) in moved {
                let merged = self.out.fresh();
                let new = [&[phi.word(0), merged.0], &pairs[..]].concat();
                merging_phis.entry(label).or_default().push(new);
                operands.extend([merged.0, label.0]);
            }
            self.out.rewrite(phi, &operands);
        }
    }

    /// A volatile store keeps each of these blocks from being dropped.
    fn write_merges(&mut self, id: FunctionId, merges: &[(Id, Rejoining)], phis: &MergingPhis) {
        if merges.is_empty() {
            return;
        }
        let spans = &self.description.spans[id];
        let pointer = self.out.pointer(StorageClass::Function, self.types.u32);
        let variable = self.out.value(Op::Variable, pointer, &[StorageClass::Function as u32]);
        self.out.insert(spans[BlockId::ENTRY].label + 1);
        for (label, Rejoining { from, to }) in merges {
            self.out.label(*label);
            phis.get(label).into_iter().flatten().for_each(|phi| self.out.emit(Op::Phi, phi));
            let zero = self.out.u32(0);
            self.out.emit(Op::Store, words![variable, zero, MemoryAccess::VOLATILE.bits()]);
            self.out.emit(Op::Branch, words![self.label(id, *to)]);
            self.out.insert(from.iter().map(|&from| spans[from].last + 1).max().unwrap_or(0));
        }
    }
}
