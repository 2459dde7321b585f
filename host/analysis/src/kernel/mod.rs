//! The figures of one kernel, and of each function that it entered.

mod all;
mod hardware;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bbprof_counters::graph::{Flow, Loops};
use bbprof_counters::{
    BlockId, Function, FunctionCounts, FunctionId, KernelProfile, Listing, LocationId, LoopId,
    Module, Peaks, Profile, Region, Resources, Size, Table, Target,
};
use bbprof_text::units::{mean, percent, share};
use rustc_hash::FxHashSet;

use crate::control::{self, Branch, LoopCounts, block_instructions, branches};
use crate::divergence;
use crate::kernel::hardware::busiest;
use crate::lanes::Lanes;
use crate::lines::{Line, Place, add_lines, frames};
use crate::memory::{self, AccessRow};
use crate::names::{Outlined, Variant, brief, clipped, demangle, file_name, title};
use crate::work::{Work, add};

pub use all::{Kernels, kernels};

/// Everything that is known of one kernel.
pub struct KernelFigures<'a> {
    /// What reports call it.
    pub name: String,
    /// Its counts.
    pub counts: &'a KernelProfile,
    /// The module that they refer to.
    pub module: &'a Module,
    /// The listing of that module.
    pub listing: &'a Listing,
    /// The OpenMP or OpenACC region that it is all of.
    pub region: Option<&'a Region>,
    /// How much of a region's work is useful.
    pub lanes: Option<Lanes>,
    /// All that it did, with its callees.
    pub work: Work,
    /// Its instructions by opcode.
    pub opcodes: BTreeMap<&'a str, u128>,
    /// The functions that it entered, hottest first.
    pub functions: Vec<FunctionFigures<'a>>,
    /// Each line that it could have reached, run or not.
    pub lines: BTreeMap<Place, Line>,
    /// The instructions of each function that was inlined, without those inlined into it.
    pub inlined: Vec<(String, u128)>,
    /// Its requests, if its addresses were recorded. The most wasteful come first.
    pub accesses: Vec<AccessRow>,
    /// How often each opcode ran that those leave out.
    pub unrecorded: BTreeMap<&'a str, u128>,
    /// What its original takes.
    pub resources: Option<&'a Resources>,
    /// The size that most of its work-items were launched in.
    pub size: Option<Size>,
    /// The time of all its launches, without counters.
    pub original_ns: Option<u64>,
    /// Those of its device.
    pub peaks: Option<Peaks>,
}

/// What one kernel did in one function, without its callees.
pub struct FunctionFigures<'a> {
    /// Its name, demangled.
    pub name: String,
    /// Its listing.
    pub function: &'a Function,
    /// Its counts.
    pub counts: &'a FunctionCounts,
    /// What its own instructions did.
    pub work: Work,
    /// Its branches, in the order of their blocks.
    pub branches: Vec<Branch>,
    /// Its loops, inner ones first.
    pub loops: Table<LoopId, LoopCounts>,
}

impl<'a> KernelFigures<'a> {
    /// Its IR, and if it is a shader its stage, in words.
    pub fn kind(&self) -> String {
        let ir = self.listing.ir;
        self.counts.stage.map_or(ir.to_string(), |stage| format!("{stage} shader, {ir}"))
    }

    /// The figures of `counts`, which belong to `profile`.
    pub fn new(profile: &'a Profile, counts: &'a KernelProfile) -> Self {
        let module = &profile.modules[counts.module];
        let region = profile.regions.iter().find(|region| region.name == counts.name);
        let is_of_region = Outlined::is(&counts.name)
            || profile.regions.iter().any(|region| region.has_kernel(&counts.name));
        let mut kernel = Self {
            name: title(&counts.name, region.and_then(|region| region.source.as_ref())),
            region,
            lanes: is_of_region.then(|| Lanes::new(&module.listing, counts)).flatten(),
            counts,
            module,
            listing: &module.listing,
            work: Work::default(),
            opcodes: BTreeMap::new(),
            functions: Vec::new(),
            lines: BTreeMap::new(),
            inlined: Vec::new(),
            accesses: Vec::new(),
            unrecorded: BTreeMap::new(),
            resources: None,
            size: busiest(counts.sizes.iter().copied()),
            original_ns: None,
            peaks: profile.peaks,
        };
        let mut inlined = BTreeMap::new();
        counts.functions.iter().for_each(|counts| kernel.add_function(counts, &mut inlined));
        kernel.add_requests();
        kernel.functions.sort_by_key(|body| Reverse(body.work.instructions));
        kernel.inlined = inlined.into_iter().map(|(name, sum)| (demangle(name), sum)).collect();
        kernel.inlined.sort_by_key(|&(_, instructions)| Reverse(instructions));
        kernel
    }

