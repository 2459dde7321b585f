//! Sums what launches have recorded, and scales that to the exact counts.

use std::collections::BTreeMap;

use super::area::{self, Area, Region};
use super::footprint::Footprint;
use super::plan::{Kind, Recorded, TracePlan};
use super::replay::{Geometry, Passage, replay};
use super::request::{self, Touch};
use crate::{
    AccessCounts, BlockId, EventId, FunctionCounts, KernelId, KernelProfile, Listing, Pattern,
    Space, Table, Traced,
};

/// The launches of one module that were recorded.
#[derive(Clone, Debug, Default)]
pub struct Samples(BTreeMap<KernelId, Sample>);

/// In all sums, a traced group stands for those that were passed over with it.
#[derive(Clone, Debug, Default)]
struct Sample {
    launches: u64,
    work_items: f64,
    footprint: f64,
    is_partial: bool,
    events: BTreeMap<EventId, Tally>,
    /// The blocks that lanes entered after their logs were full, and the fewest visits of warps that takes.
    rest: [f64; 2],
}

#[derive(Clone, Debug, Default)]
struct Tally {
    lanes: f64,
    passages: f64,
    /// In global and in local memory: requests, pieces, the ideal, conflicts and crowds.
    costs: [[f64; 5]; 2],
    patterns: BTreeMap<Pattern, f64>,
}

/// Takes in the passages of one launch.
#[derive(Default)]
struct Reader {
    tallies: Table<EventId, Tally>,
    footprint: Footprint,
    touches: Vec<Touch>,
    starts: Vec<u64>,
}

impl Reader {
    fn visit(&mut self, passage: Passage) {
        let tally = &mut self.tallies[passage.id];
        let Kind::Access(access) = passage.event.point.kind else {
            tally.lanes += if passage.is_whole { passage.lanes.len() as f64 } else { 0.0 };
            tally.passages += f64::from(u8::from(passage.is_whole));
            return;
        };
        for (at, region) in [Region::Global, Region::Local, Region::Other].into_iter().enumerate() {
            let own = passage.lanes.iter().filter(|(_, record)| record.region == region);
            tally.lanes += if passage.is_whole { own.clone().count() as f64 } else { 0.0 };
            let named = own.filter(|&&(lane, _)| access.rows.is_none_or(|rows| lane < rows));
            self.touches.clear();
            self.touches.extend(named.map(|(lane, record)| (*lane, record.value)));
            if self.touches.is_empty() {
                continue;
            }
            let cost =
                request::cost(&access, region == Region::Local, &self.touches, &mut self.starts);
            if access.is_marked() {
                self.footprint.add(&access, self.starts.iter().copied(), region == Region::Global);
            }
            if let Some(sums) = tally.costs.get_mut(at).filter(|_| passage.is_whole) {
                let more = [1, cost.pieces, cost.ideal, cost.conflicts, cost.crowd];
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more as f64);
                if let Some(pattern) = request::pattern(&access, &self.touches) {
                    tally.add_pattern(pattern, 1.0);
                }
            }
        }
    }
}

impl Tally {
    /// So many strides are told apart. Any more is as good as scattered.
    const PATTERNS: usize = 16;

    fn add_pattern(&mut self, pattern: Pattern, requests: f64) {
        let is_kept = self.patterns.len() < Self::PATTERNS || self.patterns.contains_key(&pattern);
        *self.patterns.entry(if is_kept { pattern } else { Pattern::Scattered }).or_default() +=
            requests;
    }

    fn add(&mut self, more: &Self, weight: f64) {
        (self.lanes, self.passages) =
            (self.lanes + more.lanes * weight, self.passages + more.passages * weight);
        let sums = self.costs.as_flattened_mut().iter_mut();
        sums.zip(more.costs.as_flattened()).for_each(|(sum, more)| *sum += more * weight);
        more.patterns
            .iter()
            .for_each(|(&pattern, requests)| self.add_pattern(pattern, requests * weight));
    }
}

