//! Dominators and post-dominators, in near-linear time on any graph.
//!
//! After Lengauer and Tarjan, "A fast algorithm for finding dominators in a flowgraph"
//! (TOPLAS 1(1), 1979). The simpler iterative method is quadratic on a long loop that many
//! branches restart.

use super::{Flow, Lists};
use crate::{BlockId, Id, Table, Target};

impl Flow<'_> {
    /// For each block, the last other block that every path from the entry to it passes.
    pub fn dominators(&self) -> Table<BlockId, Option<BlockId>> {
        let edges = self.function.edges.iter();
        let links = edges.filter_map(|edge| Some((edge.from.index(), edge.to.block()?.index())));
        let found = immediate(self.function.blocks.len(), BlockId::ENTRY.index(), links);
        found.into_iter().map(|above| above.map(BlockId::new)).collect()
    }

    /// For each block, the first other block that every path out of the function passes. Paths
    /// that abort are taken not to exist.
    pub(super) fn post_dominators(&self) -> Table<BlockId, Option<BlockId>> {
        let end = self.function.blocks.len();
        let edges = self.function.edges.iter().filter(|edge| edge.to != Target::Abort);
        let links = edges.map(|edge| (edge.to.block().map_or(end, Id::index), edge.from.index()));
        let found = immediate(end + 1, end, links).into_iter().take(end);
        found.map(|below| below.filter(|&below| below < end).map(BlockId::new)).collect()
    }
}

/// The immediate dominator of each of `count` nodes, unless it is `root` or out of its reach.
fn immediate(
    count: usize,
    root: usize,
    links: impl Iterator<Item = (usize, usize)> + Clone,
) -> Vec<Option<usize>> {
    let successors = Lists::new(count, links.clone());
    let predecessors = Lists::new(count, links.map(|(from, to)| (to, from)));
    // From here on, nodes go by their number in a depth-first walk.
    let (mut number, mut nodes, mut parent) = (vec![None; count], Vec::new(), Vec::new());
    let mut pending = Vec::from_iter((root < count).then_some((root, 0)));
    while let Some((node, from)) = pending.pop() {
        if number[node].is_none() {
            number[node] = Some(nodes.len());
            pending.extend(successors.of(node).iter().map(|&next| (next, nodes.len())));
            nodes.push(node);
            parent.push(from);
        }
    }

    let own: Vec<usize> = (0..nodes.len()).collect();
    let mut forest = Forest { semi: own.clone(), best: own, ancestor: vec![None; nodes.len()] };
    let (mut dominator, mut waiting) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for node in (1..nodes.len()).rev() {
        for from in predecessors.of(nodes[node]).iter().filter_map(|&from| number[from]) {
            let best = forest.best_above(from);
            forest.semi[node] = forest.semi[node].min(forest.semi[best]);
        }
        waiting[forest.semi[node]].push(node);
        forest.ancestor[node] = Some(parent[node]);
        for below in std::mem::take(&mut waiting[parent[node]]) {
            let best = forest.best_above(below);
            let is_deferred = forest.semi[best] < forest.semi[below];
            dominator[below] = if is_deferred { best } else { parent[node] };
        }
    }
    let mut found = vec![None; count];
    for node in 1..nodes.len() {
        if dominator[node] != forest.semi[node] {
            dominator[node] = dominator[dominator[node]];
        }
        found[nodes[node]] = Some(nodes[dominator[node]]);
    }
    found
}

/// The part of the walk's tree that has been dealt with, with its paths compressed.
struct Forest {
    semi: Vec<usize>,
    ancestor: Vec<Option<usize>>,
    /// The node of least semidominator from each node up to, but without, its `ancestor`.
    best: Vec<usize>,
}

impl Forest {
    /// The node of least semidominator from `node` up to, but without, its root.
    fn best_above(&mut self, node: usize) -> usize {
        let (mut path, mut at) = (Vec::new(), node);
        while let Some(above) = self.ancestor[at].filter(|&above| self.ancestor[above].is_some()) {
            path.push((at, above));
            at = above;
        }
        for (at, above) in path.into_iter().rev() {
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use petgraph::algo::dominators::simple_fast;
    use petgraph::graph::DiGraph;
    use rand::{Rng, SeedableRng};

    #[test]
    fn random_graphs_get_the_dominators_of_the_iterative_method() {
        let mut random = rand_pcg::Pcg32::seed_from_u64(1);
        for round in 0..2000 {
            let count = 1 + round % 30;
            let mut node = || random.random_range(0..count);
            let links = Vec::from_iter((0..2 * count).map(|_| (node(), node())));
            let all = links.iter().copied().chain([(count - 1, count - 1)]);
            let expected = simple_fast(&DiGraph::<(), (), usize>::from_edges(all), 0.into());
            let expected =
                (0..count).map(|at| Some(expected.immediate_dominator(at.into())?.index()));
            assert_eq!(super::immediate(count, 0, links.into_iter()), Vec::from_iter(expected));
        }
    }
}