    /// Its symbol and its configuration.
    pub fn variant(&self) -> Variant<'a> {
        (&self.counts.name, &self.counts.configuration)
    }

    fn add_function(&mut self, counts: &'a FunctionCounts, inlined: &mut BTreeMap<&'a str, u128>) {
        let listing = self.listing;
        let function = &listing.functions[counts.function];
        let mut work = Work::default();
        for (id, block) in function.blocks.entries().filter(|&(id, _)| counts.blocks[id] > 0) {
            for instruction in &block.instructions {
                work.add(listing, counts, id, instruction);
                self.work.add(listing, counts, id, instruction);
                let opcode = &listing.operations[instruction.operation].opcode;
                add(self.opcodes.entry(opcode).or_default(), counts.blocks[id]);
                if let Some(location) = instruction.location.map(|at| &listing.locations[at])
                    && let (Some(name), Some(_)) = (&location.function, location.inlined_at)
                {
                    add(inlined.entry(name).or_default(), counts.blocks[id]);
                }
            }
        }
        let flow = Flow::new(function);
        let nest = Loops::new(&flow);
        add_lines(&mut self.lines, listing, &flow, &nest, counts);
        let loops = control::loops(&flow, &nest, counts);
        let mut branches = branches(&flow, &nest, counts);
        divergence::charge_idle_lanes(&mut branches, &flow, &nest, counts);
        let name = demangle(&function.name);
        self.functions.push(FunctionFigures { name, function, counts, work, branches, loops });
    }

    fn add_requests(&mut self) {
        let Some(traced) = self.counts.traced else { return };
        let mut rows = Vec::new();
        for at in 0..self.functions.len() {
            let (body, first) = (&self.functions[at], rows.len());
            rows.extend(body.counts.accesses.iter().map(|access| {
                let instruction =
                    &body.function.blocks[access.block].instructions[access.instruction as usize];
                AccessRow::new(
                    self.listing,
                    instruction,
                    access,
                    self.own_site(body, access.block, instruction.location),
                )
            }));
            memory::add_unrecorded(&mut self.unrecorded, self.listing, body.counts);
            for row in &rows[first..] {
                let line = row
                    .place
                    .and_then(|place| self.lines.get_mut(&place))
                    .map(|line| &mut line.work);
                for work in [&mut self.work, &mut self.functions[at].work].into_iter().chain(line) {
                    work.requests.entry(row.space).or_default().merge(row.requests);
                }
            }
        }
        let parts = self.functions.iter_mut().map(|body| &mut body.work);
        let all =
            parts.chain(self.lines.values_mut().map(|line| &mut line.work)).chain([&mut self.work]);
        all.for_each(|work| work.set_traced(traced));
        self.accesses = memory::joined(rows);
    }

    /// Adds the lines of the functions that it could have called, and never did.
    fn add_idle_callees(&mut self) {
        let mut pending: Vec<_> = self.counts.functions.iter().map(|c| c.function).collect();
        let mut seen: FxHashSet<FunctionId> = pending.iter().copied().collect();
        while let Some(caller) = pending.pop() {
            for (_, _, id) in self.listing.functions[caller].calls() {
                let callee = &self.listing.functions[id];
                if callee.uncounted.is_none() && seen.insert(id) {
                    let (flow, zero) = (Flow::new(callee), FunctionCounts::zero(id, callee));
                    add_lines(&mut self.lines, self.listing, &flow, &Loops::new(&flow), &zero);
                    pending.push(id);
                }
            }
        }
    }

    /// The lines that ran, by their own instructions, hottest first.
    pub fn hot_lines(&self) -> Vec<(Place, &Line)> {
        let ran = self.lines.iter().filter(|(_, line)| line.work.instructions > 0);
        let mut lines: Vec<_> = ran.map(|(&place, line)| (place, line)).collect();
        lines.sort_by_key(|(_, line)| Reverse(line.work.instructions));
        lines
    }

    /// The blocks that ran, hottest first.
    pub fn hot_blocks(&self) -> Vec<(&FunctionFigures<'a>, BlockId)> {
        let mut blocks: Vec<_> = self.each(|body| body.function.blocks.ids()).collect();
        blocks.retain(|(body, block)| body.instructions(*block) > 0);
        blocks.sort_by_key(|(body, block)| Reverse(body.instructions(*block)));
        blocks
    }

    /// The loops that were entered, hottest first.
    pub fn hot_loops(&self) -> Vec<(&FunctionFigures<'a>, &LoopCounts)> {
        let entered = self.each(|body| body.loops.iter().filter(|found| found.entries > 0));
        let mut loops: Vec<_> = entered.collect();
        loops.sort_by_key(|(_, found)| Reverse(found.instructions));
        loops
    }

    /// The branches that were reached: those that idle most lanes first, and then those whose
    /// rarer ways were taken most.
    pub fn hot_branches(&self) -> Vec<(&FunctionFigures<'a>, &Branch)> {
        let reached = self.each(|body| body.branches.iter().filter(|branch| branch.visits > 0));
        let mut branches: Vec<_> = reached.collect();
        branches.sort_by_key(|(_, b)| Reverse((b.idle_lanes, b.visits - b.commonest, b.visits)));
        branches
    }

    fn each<'k, Parts: Iterator>(
        &'k self,
        parts: impl Fn(&'k FunctionFigures<'a>) -> Parts,
    ) -> impl Iterator<Item = (&'k FunctionFigures<'a>, Parts::Item)> {
        self.functions.iter().flat_map(move |body| parts(body).map(move |part| (body, part)))
    }

    /// Whether it is more than one function, and perhaps an entry point that only calls that.
    pub fn has_callees(&self) -> bool {
        self.functions.iter().filter(|body| !body.is_wrapper()).count() > 1
    }

    /// The functions whose counts are missing, each with the reason.
    pub fn uncounted(&self) -> impl Iterator<Item = (String, &'a str)> {
        self.counts.uncounted.iter().map(|&id: &FunctionId| {
            let function = &self.listing.functions[id];
            (demangle(&function.name), function.uncounted.as_deref().unwrap_or_default())
        })
    }

    /// What the loops, branches and accesses of each line did, in words.
    pub fn remarks(&self) -> BTreeMap<Place, Vec<String>> {
        let loops = self.hot_loops().into_iter().map(|(_, found)| {
            (found.location, format!("loop, mean trips {}", mean(found.mean_trips())))
        });
        let branches = self.hot_branches().into_iter().filter_map(|(body, branch)| {
            let idle = self.work.marked(percent(share(branch.idle_lanes, self.work.lane_slots())));
            let remark = match (branch.ends_loop, branch.idle_lanes) {
                (_, 0) if branch.ends_loop || branch.bias() > 0.99 => return None,
                (_, 0) => format!("branch {}", body.split(branch)),
                (true, _) => format!("loop exit, idles {idle} of all lanes"),
                (false, _) => format!("branch {}, idles {idle} of all lanes", body.split(branch)),
            };
            Some((branch.location, remark))
        });
        let mut remarks = BTreeMap::<Place, Vec<String>>::new();
        for (location, remark) in loops.chain(branches) {
            if let Some(location) = location {
                remarks
                    .entry(Place::of(&self.listing.locations[location]))
                    .or_default()
                    .push(remark);
            }
        }
        for (place, row) in self.accesses.iter().filter_map(|row| Some((row.place?, row))) {
            remarks.entry(place).or_default().push(row.remark(self.work.is_estimate));
        }
        remarks
    }

    /// `saxpy.cl:12`.
    pub fn spell(&self, place: Place) -> String {
        format!("{}:{}", file_name(&self.listing.files[place.file]), place.line)
    }

    /// As [`Self::site`], but what was inlined from another file, such as `atomicAdd`, is at its call.
    pub fn own_site(
        &self,
        body: &FunctionFigures,
        block: BlockId,
        location: Option<LocationId>,
    ) -> String {
        let file = frames(self.listing, location).last().map(|outermost| outermost.file);
        match frames(self.listing, location).find(|frame| Some(frame.file) == file) {
            Some(frame) => self.spell(Place::of(frame)),
            None => self.site(body, block, None),
        }
    }

    /// The line of `location`, or failing that the label of `block`.
    pub fn site(
        &self,
        body: &FunctionFigures,
        block: BlockId,
        location: Option<LocationId>,
    ) -> String {
        let label = &body.function.blocks[block].label;
        match location {
            Some(location) => self.spell(Place::of(&self.listing.locations[location])),
            None if body.function.name == self.counts.name => label.clone(),
            None => format!("{} {label}", clipped(&brief(&body.name), 32)),
        }
    }
}

impl<'a> FunctionFigures<'a> {
    /// The label of a block, or the way out of the function.
    pub fn target(&self, target: Target) -> &'a str {
        match target {
            Target::Block(block) => &self.function.blocks[block].label,
            Target::Return => "(return)",
            Target::Exit => "(exit)",
            Target::Escape => "(exit in callee)",
            Target::Abort => "(abort)",
        }
    }

    fn is_wrapper(&self) -> bool {
        matches!(&*self.function.blocks, [only] if only.instructions.len() == 2)
            && self.function.calls().next().is_some()
    }

    /// How `branch` went: `60% : 40%`.
    pub fn split(&self, branch: &Branch) -> String {
        let part = |&edge| percent(share(self.counts.edges[edge], branch.visits));
        let more = (branch.ways.len() > 4).then(|| "…".into());
        branch.ways.iter().take(4).map(part).chain(more).collect::<Vec<_>>().join(" : ")
    }

    /// The instructions executed in `block`.
    pub fn instructions(&self, block: BlockId) -> u128 {
        block_instructions(self.function, self.counts, block)
    }
}
