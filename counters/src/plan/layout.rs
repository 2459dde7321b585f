//! Where each counter is in the buffer.
//!
//! The buffer is `shards` copies of one array of little-endian 64-bit words. In that array each
//! function has a row of its counters for each owner that reaches it. Code that is shared finds
//! its row as `owner % rows`, so it needs one number from its caller and no table.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use super::{FunctionPlan, Outside, Placement, Request, Site};
use crate::document::{Check, ensure};
use crate::graph::CallGraph;
use crate::{CounterId, FunctionId, Id, Listing, OwnerId, PlanError, Table, limits};

/// Shards start on multiples of this many words: 128 bytes, the longest cache line in use.
const LINE_WORDS: u64 = 16;
/// Shards are added only while the buffer stays this small.
const SHARDED_BYTES: u64 = 256 << 10;

/// The arrangement of the counter buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Layout {
    /// The placement that chose the counters.
    pub placement: Placement,
    /// How many copies of the counters there are: a power of two. Any copy may take any add.
    pub shards: u32,
    /// The size of one copy, in words.
    pub shard_words: u32,
    /// A digest of the listing and of this layout.
    pub signature: u32,
    /// The rows of each function.
    pub functions: Table<FunctionId, Rows>,
    /// The functions that are counted when called from outside.
    pub open: Vec<FunctionId>,
    /// Who may be behind those calls.
    pub outside: Outside,
    /// The owner of those calls.
    pub outside_owner: OwnerId,
}

/// The counters of one function in a shard.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rows {
    /// The word where the first row starts.
    pub base: u32,
    /// How many rows there are. The owners that reach the function all differ modulo this.
    pub rows: u32,
    /// What the words of each row count.
    pub sites: Table<CounterId, Site>,
}

impl Rows {
    /// The word of a shard that holds `counter` for `owner`.
    pub fn word(&self, owner: OwnerId, counter: CounterId) -> u32 {
        self.base + owner.0 % self.rows.max(1) * self.sites.len() as u32 + counter.0
    }
}

/// How many rows each function needs: none if nothing reaches it.
pub(super) fn count_rows(
    listing: &Listing,
    calls: &CallGraph,
    open: &[FunctionId],
) -> Result<Table<FunctionId, u32>, PlanError> {
    let mut owners = Table::<FunctionId, Vec<u32>>::filled(Vec::new(), listing.functions.len());
    let mut pairs = 0;
    let kernels = listing.kernels.iter().map(|kernel| std::slice::from_ref(&kernel.function));
    for (owner, roots) in kernels.chain([open]).enumerate() {
        let reached = calls.reach(roots.iter().copied());
        pairs += reached.len();
        if pairs > limits::KERNEL_FUNCTION_PAIRS {
            return Err(PlanError::TooManyPairs);
        }
        reached.into_iter().for_each(|function| owners[function].push(owner as u32));
    }
    Ok(owners.iter().map(|owners| separating_modulus(owners)).collect())
}

/// A small modulus under which the sorted `owners` all differ.
fn separating_modulus(owners: &[u32]) -> u32 {
    let (Some(first), Some(last)) = (owners.first(), owners.last()) else { return 0 };
    let span = last - first + 1;
    let mut modulus = owners.len() as u32;
    while modulus < span {
        let mut taken = vec![false; modulus as usize];
        if owners.iter().all(|o| !std::mem::replace(&mut taken[(o % modulus) as usize], true)) {
            return modulus;
        }
        modulus += 1 + modulus / 16;
    }
    span
}

impl Layout {
    pub(super) fn new(
        listing: &Listing,
        request: &Request,
        plans: &Table<FunctionId, FunctionPlan>,
        rows: &Table<FunctionId, u32>,
        open: Vec<FunctionId>,
    ) -> Result<Self, PlanError> {
        let mut functions = Table::<FunctionId, Rows>::default();
        let mut words = 0u64;
        for (id, plan) in plans.entries() {
            let sites = plan.counters.iter().map(|counter| counter.site).collect();
            functions.push(Rows { base: words as u32, rows: rows[id], sites });
            words += u64::from(rows[id]) * plan.counters.len() as u64;
            if words * 8 > limits::COUNTER_BYTES {
                return Err(PlanError::TooManyCounters);
            }
        }
        let words = words.max(1).next_multiple_of(LINE_WORDS);
        let shards = match request.placement {
            Placement::Tuned => (SHARDED_BYTES / (words * 8)).min(request.shards.into()).max(1),
            Placement::EveryBlock => 1,
        };
        let digest = FxBuildHasher.hash_one((shards, &functions, listing.digest()));
        Ok(Self {
            placement: request.placement,
            shards: 1 << shards.ilog2(),
            shard_words: words as u32,
            signature: digest as u32 | 1,
            functions,
            open,
            outside: request.outside.clone(),
            outside_owner: OwnerId::new(listing.kernels.len()),
        })
    }

    /// The size of the buffer.
    pub fn bytes(&self) -> u64 {
        (u64::from(self.shards) * u64::from(self.shard_words)).saturating_mul(8)
    }

    pub(crate) fn check(&self, listing: &Listing) -> Check {
        const MISFIT: &str = "its counters do not fit its listing";
        ensure(self.functions.len() == listing.functions.len(), MISFIT)?;
        ensure((1..=limits::COUNTER_BYTES).contains(&self.bytes()), MISFIT)?;
        ensure(self.open.iter().all(|&id| listing.functions.has(id)), MISFIT)?;
        ensure(self.outside.kernels.iter().all(|&id| listing.kernels.has(id)), MISFIT)?;
        for (rows, function) in self.functions.iter().zip(listing.functions.iter()) {
            let words = u64::from(rows.rows.max(1)) * rows.sites.len() as u64;
            ensure(u64::from(rows.base) + words <= self.shard_words.into(), MISFIT)?;
            let exists = |site: &Site| match *site {
                Site::Block(block) | Site::Warp(block) => function.blocks.has(block),
                Site::Edge(edge) => function.edges.has(edge),
                Site::Guard(guard) => function.guards.has(guard),
                Site::Launches | Site::Signature | Site::Door | Site::Entry => true,
            };
            ensure(rows.sites.iter().all(exists), MISFIT)?;
        }
        Ok(())
    }
}