impl Sample {
    fn add(&mut self, more: &Self) {
        (self.launches, self.is_partial) =
            (self.launches + more.launches, self.is_partial || more.is_partial);
        (self.work_items, self.footprint) =
            (self.work_items + more.work_items, self.footprint + more.footprint);
        self.rest = [0, 1].map(|at| self.rest[at] + more.rest[at]);
        more.events
            .iter()
            .for_each(|(&id, tally)| self.events.entry(id).or_default().add(tally, 1.0));
    }
}

impl Samples {
    /// What one launch has written to `area`. It is empty unless exactly one has.
    pub fn read(listing: &Listing, plan: &TracePlan, area: &[u8]) -> Self {
        let area = Area(area);
        let kernel = KernelId(area.word(area::KERNEL).wrapping_sub(1));
        let is_of_one = area.word(area::LAUNCHES) == 1 && listing.kernels.has(kernel);
        let Some(geometry) = Geometry::of(area).filter(|_| is_of_one) else {
            return Self::default();
        };
        let tallies = Table::filled(Tally::default(), plan.events.len());
        let (mut reader, mut rest) = (Reader { tallies, ..Reader::default() }, [0, 0]);
        for columns in geometry.warps(plan.options.warp_size) {
            let more = replay(plan, area, geometry, columns, |passage| reader.visit(passage));
            rest = [rest[0] + more.sum, rest[1] + more.most];
        }
        let ((footprint, is_logged), weight) =
            (reader.footprint.bytes(area), f64::from(geometry.shift).exp2());
        let mut sample = Sample {
            launches: 1,
            work_items: f64::from(geometry.groups) * f64::from(geometry.items),
            footprint: footprint as f64,
            is_partial: geometry.shift > 0 || !is_logged,
            events: BTreeMap::new(),
            rest: rest.map(|blocks| blocks as f64 * weight),
        };
        for (id, tally) in reader.tallies.entries().filter(|(_, tally)| tally.lanes > 0.0) {
            sample.events.entry(id).or_default().add(tally, weight);
        }
        Self([(kernel, sample)].into())
    }

    /// Adds `more` launches of the same module.
    pub fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|(&kernel, sample)| self.0.entry(kernel).or_default().add(sample));
    }

    /// Gives `kernels`, which are of that `listing`, their accesses, their footprints and their warps.
    pub fn apply(&self, listing: &Listing, plan: &TracePlan, kernels: &mut [KernelProfile]) {
        let mut by_function = BTreeMap::<_, Vec<EventId>>::new();
        plan.events
            .entries()
            .for_each(|(id, event)| by_function.entry(event.function).or_default().push(id));
        for kernel in kernels {
            let is_own =
                |id: KernelId| kernel.shared.is_some() || listing.kernels[id].name == kernel.name;
            let mut sample = Sample::default();
            self.0.iter().filter(|(id, _)| is_own(**id)).for_each(|(_, own)| sample.add(own));
            if sample.launches == 0 {
                continue;
            }
            let is_whole = kernel.shared.is_some() || sample.launches == kernel.launches;
            let scaler = Scaler { plan, listing, sample: &sample };
            let mut is_exact = is_whole && !sample.is_partial;
            for counts in &mut kernel.functions {
                let events = by_function.get(&counts.function).map_or(&[][..], Vec::as_slice);
                is_exact &= scaler.accesses(counts, events) & scaler.warps(counts, events);
            }
            let scale = if is_whole { 1.0 } else { kernel.work_items as f64 / sample.work_items };
            kernel.traced = Some(Traced {
                is_estimate: !is_exact,
                warp_size: plan.options.warp_size,
                footprint_bytes: if kernel.shared.is_some() {
                    0
                } else {
                    (sample.footprint * scale) as u64
                },
            });
        }
    }
}

struct Scaler<'a> {
    plan: &'a TracePlan,
    listing: &'a Listing,
    sample: &'a Sample,
}

