//! Turns a counter buffer into a profile.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{CallGraph, Flow};
use crate::solve::solve;
use crate::trace::Samples;
use crate::{
    DecodeError, FunctionId, KernelId, KernelProfile, Map, Module, ModuleId, OwnerId, Profile,
    Sharing, Site, SkipCode, Skipped, Table,
};

/// The name under which calls from outside are reported, when no one kernel made them.
const OUTSIDE: &str = "(shared functions)";

const FAILED_CHECK: &str = "its counts failed their own check, so the driver may have miscompiled \
    it with counters; `--verify` tells whether its results changed too";

const SEVERAL_LAUNCHES: &str = "a buffer holds the addresses of one launch, and this one saw more: \
    for memory figures, zero it before each, decode it after each, and merge those profiles";

/// What a counter buffer says of each kernel that was launched.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Decoded {
    /// Those with counts.
    pub kernels: Vec<KernelProfile>,
    /// Those without.
    pub skipped: Vec<Skipped>,
}

impl Decoded {
    /// These kernels with a copy of their module, which is that of `map`.
    pub fn into_profile(self, map: &Map) -> Profile {
        let mut profile = Profile::default();
        (profile.kernels, profile.skipped) = (self.kernels, self.skipped);
        let mut module = Module::new(map.listing.clone(), map.layout.placement);
        let is_in_buffer = map.trace.as_ref().is_some_and(|plan| !plan.options.on_demand);
        let lacks_figures = profile.kernels.iter().any(|kernel| kernel.traced.is_none());
        module.notes.extend((is_in_buffer && lacks_figures).then(|| SEVERAL_LAUNCHES.into()));
        if let Some(shaders) = &map.shaders {
            module.sources.clone_from(&shaders.sources);
            module.notes.extend(shaders.notes.iter().cloned());
        }
        profile.modules.push(module);
        profile
    }
}

impl Map {
    /// Solves all counts from `buffer`, which must be read with no launch in flight.
    pub fn decode(&self, buffer: &[u8]) -> Result<Profile, DecodeError> {
        Ok(self.decode_with(buffer, Err)?.into_profile(self))
    }

    /// The same, for a buffer that is known to be this module's and to have started as zeros. A
    /// kernel whose counts fail their check is then skipped, and costs the others nothing.
    pub fn decode_each(&self, buffer: &[u8]) -> Result<Decoded, DecodeError> {
        self.decode_with(buffer, |_| Ok(()))
    }

    fn decode_with(
        &self,
        buffer: &[u8],
        on_failed_check: impl Fn(DecodeError) -> Result<(), DecodeError>,
    ) -> Result<Decoded, DecodeError> {
        let mut decoder = Decoder::new(self, buffer)?;
        let (mut decoded, mut launched) = (Decoded::default(), FxHashMap::default());
        for (id, kernel) in self.listing.kernels.entries() {
            let mut counts = KernelProfile::new(&kernel.name, ModuleId(0));
            let solved = decoder.solve_kernel(id, &mut counts);
            let skip = |code, why| Skipped::with_code(&kernel.name, counts.launches, code, why);
            match (solved, &self.listing.functions[kernel.function].uncounted) {
                (Err(failure), _) => {
                    on_failed_check(failure)?;
                    decoder.discard(id);
                    decoded.skipped.push(skip(SkipCode::FailedCheck, FAILED_CHECK));
                }
                _ if counts.launches == 0 => {}
                (Ok(()), Some(why)) => decoded.skipped.push(skip(SkipCode::UnsupportedCode, why)),
                (Ok(()), None) => {
                    launched.insert(id, decoded.kernels.len());
                    decoded.kernels.push(counts);
                }
            }
        }
        self.credit_outside(decoder.solve_outside()?, &launched, &mut decoded);
        if decoder.words.iter().any(|&word| word != 0) {
            return Err(DecodeError::Foreign);
        }
        if let Some(plan) = self.trace().filter(|plan| !plan.options.on_demand) {
            let area = buffer.get(self.layout.bytes() as usize..).unwrap_or_default();
            let samples = Samples::read(&self.listing, plan, area);
            samples.apply(&self.listing, plan, &mut decoded.kernels);
        }
        Ok(decoded)
    }

