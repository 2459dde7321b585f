//! Which lines, branches and functions ran.

use std::collections::{BTreeMap, BTreeSet};

use bbprof_counters::graph::{CallGraph, Flow, Loops};
use bbprof_counters::{
    BlockId, FunctionCounts, FunctionId, Listing, LocationId, ModuleId, Profile,
};

use crate::control::branches;
use crate::lines::{Place, add_lines, frames, own_places};
use crate::work::add;

/// The coverage of each file by its path, summed over all kernels. It includes code that
/// never ran, and leaves out code that may have run uncounted.
pub fn coverage(profile: &Profile) -> BTreeMap<&str, FileCoverage<'_>> {
    let mut counted = BTreeMap::<(ModuleId, FunctionId), Vec<&FunctionCounts>>::new();
    for kernel in &profile.kernels {
        for counts in &kernel.functions {
            counted.entry((kernel.module, counts.function)).or_default().push(counts);
        }
    }
    let skipped: BTreeSet<&str> = profile.skipped.iter().map(|skipped| &*skipped.name).collect();
    let mut coverage = Coverage::default();
    for (module, listing) in profile.modules.entries().map(|(id, module)| (id, &module.listing)) {
        let roots = listing.kernels.iter().filter(|kernel| skipped.contains(&*kernel.name));
        let unknown = BTreeSet::from_iter(CallGraph::new(listing).reach(roots.map(|k| k.function)));
        let inlined = listing.locations.iter().filter(|location| location.inlined_at.is_some());
        let inlined: BTreeSet<Place> = inlined.map(Place::of).collect();
        for (id, function) in listing.functions.entries() {
            match counted.get(&(module, id)) {
                Some(all) => all.iter().for_each(|counts| coverage.add(listing, counts)),
                None if function.uncounted.is_some() || unknown.contains(&id) => {}
                // What ran of an inlined function is counted where it was inlined.
                None if own_places(listing, id).any(|at| inlined.contains(&at)) => {}
                None => coverage.add(listing, &FunctionCounts::zero(id, function)),
            }
        }
    }
    coverage.files
}

#[derive(Default)]
struct Coverage<'a> {
    files: BTreeMap<&'a str, FileCoverage<'a>>,
}

/// The coverage of one source file.
#[derive(Default)]
#[non_exhaustive]
pub struct FileCoverage<'a> {
    /// The runs of each line.
    pub lines: BTreeMap<u32, u128>,
    /// The first line of each, and its calls.
    pub functions: BTreeMap<&'a str, (u32, u128)>,
    /// The count of each way, by the branch's line, function, block and number of ways.
    pub branches: BTreeMap<(u32, &'a str, BlockId, usize), Vec<u128>>,
}

impl<'a> Coverage<'a> {
    fn file(&mut self, listing: &'a Listing, place: Place) -> &mut FileCoverage<'a> {
        self.files.entry(&listing.files[place.file]).or_default()
    }

    fn add_calls(&mut self, listing: &'a Listing, name: &'a str, at: Place, calls: u64) {
        let (line, sum) = self.file(listing, at).functions.entry(name).or_insert((at.line, 0));
        *line = at.line.min(*line);
        add(sum, calls);
    }

    fn add(&mut self, listing: &'a Listing, counts: &FunctionCounts) {
        let function = &listing.functions[counts.function];
        let flow = Flow::new(function);
        let nest = Loops::new(&flow);
        let mut lines = BTreeMap::new();
        add_lines(&mut lines, listing, &flow, &nest, counts);
        for (place, line) in lines {
            add(self.file(listing, place).lines.entry(place.line).or_default(), line.runs);
        }
        let earlier =
            |first: Place, at: Place| if at.file == first.file { first.min(at) } else { first };
        if let Some(at) = own_places(listing, counts.function).reduce(earlier) {
            self.add_calls(listing, &function.name, at, counts.calls);
        }
        self.add_inlined(listing, &flow, counts);
        for branch in branches(&flow, &nest, counts) {
            let Some(at) = branch.location.map(|at| Place::of(&listing.locations[at])) else {
                continue;
            };
            let key = (at.line, &*function.name, branch.block, branch.ways.len());
            let sums = self.file(listing, at).branches.entry(key).or_insert(vec![0; key.3]);
            sums.iter_mut().zip(&branch.ways).for_each(|(sum, &way)| add(sum, counts.edges[way]));
        }
    }

    /// An inlined copy is called as often as its first instruction runs.
    fn add_inlined(&mut self, listing: &'a Listing, flow: &Flow, counts: &FunctionCounts) {
        let mut seen = BTreeSet::<(&str, LocationId)>::new();
        for block in flow.reverse_postorder() {
            let instructions = flow.function.blocks[block].instructions.iter();
            for frame in instructions.flat_map(|i| frames(listing, i.location)) {
                if let (Some(name), Some(call)) = (&frame.function, frame.inlined_at) {
                    let calls = if seen.insert((name, call)) { counts.blocks[block] } else { 0 };
                    self.add_calls(listing, name, Place::of(frame), calls);
                }
            }
        }
    }
}
