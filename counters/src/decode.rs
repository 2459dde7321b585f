//! Turns a counter buffer into a profile.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{CallGraph, Flow};
use crate::solve::solve;
use crate::{
    DecodeError, FunctionId, KernelId, KernelProfile, Map, Module, ModuleId, OwnerId, Profile,
    Sharing, Site, Skipped, Table,
};

/// The name under which calls from outside are reported, when no one kernel made them.
const OUTSIDE: &str = "(shared functions)";

impl Map {
    /// Solves all counts from `buffer`, which must be read with no launch in flight.
    pub fn decode(&self, buffer: &[u8]) -> Result<Profile, DecodeError> {
        let mut decoder = Decoder::new(self, buffer)?;
        let mut profile = Profile::default();
        let mut launched = FxHashMap::default();
        for (id, kernel) in self.listing.kernels.entries() {
            let mut counts = KernelProfile::new(&kernel.name, ModuleId(0));
            let mut door = |site| decoder.take_at_door(id.into(), kernel.function, site);
            counts.launches = door(Site::Launches);
            if door(Site::Signature) != counts.launches.wrapping_mul(self.layout.signature.into()) {
                return Err(DecodeError::Foreign);
            }
            if counts.launches == 0 {
                continue;
            }
            counts.work_items = door(Site::Door);
            if let Some(reason) = &self.listing.functions[kernel.function].uncounted {
                profile.skipped.push(Skipped::new(&kernel.name, counts.launches, reason));
            } else {
                decoder.solve(id.into(), [(kernel.function, counts.work_items)], &mut counts)?;
                launched.insert(id, profile.kernels.len());
                profile.kernels.push(counts);
            }
        }
        self.credit_outside(decoder.solve_outside()?, &launched, &mut profile);
        if decoder.words.iter().any(|&word| word != 0) {
            return Err(DecodeError::Foreign);
        }
        profile.modules.push(Module::new(self.listing.clone(), self.layout.placement));
        Ok(profile)
    }

    /// Adds the counts of open functions to the only kernel that can have caused them, or else
    /// lists them apart.
    fn credit_outside(
        &self,
        mut counts: KernelProfile,
        launched: &FxHashMap<KernelId, usize>,
        profile: &mut Profile,
    ) {
        if counts.functions.is_empty() && counts.uncounted.is_empty() {
            return;
        }
        let outside = &self.layout.outside;
        let name = |&id: &KernelId| &self.listing.kernels[id].name;
        let skipped: FxHashSet<&String> = profile.skipped.iter().map(|one| &one.name).collect();
        let suspects: Vec<&KernelId> = (outside.kernels.iter())
            .filter(|&id| launched.contains_key(id) || skipped.contains(name(id)))
            .collect();
        match suspects[..] {
            [only] if !outside.other_modules && launched.contains_key(only) => {
                profile.kernels[launched[only]].add(counts);
            }
            _ => {
                let kernels = suspects.into_iter().map(name).cloned().collect();
                counts.shared = Some(Sharing { kernels, other_modules: outside.other_modules });
                profile.kernels.push(counts);
            }
        }
    }
}

struct Decoder<'a> {
    map: &'a Map,
    calls: CallGraph,
    /// Made when first needed, and then shared by all owners.
    flows: Table<FunctionId, Option<Flow<'a>>>,
    /// The sum of the shards. Each word is cleared as it is used, so that strays show at the end.
    words: Vec<u64>,
}

impl<'a> Decoder<'a> {
    fn new(map: &'a Map, buffer: &[u8]) -> Result<Self, DecodeError> {
        let (found, expected) = (buffer.len() as u64, map.counter_bytes);
        if found != expected {
            return Err(DecodeError::Size { found, expected });
        }
        let mut words = vec![0u64; map.layout.shard_words as usize];
        for shard in buffer.as_chunks::<8>().0.chunks(words.len()) {
            for (sum, bytes) in words.iter_mut().zip(shard) {
                *sum = sum.wrapping_add(u64::from_le_bytes(*bytes));
            }
        }
        let flows = map.listing.functions.iter().map(|_| None).collect();
        Ok(Self { map, calls: CallGraph::new(&map.listing), flows, words })
    }

    fn take_at_door(&mut self, owner: OwnerId, function: FunctionId, site: Site) -> u64 {
        let rows = &self.map.layout.functions[function];
        let mut doors = rows.sites.entries().take_while(|(_, site)| !site.is_in_body());
        doors.find(|&(_, &found)| found == site).map_or(0, |(counter, _)| {
            std::mem::take(&mut self.words[rows.word(owner, counter) as usize])
        })
    }

    fn solve_outside(&mut self) -> Result<KernelProfile, DecodeError> {
        let (owner, open) = (self.map.layout.outside_owner, &self.map.layout.open);
        let doors: Vec<_> =
            open.iter().map(|&id| (id, self.take_at_door(owner, id, Site::Door))).collect();
        let mut counts = KernelProfile::new(OUTSIDE, ModuleId(0));
        self.solve(owner, doors, &mut counts)?;
        Ok(counts)
    }

    /// Solves all that `doors` reach, callers first, since their counts are the callees' entries.
    fn solve(
        &mut self,
        owner: OwnerId,
        doors: impl IntoIterator<Item = (FunctionId, u64)>,
        into: &mut KernelProfile,
    ) -> Result<(), DecodeError> {
        let mut entries: FxHashMap<FunctionId, u64> = doors.into_iter().collect();
        for id in self.calls.reach(entries.keys().copied()) {
            let function = &self.map.listing.functions[id];
            let called = entries.get(&id).copied().unwrap_or(0);
            let known = (!self.calls.is_recursive(id)).then_some(called);
            if function.uncounted.is_some() {
                into.uncounted.extend((called > 0).then_some(id));
            } else if known != Some(0) {
                let rows = &self.map.layout.functions[id];
                let counted = rows.sites.entries().map(|(counter, &site)| {
                    (site, std::mem::take(&mut self.words[rows.word(owner, counter) as usize]))
                });
                let flow = self.flows[id].get_or_insert_with(|| Flow::new(function));
                let contradiction =
                    || DecodeError::Contradiction { function: function.name.clone() };
                let counts = solve(id, flow, known, counted).ok_or_else(contradiction)?;
                for (block, call, callee) in function.calls() {
                    let sum = entries.entry(callee).or_default();
                    *sum =
                        sum.checked_add(counts.effective(block, call)).ok_or_else(contradiction)?;
                }
                into.functions.extend((counts.calls > 0).then_some(counts));
            }
        }
        into.functions.sort_unstable_by_key(|counts| counts.function);
        into.uncounted.sort_unstable();
        Ok(())
    }
}