    /// Adds the counts of open functions to the only kernel that can have caused them, or else
    /// lists them apart.
    fn credit_outside(
        &self,
        mut counts: KernelProfile,
        launched: &FxHashMap<KernelId, usize>,
        decoded: &mut Decoded,
    ) {
        if counts.functions.is_empty() && counts.uncounted.is_empty() {
            return;
        }
        let outside = &self.layout.outside;
        let name = |&id: &KernelId| &self.listing.kernels[id].name;
        let skipped: FxHashSet<&String> = decoded.skipped.iter().map(|one| &one.name).collect();
        let suspects: Vec<&KernelId> = (outside.kernels.iter())
            .filter(|&id| launched.contains_key(id) || skipped.contains(name(id)))
            .collect();
        match suspects[..] {
            [only] if !outside.other_modules && launched.contains_key(only) => {
                decoded.kernels[launched[only]].add(counts);
            }
            _ => {
                let kernels = suspects.into_iter().map(name).cloned().collect();
                counts.shared = Some(Sharing { kernels, other_modules: outside.other_modules });
                decoded.kernels.push(counts);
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
        for shard in buffer.as_chunks::<8>().0.chunks(words.len()).take(map.layout.shards as usize)
        {
            for (sum, bytes) in words.iter_mut().zip(shard) {
                *sum = sum.wrapping_add(u64::from_le_bytes(*bytes));
            }
        }
        let flows = map.listing.functions.iter().map(|_| None).collect();
        Ok(Self { map, calls: CallGraph::new(&map.listing), flows, words })
    }

    /// Takes one of the counters that are not in the body of `function`.
    fn take(&mut self, owner: OwnerId, function: FunctionId, site: Site) -> u64 {
        let rows = &self.map.layout.functions[function];
        let mut leading = rows.sites.entries().take_while(|(_, site)| !site.is_in_body());
        leading.find(|&(_, &found)| found == site).map_or(0, |(counter, _)| {
            std::mem::take(&mut self.words[rows.word(owner, counter) as usize])
        })
    }

    fn solve_kernel(&mut self, id: KernelId, into: &mut KernelProfile) -> Result<(), DecodeError> {
        let (map, function) = (self.map, self.map.listing.kernels[id].function);
        into.launches = self.take(id.into(), function, Site::Launches);
        let signatures = into.launches.wrapping_mul(map.layout.signature.into());
        if self.take(id.into(), function, Site::Signature) != signatures {
            return Err(DecodeError::Foreign);
        }
        into.stage = map.shaders.as_ref().map(|own| own.stages[id]);
        if into.launches == 0 && into.stage.is_none() {
            return Ok(());
        }
        into.work_items = self.take(id.into(), function, Site::Door);
        // No invocation of a draw can tell that it is the first.
        into.launches = into.launches.max((into.work_items > 0).into());
        if map.listing.functions[function].uncounted.is_some() {
            return Ok(());
        }
        self.solve(id.into(), [(function, into.work_items)], into)
    }

    /// Clears what is left of the counters of `kernel`.
    fn discard(&mut self, kernel: KernelId) {
        for id in self.calls.reach([self.map.listing.kernels[kernel].function]) {
            let rows = &self.map.layout.functions[id];
            for counter in rows.sites.ids() {
                self.words[rows.word(kernel.into(), counter) as usize] = 0;
            }
        }
    }

    fn solve_outside(&mut self) -> Result<KernelProfile, DecodeError> {
        let (owner, open) = (self.map.layout.outside_owner, &self.map.layout.open);
        let entered: Vec<_> =
            open.iter().map(|&id| (id, self.take(owner, id, Site::Door))).collect();
        let mut counts = KernelProfile::new(OUTSIDE, ModuleId(0));
        self.solve(owner, entered, &mut counts)?;
        Ok(counts)
    }

    /// Solves all that `entered` reach, callers first, since their counts are the callees' entries.
    fn solve(
        &mut self,
        owner: OwnerId,
        entered: impl IntoIterator<Item = (FunctionId, u64)>,
        into: &mut KernelProfile,
    ) -> Result<(), DecodeError> {
        let mut entries: FxHashMap<FunctionId, u64> = entered.into_iter().collect();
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
