//! The direct calls between the functions of a listing.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashSet;

use crate::{FunctionId, Id, Listing, Table};

/// Who calls whom directly. Calls made by an uncounted function are left out.
#[derive(Debug)]
pub struct CallGraph {
    callees: Table<FunctionId, Vec<FunctionId>>,
    callees_first: Vec<FunctionId>,
    rank: Table<FunctionId, u32>,
    recursive: Table<FunctionId, bool>,
}

impl CallGraph {
    /// Collects the calls of `listing`.
    pub fn new(listing: &Listing) -> Self {
        let count = listing.functions.len();
        let mut graph = DiGraph::<(), ()>::with_capacity(count, count);
        let mut callees = Table::<FunctionId, Vec<FunctionId>>::default();
        for function in listing.functions.iter() {
            graph.add_node(());
            let calls = function.calls().filter(|_| function.uncounted.is_none());
            let mut distinct: Vec<FunctionId> = calls.map(|(_, _, callee)| callee).collect();
            distinct.sort_unstable();
            distinct.dedup();
            callees.push(distinct);
        }
        for (caller, called) in callees.entries() {
            graph.extend_with_edges(called.iter().map(|callee| (caller.0, callee.0)));
        }
        let mut callees_first = Vec::with_capacity(count);
        let mut rank = Table::filled(0, count);
        let mut recursive = Table::filled(false, count);
        for cycle in kosaraju_scc(&graph) {
            for function in cycle.iter().map(|node| FunctionId::new(node.index())) {
                rank[function] = callees_first.len() as u32;
                recursive[function] = cycle.len() > 1 || callees[function].contains(&function);
                callees_first.push(function);
            }
        }
        Self { callees, callees_first, rank, recursive }
    }

    /// The distinct functions that `caller` calls.
    pub fn callees(&self, caller: FunctionId) -> &[FunctionId] {
        &self.callees[caller]
    }

    /// Every function, each after those that it calls, recursion aside.
    pub fn callees_first(&self) -> &[FunctionId] {
        &self.callees_first
    }

    /// Whether `function` can call itself, directly or through others.
    pub fn is_recursive(&self, function: FunctionId) -> bool {
        self.recursive[function]
    }

    /// `roots` and all that they can call, each before those that it calls, recursion aside.
    pub fn reach(&self, roots: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
        let mut seen = FxHashSet::default();
        let mut reached: Vec<FunctionId> = roots.into_iter().filter(|&f| seen.insert(f)).collect();
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            reached.extend(self.callees[caller].iter().filter(|&&callee| seen.insert(callee)));
            next += 1;
        }
        reached.sort_unstable_by_key(|&function| std::cmp::Reverse(self.rank[function]));
        reached
    }

    /// Sets `flags` also for each function that can call one whose flag is set.
    pub fn spread_to_callers(&self, flags: &mut Table<FunctionId, bool>) {
        let calls = self.callees.iter().enumerate().flat_map(|(caller, callees)| {
            callees.iter().map(move |callee| (callee.index(), FunctionId::new(caller)))
        });
        let callers = super::Lists::new(flags.len(), calls);
        let mut pending: Vec<FunctionId> = flags.ids().filter(|&f| flags[f]).collect();
        while let Some(callee) = pending.pop() {
            for &caller in callers.of(callee.index()) {
                if !std::mem::replace(&mut flags[caller], true) {
                    pending.push(caller);
                }
            }
        }
    }
}