impl Scaler<'_> {
    /// Sets the accesses of `counts`, and says whether all were recorded.
    fn accesses(&self, counts: &mut FunctionCounts, events: &[EventId]) -> bool {
        let mut is_exact = true;
        for &id in events {
            let (event, function) =
                (&self.plan.events[id], &self.listing.functions[counts.function]);
            let (Kind::Access(access), block, instruction) =
                (event.point.kind, event.block, event.point.instruction)
            else {
                continue;
            };
            let lanes = counts
                .effective(block, &function.blocks[block].instructions[instruction as usize])
                as f64;
            let unseen = self.at_best(&access);
            let tally = self.sample.events.get(&id);
            is_exact &= tally.map_or(0.0, |tally| tally.lanes) == lanes;
            let tally = tally.unwrap_or(&unseen);
            let commonest = tally.patterns.iter().max_by(|a, b| a.1.total_cmp(b.1));
            for (space, sums) in [Space::Global, Space::Local].into_iter().zip(tally.costs) {
                let [requests, pieces, ideal, conflicts, crowds] =
                    sums.map(|sum| (sum * (lanes / tally.lanes)).round() as u64);
                let (pattern, bytes) = (commonest.map(|(&pattern, _)| pattern), access.bytes);
                let new = AccessCounts {
                    block,
                    instruction,
                    space,
                    bytes,
                    requests,
                    pieces,
                    ideal,
                    conflicts,
                    crowds,
                    pattern,
                };
                counts.accesses.extend((requests > 0).then_some(new));
            }
        }
        is_exact
    }

    /// An access that no traced lane made is taken to have full warps and consecutive addresses.
    fn at_best(&self, access: &Recorded) -> Tally {
        let (lanes, is_local) =
            (f64::from(self.plan.options.warp_size), access.space == Space::Local);
        let pieces = (lanes * f64::from(access.bytes) / if is_local { 128.0 } else { 32.0 }).ceil();
        let mut tally = Tally { lanes, ..Tally::default() };
        tally.costs[usize::from(is_local)] = [1.0, pieces, pieces, 0.0, 1.0];
        tally
    }

    /// Sets the warps of `counts` unless they were counted, and says whether all were recorded.
    fn warps(&self, counts: &mut FunctionCounts, events: &[EventId]) -> bool {
        if !counts.warps.is_empty() || events.is_empty() {
            return true;
        }
        let mut tallies = Table::<BlockId, Option<[f64; 2]>>::filled(None, counts.blocks.len());
        for &id in events.iter().filter(|&&id| self.plan.events[id].point.kind == Kind::Block) {
            let sums = self.sample.events.get(&id).map(|tally| [tally.lanes, tally.passages]);
            tallies[self.plan.events[id].block] = Some(sums.unwrap_or_default());
        }
        let per_warp = |[lanes, passages]: [f64; 2]| (passages > 0.0).then(|| lanes / passages);
        let at_entry = tallies[BlockId::ENTRY]
            .and_then(per_warp)
            .unwrap_or(self.plan.options.warp_size.into());
        let entries = tallies[BlockId::ENTRY].map_or(0.0, |[lanes, _]| lanes);
        let scale = counts.blocks[BlockId::ENTRY] as f64 / entries.max(1.0);
        let mut is_exact = true;
        counts.warps = (counts.blocks.entries())
            .map(|(block, &visits)| {
                let (visits, sums) = (visits as f64, tallies[block]);
                is_exact &= sums.is_none_or(|[lanes, _]| lanes == visits);
                // A block that only leaves its function records nothing.
                let active = sums.and_then(per_warp).unwrap_or(at_entry);
                let logged = sums.map_or(visits, |[lanes, _]| visits.min(lanes * scale));
                let later = per_warp(self.sample.rest).map_or(active, |later| later.min(active));
                (logged / active + (visits - logged) / later).round().max(visits.min(1.0)) as u64
            })
            .collect();
        is_exact
    }
}
